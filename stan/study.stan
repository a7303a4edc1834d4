// Independent studies, each with a prior on its signal-to-noise ratio (SNR) and a likelihood.
//
// A study's prior is a mixture. In each component SNR = shift + stretch * x, where x has the given
// prior; a stretch of 0 is a point mass. The study's one parameter is mapped to an x in every
// component, the components are summed out, and one is drawn afterwards, so that no chain has to
// move between modes.
functions {
  #include functions/priors.stan
  #include functions/normal_interval.stan
  #include functions/risk_ratio.stan
  #include functions/risk_difference.stan
  #include functions/study_transform.stan

  // The likelihood of a 2x2 table, of a t statistic, or of a z-value.
  real result_lpdf(data vector z_bounds, real snr, data real se, data real df, data real t_scale,
                   data matrix table_terms, int is_risk_ratio, array[,] int arms) {
    if (is_risk_ratio) return profile_binomial_lupmf(arms[1] | arms[2], se * snr);
    if (arms[2, 1] > 0) return profile_difference_lupmf(arms[1] | arms[2], se * snr);
    if (rows(table_terms) > 0) return -log_sum_exp(table_terms[:, 1] + table_terms[:, 2] * snr);
    if (!is_inf(df)) return student_t_lupdf(z_bounds[1] | df, snr, t_scale);
    return normal_interval_lupdf(z_bounds | snr);
  }
}
data {
  int<lower=1> N;
  vector<lower=0>[N] se;        // beta / SNR
  array[N] vector[2] z_bounds;  // equal where z is exact
  vector<lower=0>[N] df;        // infinite for a normal likelihood
  vector<lower=0>[N] t_scale;
  // For an odds ratio, study n's rows follow row term_start[n]. Each is a table with the observed
  // margins: its log probability relative to the observed table's, as a line in the SNR.
  array[N + 1] int term_start;
  matrix[term_start[N + 1], 2] table_terms;
  // For a risk ratio or difference, both arms' events and then their sizes; otherwise zeros.
  array[N, 2, 2] int<lower=0> arms;
  array[N] int<lower=0, upper=1> is_risk_ratio;

  int prior_width;
  array[1] int prior_family;
  array[1] vector[prior_width] prior_parameters;

  array[N + 1] int start;  // study n's components follow start[n]
  vector[start[N + 1]] log_weight, shift, stretch;
  array[start[N + 1]] vector[7] tuning;
  array[start[N + 1]] int<lower=0, upper=1> is_bounded;
}
parameters {
  vector[N] u;
}
model {
  for (n in 1:N) {
    vector[start[n + 1] - start[n]] log_joint;
    for (k in start[n] + 1:start[n + 1]) {
      real x, log_jacobian;
      (x, log_jacobian) = transform_parameter(u[n], tuning[k], is_bounded[k]);
      real snr = shift[k] + stretch[k] * x;
      real log_prior = log_weight[k] + prior_lpdf(x | prior_family[1], prior_parameters[1]);
      real log_likelihood = result_lpdf(z_bounds[n] | snr, se[n], df[n], t_scale[n],
                                        table_terms[term_start[n] + 1:term_start[n + 1]],
                                        is_risk_ratio[n], arms[n]);
      log_joint[k - start[n]] = log_prior + log_likelihood + log_jacobian;
    }
    target += log_sum_exp(log_joint);
  }
}
generated quantities {
  vector[N] beta;
  for (n in 1:N) {
    vector[start[n + 1] - start[n]] snr, log_joint;
    for (k in start[n] + 1:start[n + 1]) {
      int j = k - start[n];
      tuple(real, real) x = transform_parameter(u[n], tuning[k], is_bounded[k]);
      snr[j] = shift[k] + stretch[k] * x.1;
      log_joint[j] = log_weight[k] + prior_lpdf(x.1 | prior_family[1], prior_parameters[1]) + x.2
                     + result_lpdf(z_bounds[n] | snr[j], se[n], df[n], t_scale[n],
                                   table_terms[term_start[n] + 1:term_start[n + 1]],
                                   is_risk_ratio[n], arms[n]);
    }
    beta[n] = se[n] * snr[categorical_rng(softmax(log_joint))];
  }
}
