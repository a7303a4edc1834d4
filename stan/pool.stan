// Meta-analysis with a normal likelihood. The studies' effects and the slopes are integrated out:
//   estimate ~ MultivariateNormal(mu + predictors * slopes, V),  slopes ~ Normal(0, slope_sd)
functions {
  #include functions/priors.stan
  #include functions/pool.stan
  #include functions/pool_transforms.stan
}
data {
  #include functions/pool_data.stan
}
transformed data {
  #include functions/pool_transformed_data.stan
}
parameters {
  real mu_raw;
  vector[S] sds_raw;
}
transformed parameters {
  vector[S] sds = to_sds_jacobian(sds_raw, sd_support, sd_intercept, sd_slope, sd_knots,
                                  sd_slope_changes);
  // The estimates' likelihood is that of their weighted average times that of their residuals.
  real average;
  real average_se;
  real residual_log_likelihood;
  (average, average_se, residual_log_likelihood) = integrate_slopes(
    compute_cross_products(cluster_means, deviations, variance, sds, by_cluster, cluster_starts),
    slope_sd);
  average += center;
  vector[K] candidates;  // mu is one of these
  vector[K] log_weight;
  (candidates, log_weight) = to_candidates(mu_raw, average, average_se, mu_support, component_means,
                                           component_precisions, component_log_heights);
  for (k in 1:K) {  // the prior on mu, and the likelihood of the weighted average
    log_weight[k] += prior_lpdf(candidates[k] | prior_family[1], prior_parameters[1])
                     + normal_lpdf(average | candidates[k], average_se);
  }
}
model {
  sds ~ prior(prior_family[2], prior_parameters[2]);
  target += log_sum_exp(log_weight) + residual_log_likelihood;
}
generated quantities {
  real mu = candidates[categorical_rng(softmax(log_weight))];
}
