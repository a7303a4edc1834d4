// A corpus's counts in bins of z. The SNR is a mixture of normal(mu, tau) with fixed components,
// and z is normal(SNR, 1). Where shapes were averaged, the data are those of the most probable one.
data {
  int<lower=1> K;                        // components
  int<lower=1> B;                        // bins
  int<lower=0> R;                        // intervals that span several bins, such as p < 0.05
  int<lower=0> Q;                        // terms of the log selection function, the step first
  vector<lower=0>[B] bin_count;          // each study's results have a total weight of 1
  vector<lower=0>[R] interval_count;
  real<lower=0, upper=1> tempering;      // 1 / (1 + size / 30,000), for error in the model
  matrix[B, K] bin_probability;          // of each bin under each component
  matrix[R, B] interval_fraction;        // of each bin that each interval covers
  vector[K] power;                       // each component's probability of a significant result
  vector[K] prior_mean;                  // of the log weights
  matrix[K, K] prior_cholesky;
  matrix[B, Q] selection_basis;
  vector[Q] selection_mean;
  int<lower=K> M;                        // components of fit.prior, which has every averaged shape,
  matrix[M, K] unfolding;                // and two for each pair at +mu and -mu
}
parameters {
  vector[K] eta;
  vector[Q] selection;                   // the first is the log selection ratio
}
transformed parameters {
  vector[K] w = softmax(prior_mean + prior_cholesky * eta);
}
model {
  eta ~ std_normal();
  if (Q > 0) {
    selection[1] ~ logistic(0.15, 1);
    target += log_inv_logit(12 * (0.15 - selection[1]));  // skews it towards ratios below 1
    selection[2 : Q] ~ normal(selection_mean[2 : Q], 1);
  }

  vector[B] published = exp(selection_basis * selection) .* (bin_probability * w);
  published /= sum(published);
  target += tempering * dot_product(bin_count, log(published));
  if (R > 0) {
    target += tempering * dot_product(interval_count, log(interval_fraction * published));
  }
}
generated quantities {
  real mean_power = dot_product(power, w);
  vector[M] weights = unfolding * w;
  real selection_ratio = Q > 0 ? exp(selection[1]) : 1;
}
