/**
 * Unnormalized component weights, scale * softplus(y), and the Jacobian of their logs.
 *
 * The map is logarithmic below `scale`, where only the prior matters, and linear above it, where
 * the data constrain sums of weights. The model ignores the weights' common level, so an auxiliary
 * lognormal density fixes `dot_product(level_weight, mass)` near 1.
 */
vector transform_mass_jacobian(vector y, data vector scale, data vector level_weight,
                               data real level_sd) {
  vector[rows(y)] softplus = log1p_exp(y);
  vector[rows(y)] mass = scale .* softplus;
  jacobian += sum(y) - sum(softplus) - sum(log(softplus));
  jacobian += -0.5 * square(log(dot_product(level_weight, mass)) / level_sd);
  return mass;
}
