// The Warp-U transformation (Wang, Jones and Meng) for a sample's posterior.
//
// The coordinates z are mu, log sigma, and then the log odds of an outlier and the log of the last
// shape parameter. A mixture of K normals, the proposal, approximates their posterior. Component k
// maps u to a candidate z, whose weight is the component's, times posterior over proposal. Sampling
// u with the weights summed, and then a candidate, gives the exact posterior for any proposal.

// A bijection onto the interval `bounds`: a softplus at each finite bound, and x far from both.
real clip_smoothly(real x, real scale, data vector bounds) {
  if (is_inf(bounds[1]) && is_inf(bounds[2])) return x;
  real z = fmin(fmax(x, bounds[1]), bounds[2]);
  if (!is_inf(bounds[1])) z += scale * log1p_exp(-abs(x - bounds[1]) / scale);
  if (!is_inf(bounds[2])) z -= scale * log1p_exp(-abs(x - bounds[2]) / scale);
  return z;
}

// The inverse of clip_smoothly, and the log of the slope of z.
tuple(real, real) invert_smooth_clip(real z, real scale, data vector bounds) {
  if (is_inf(bounds[1]) && is_inf(bounds[2])) return (z, 0);
  real width = bounds[2] - bounds[1];
  real below = is_inf(bounds[1]) ? 0 : log1m_exp((bounds[1] - z) / scale);
  real above = is_inf(bounds[2]) ? 0 : log1m_exp((z - bounds[2]) / scale);
  real log_slope = below + above - (is_inf(width) ? 0 : log1m_exp(-width / scale));
  return (z + scale * (below - above), log_slope);
}

// The mean and SD of mu, if `normal[2]` normal values of this precision had mean `normal[1]`, and
// the prior were normal with mean `normal[3]` and precision `normal[4]`. They remove the funnel.
tuple(real, real) condition_mu(real precision, data vector normal, data vector bounds) {
  real mu_precision = normal[2] * precision + normal[4];
  real mu_mean = normal[1] + (normal[3] - normal[1]) * normal[4] / mu_precision;
  real mu_sd = inv_sqrt(mu_precision);
  return (clip_smoothly(mu_mean, mu_sd, bounds), mu_sd);
}

// z, given the standardized coordinates x in which a component is normal.
vector to_coordinates(vector x, data vector conditional_normal, data array[] vector bounds) {
  vector[rows(x)] z;
  for (d in 2:rows(x)) z[d] = clip_smoothly(x[d], 1, bounds[d]);
  tuple(real, real) mu = condition_mu(exp(-2 * z[2]), conditional_normal, bounds[1]);
  z[1] = clip_smoothly(mu.1 + mu.2 * x[1], mu.2, bounds[1]);
  return z;
}

// The log density of z under the proposal, up to a constant. A component's height is its weight
// times the determinant of its inverse Cholesky factor.
real proposal_lpdf(vector z, data vector heights, data array[] vector conditional_normals,
                   data array[] vector means, data array[] matrix inverse_factors,
                   data array[] vector bounds) {
  real precision = exp(-2 * z[2]);
  vector[rows(z)] x;
  vector[rows(z)] log_slope;
  vector[rows(heights)] terms;
  for (d in 2:rows(z)) (x[d], log_slope[d]) = invert_smooth_clip(z[d], 1, bounds[d]);
  for (k in 1:rows(heights)) {
    tuple(real, real) mu = condition_mu(precision, conditional_normals[k], bounds[1]);
    tuple(real, real) unbounded = invert_smooth_clip(z[1], mu.2, bounds[1]);
    x[1] = (unbounded.1 - mu.1) / mu.2;
    terms[k] = log(heights[k] / mu.2) - unbounded.2
               - 0.5 * dot_self(inverse_factors[k] * (x - means[k]));
  }
  return log_sum_exp(terms) - sum(log_slope[2:]);
}

// Each candidate's mu, sigma and shape, and the log of the factor that turns prior times likelihood
// at the candidate into its term in the density of u. With one component, that is the Jacobian.
tuple(vector, vector, array[] vector, vector) map_to_candidates(
    vector u, data real sigma_power, data vector weights, data array[] vector conditional_normals,
    data array[] vector means, data array[] matrix cholesky_factors,
    data array[] matrix inverse_factors, data vector heights, data array[] vector bounds) {
  int K = rows(weights);
  int D = rows(u);
  vector[K] mu;
  vector[K] sigma;
  array[K] vector[D - 2] shape;
  vector[K] log_jacobian = log(weights) - dot_self(u) / 2;
  for (k in 1:K) {
    vector[D] x = means[k] + cholesky_factors[k] * u;
    vector[D] z = to_coordinates(x, conditional_normals[k], bounds);
    mu[k] = z[1];
    sigma[k] = exp(z[2]);
    log_jacobian[k] += sigma_power * z[2] - proposal_lpdf(z | heights, conditional_normals, means,
                                                          inverse_factors, bounds);
    if (D > 2) {
      shape[k] = append_row(z[3:D - 1], exp(z[D]));
      log_jacobian[k] += z[D];
    }
  }
  return (mu, sigma, shape, log_jacobian);
}
