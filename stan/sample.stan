// One sample y, whose values share a center mu and a scale sigma.
//
// The posterior can have a funnel and several modes, so Stan samples a standard normal u that maps
// to K candidate values of the parameters. The candidate's index is summed out in the model block
// and drawn in generated quantities. See functions/sample_reparameterization.stan.
functions {
  #include functions/priors.stan
  #include functions/sample.stan
  #include functions/sample_reparameterization.stan
}
data {
  int<lower=1> N;
  vector[N] y;  // a normal sample arrives as two values with its mean and SD
  vector<lower=0>[N] counts;
  int<lower=1> likelihood;
  real<lower=0> shape_offset;  // the minimum scale of the outliers, or the minimum or fixed df

  int<lower=2, upper=4> D;  // the number of parameters: mu, sigma and those of the shape
  int prior_width;
  array[D] int prior_family;
  array[D] vector[prior_width] prior_parameters;
  real sigma_power;  // 1 for a prior on sigma, and -2 for one on the precision

  int<lower=1> K;  // the proposal affects only the efficiency of sampling
  vector<lower=0>[K] proposal_weights;
  array[K] vector[4] proposal_conditional_normals;
  array[K] vector[D] proposal_means;
  array[K] matrix[D, D] proposal_cholesky_factors;
  array[D] vector[2] proposal_bounds;
}
transformed data {
  array[K] matrix[D, D] inverse_factors;
  vector[K] heights;
  for (k in 1:K) {
    inverse_factors[k] = mdivide_left_tri_low(proposal_cholesky_factors[k], identity_matrix(D));
    heights[k] = proposal_weights[k] * prod(diagonal(inverse_factors[k]));
  }
}
parameters {
  vector[D] u;
}
transformed parameters {
  vector[K] mu;
  vector[K] sigma;
  array[K] vector[D - 2] shape;
  vector[K] log_jacobian;
  (mu, sigma, shape, log_jacobian) = map_to_candidates(
    u, sigma_power, proposal_weights, proposal_conditional_normals, proposal_means,
    proposal_cholesky_factors, inverse_factors, heights, proposal_bounds);
}
model {
  vector[K] log_density;
  for (k in 1:K) {
    log_density[k] = prior_lpdf(mu[k] | prior_family[1], prior_parameters[1])
                     + prior_lpdf(sigma[k]^sigma_power | prior_family[2], prior_parameters[2])
                     + shape_prior_lpdf(shape[k] | prior_family, prior_parameters)
                     + sample_lpdf(y | counts, likelihood, mu[k], sigma[k], shape[k], shape_offset);
  }
  target += log_sum_exp(log_density + log_jacobian);
}
generated quantities {
  vector[D] draw;  // mu, sigma, and then outlier_share and outlier_scale, or df
  {
    vector[K] log_density;
    for (k in 1:K) {
      log_density[k] = prior_lpdf(mu[k] | prior_family[1], prior_parameters[1])
                       + prior_lpdf(sigma[k]^sigma_power | prior_family[2], prior_parameters[2])
                       + shape_prior_lpdf(shape[k] | prior_family, prior_parameters)
                       + sample_lpdf(y | counts, likelihood, mu[k], sigma[k], shape[k],
                                     shape_offset);
    }
    int k = categorical_rng(softmax(log_density + log_jacobian));
    draw[1:2] = [mu[k], sigma[k]]';
    if (D == 4) draw[3] = inv_logit(shape[k, 1]);
    if (D > 2) draw[D] = shape_offset + shape[k, D - 2];
  }
}
