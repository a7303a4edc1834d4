// A corpus's counts in bins of z, by cell: a stratum of precision within a group. The SNR is a
// normal mixture. Where shapes were averaged, the data are those of the most probable one.
data {
  int<lower=0> K, B, R, Q;               // components, bins, intervals, selection terms
  int<lower=1> G, S, C, D;               // groups, strata, cells, deviations of a group
  array[C] int cell_group, cell_stratum;
  matrix[B, C] bin_count;                // each study's results have a total weight of 1
  matrix[R, C] interval_count;           // results such as p < 0.05, which span several bins
  vector[C] tempering;                   // 1 / (1 + group size / 30,000), for error in the model
  matrix[B, K] bin_probability;          // of each bin under each component
  matrix[R, B] interval_fraction;        // of each bin that each interval covers
  vector[K] power, prior_mean;           // each component's power, and prior mean log weight
  matrix[K, K] prior_cholesky;
  array[S] matrix[K, K] scaling;         // rescales the SNR for each stratum
  matrix[K, D] weight_basis;             // how deviations change a group's log weights
  matrix[D, C] cell_covariate;
  matrix[B, Q] selection_basis;
  matrix[Q, D] selection_loading;        // how they change its selection coefficients
  matrix[Q, G] selection_scale;
  vector[Q] selection_mean;
  vector[D] deviation_sd;
}
parameters {
  vector[K] eta;
  vector[Q] selection;                   // the first is the population's log selection ratio
  array[G] vector[D] deviation;
}
transformed parameters {
  vector[K] weights = softmax(prior_mean + prior_cholesky * eta);  // the population's
  matrix[B, C] published;
  vector[C] cell_power, unselected_size;
  for (c in 1 : C) {
    int g = cell_group[c];
    vector[K] w = (scaling[cell_stratum[c]] * weights)
                  .* exp(weight_basis * (deviation[g] .* cell_covariate[ : , c]));
    vector[Q] coefficients = (selection + selection_loading * deviation[g]) .* selection_scale[ : , g];
    published[ : , c] = exp(selection_basis * coefficients) .* (bin_probability * w) / sum(w);
    unselected_size[c] = (sum(bin_count[ : , c]) + sum(interval_count[ : , c])) / sum(published[ : , c]);
    published[ : , c] /= sum(published[ : , c]);
    cell_power[c] = dot_product(power, w) / sum(w);
  }
}
model {
  eta ~ std_normal();
  for (g in 1 : G) {
    deviation[g] ~ normal(0, deviation_sd);
  }
  if (Q > 0) {
    selection[1] ~ logistic(0.15, 1);
    target += log_inv_logit(12 * (0.15 - selection[1]));  // skews it towards ratios below 1
    selection[2 : Q] ~ normal(selection_mean[2 : Q], 1);
  }
  target += sum((bin_count .* log(published)) * tempering);
  if (R > 0) {
    target += sum((interval_count .* log(interval_fraction * published)) * tempering);
  }
}
generated quantities {
  real mean_power = dot_product(unselected_size, cell_power) / sum(unselected_size);
}
