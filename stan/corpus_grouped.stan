// corpus.stan for a corpus divided into cells: strata of precision within groups.
//
// A stratum rescales the population's SNR. Each group has a vector of deviations, which tilt its
// log weights, their trend across strata, and its selection function.
functions {
  #include functions/corpus_transform.stan
  #include functions/selection.stan
}
data {
  int<lower=1> K;                        // components of the SNR's density
  int<lower=1> B;                        // bins
  int<lower=0> R;                        // intervals that span several bins, such as p < 0.05
  int<lower=0> Q;                        // terms of the log selection function, the step first
  int<lower=1> G;                        // groups
  int<lower=1> S;                        // strata
  int<lower=1> C;                        // cells
  int<lower=1> D;                        // deviations of each group
  array[C] int<lower=1, upper=G> cell_group;
  array[C] int<lower=1, upper=S> cell_stratum;
  matrix[B, C] bin_count;
  matrix[R, C] interval_count;
  matrix[B, K] bin_probability;
  matrix[R, B] interval_fraction;
  matrix[B, Q] selection_basis;
  matrix[Q, G] selection_scale;
  array[S] matrix[K, K] scaling;         // maps the population's weights to each stratum's
  matrix[K, D] weight_basis;
  matrix[D, C] cell_covariate;           // 1, or the standardized log scale for a trend
  matrix[Q, D] selection_loading;

  vector[K] prior_mean;                  // of the log weights, up to a constant
  matrix[K - 1, K] prior_whitener;
  vector[Q] selection_mean;
  vector<lower=0>[D] deviation_sd;

  #include functions/corpus_transform_data.stan
  matrix[B, K] mean_probability;         // bin_probability, averaged over the strata
  vector[G] group_proportion;
  matrix[K, D] mean_basis;               // weight_basis, without the trend
  matrix[K, D] y_shear;
  matrix[Q, D] selection_correction;
  matrix[D, G] deviation_center;
  array[D] matrix[K + Q, G] deviation_slope;
  array[D] matrix[D, G] deviation_factor;  // a row of each group's Cholesky factor
}
transformed data {
  row_vector[C] cell_size = rep_row_vector(1, B) * bin_count
                            + rep_row_vector(1, R) * interval_count;
}
parameters {
  vector[K + Q] raw;
  matrix[D, G] raw_deviation;
}
transformed parameters {
  matrix[D, G] deviation;
  for (d in 1 : D) {
    deviation[d] = deviation_center[d] + raw' * deviation_slope[d]
                   + columns_dot_product(deviation_factor[d], raw_deviation);
  }
  vector[K] mass;
  vector[Q] selection;
  {
    // The data constrain the average group, not the population, so that is what is transformed.
    vector[D] mean_deviation = deviation * group_proportion;
    vector[K] y = y_center + y_factor * head(raw, K) + y_shear * mean_deviation;
    vector[K] mean_mass = transform_mass_jacobian(y, softplus_scale, level_weight, level_sd);
    mass = mean_mass .* exp(-mean_basis * mean_deviation);
    selection = selection_center + selection_factor * raw + selection_correction * mean_deviation
                - selection_shear * log(mean_probability * mean_mass);
  }
}
model {
  prior_whitener * (log(mass) - prior_mean) ~ std_normal();
  for (d in 1 : D) {
    deviation[d] ~ normal(0, deviation_sd[d]);
  }
  if (Q > 0) {
    selection[1] ~ log_selection_ratio();
    tail(selection, Q - 1) ~ normal(tail(selection_mean, Q - 1), 1);
  }

  matrix[K, S] stratum_mass;
  for (s in 1 : S) {
    stratum_mass[ : , s] = scaling[s] * mass;
  }
  matrix[K, C] cell_mass = stratum_mass[ : , cell_stratum]
                           .* exp(weight_basis * (deviation[ : , cell_group] .* cell_covariate));
  matrix[B, C] published = bin_probability * cell_mass;
  if (Q > 0) {
    matrix[Q, G] group_selection = rep_matrix(selection, G) + selection_loading * deviation;
    published .*= exp(selection_basis * (group_selection .* selection_scale))[ : , cell_group];
  }
  // A multinomial likelihood in each cell, for counts that need not be integers
  target += sum(bin_count .* log(published));
  target += -dot_product(cell_size, log(rep_row_vector(1, B) * published));
  if (R > 0) {
    target += sum(interval_count .* log(interval_fraction * published));
  }
}
