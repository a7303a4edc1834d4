// A corpus's counts in bins of z, from a normal mixture with fixed components, after selection.
functions {
  #include functions/corpus_transform.stan
  #include functions/selection.stan
}
data {
  int<lower=1> K;                        // components of the SNR's density
  int<lower=1> B;                        // bins
  int<lower=0> R;                        // intervals that span several bins, such as p < 0.05
  int<lower=0> Q;                        // terms of the log selection function; the first is the step
  vector[B] bin_count;
  vector[R] interval_count;
  matrix[B, K] bin_probability;
  matrix[R, B] interval_fraction;
  matrix[B, Q] selection_basis;

  int<lower=0, upper=1> use_prior;       // 0 for maximum likelihood
  vector[K] prior_mean;                  // of the log weights, up to a constant
  matrix[K - 1, K] prior_whitener;
  vector[Q] selection_mean;

  #include functions/corpus_transform_data.stan
}
transformed data {
  real N = sum(bin_count) + sum(interval_count);
}
parameters {
  vector[K + Q] raw;
}
transformed parameters {
  vector[K] mass = transform_mass_jacobian(y_center + y_factor * head(raw, K), softplus_scale,
                                           level_weight, level_sd);
  vector[Q] selection = selection_center + selection_factor * raw
                        - selection_shear * log(bin_probability * mass);
}
model {
  if (use_prior) {
    prior_whitener * (log(mass) - prior_mean) ~ std_normal();
    if (Q > 0) {
      selection[1] ~ log_selection_ratio();
      tail(selection, Q - 1) ~ normal(tail(selection_mean, Q - 1), 1);
    }
  }

  // A multinomial likelihood, for counts that need not be integers
  vector[B] published = exp(selection_basis * selection) .* (bin_probability * mass);
  target += dot_product(bin_count, log(published)) - N * log(sum(published));
  if (R > 0) {
    target += dot_product(interval_count, log(interval_fraction * published));
  }
}
