// Meta-analysis of event counts, with an exact likelihood for each row's log ratio theta.
// `estimate` and `se` are a normal approximation that only tunes the sampler.
functions {
  #include functions/priors.stan
  #include functions/risk_ratio.stan
  #include functions/pool.stan
  #include functions/pool_transforms.stan
}
data {
  #include functions/pool_data.stan
  array[N, 2] int<lower=0> events;  // treatment, then control
  array[N, 2] int<lower=0> sizes;
  vector[N] log_time_ratio;
  // Row n's conditional likelihood is 1 / sum(exp(term_log_weight + term_offset * theta[n])), with
  // a term for each table that has its margins, from term_starts[n] up to term_starts[n + 1].
  int M;
  vector[M] term_offset;
  vector[M] term_log_weight;
  array[N + 1] int term_starts;
  int N_odds;  // the rows with each kind of likelihood
  int N_risk;
  int N_rate;
  int N_normal;
  array[N_odds] int odds_rows;
  array[N_risk] int risk_rows;
  array[N_rate] int rate_rows;
  array[N_normal] int normal_rows;
  vector[N_normal] reported_estimate;
  vector<lower=0>[N_normal] reported_se;
}
transformed data {
  #include functions/pool_transformed_data.stan
}
parameters {
  vector[S] sds_raw;
  vector[P + 1] coefficients_raw;
  vector[S > 0 ? C : 0] cluster_raw;
  vector[S > 1 ? N : 0] within_raw;
}
transformed parameters {
  vector[S] sds = to_sds_jacobian(sds_raw, sd_support, sd_intercept, sd_slope, sd_knots,
                                  sd_slope_changes);
  vector[P + 1] coefficients = to_coefficients_jacobian(
    coefficients_raw,
    compute_cross_products(cluster_means, deviations, variance, sds, by_cluster, cluster_starts).1,
    center, slope_sd, component_means[1], component_precisions[1], mu_support);
  real mu = coefficients[P + 1];
  vector[N] theta = Z[:, :P + 1] * coefficients;
  vector[S > 0 ? C : 0] cluster_deviation;
  vector[S > 1 ? N : 0] within_deviation;
  if (S > 0) {
    vector[N] weight = inv(variance + dot_self(tail(sds, S - 1)));
    vector[C] total = sum_by_cluster(weight, by_cluster, cluster_starts);
    vector[C] residual = sum_by_cluster(weight .* (estimate - theta), by_cluster, cluster_starts);
    cluster_deviation = to_deviations_jacobian(cluster_raw, sds[1], residual ./ total, total);
    theta += sds[1] * cluster_deviation[cluster];
  }
  if (S > 1) {
    within_deviation = to_deviations_jacobian(within_raw, sds[2], estimate - theta, inv(variance));
    theta += sds[2] * within_deviation;
  }
}
model {
  mu ~ prior(prior_family[1], prior_parameters[1]);
  sds ~ prior(prior_family[2], prior_parameters[2]);
  coefficients[:P] ~ normal(0, slope_sd);
  cluster_deviation ~ std_normal();
  within_deviation ~ std_normal();
  for (n in odds_rows) {
    int first = term_starts[n], last = term_starts[n + 1] - 1;
    target += -log_sum_exp(term_log_weight[first:last] + term_offset[first:last] * theta[n]);
  }
  for (n in risk_rows) events[n] ~ profile_binomial(sizes[n], theta[n]);
  for (n in rate_rows) events[n, 1] ~ binomial_logit(sum(events[n]), theta[n] + log_time_ratio[n]);
  reported_estimate ~ normal(theta[normal_rows], reported_se);
}
