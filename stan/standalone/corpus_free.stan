// A corpus's counts in bins of z. The SNR is a mixture of K normal(mu, tau) with free components,
// z is normal(SNR, 1), and non-significant results are published selection_ratio times as often.
data {
  int<lower=1> K;                        // components
  int<lower=1> B;                        // bins
  int<lower=0> R;                        // intervals that span several bins, such as p < 0.05
  vector[B] z_lower, z_upper;            // a symmetric model has only bins of positive z
  vector<lower=0>[B] bin_count;          // each study's results have a total weight of 1
  vector<lower=0>[R] interval_count;
  matrix[R, B] interval_fraction;        // of each bin that each interval covers
  vector[B] is_significant;
  int<lower=0, upper=1> free_means, selection;
}
parameters {
  simplex[K] weights;
  vector<lower=0>[K] tau;
  vector[free_means * K] free_mu;
  array[selection] real log_ratio;
}
transformed parameters {
  vector[K] mu = free_means ? free_mu : rep_vector(0, K);
  real selection_ratio = selection ? exp(log_ratio[1]) : 1;
  vector[B] unselected = rep_vector(1e-14, B);
  for (k in 1 : K) {
    real sigma = hypot(1, tau[k]);
    unselected += weights[k] * (Phi((z_upper - mu[k]) / sigma) - Phi((z_lower - mu[k]) / sigma));
  }
}
model {
  weights ~ dirichlet(rep_vector(2, K));
  tau ~ lognormal(0.5, 1.25);
  free_mu ~ normal(0, 2.5);
  if (selection) {
    log_ratio ~ logistic(0.15, 1);
    target += log_inv_logit(12 * (0.15 - log_ratio[1]));  // skews it towards ratios below 1
  }

  vector[B] published = unselected .* (is_significant + selection_ratio * (1 - is_significant));
  published /= sum(published);
  target += dot_product(bin_count, log(published));
  if (R > 0) {
    target += dot_product(interval_count, log(interval_fraction * published));
  }
}
generated quantities {
  real mean_power = dot_product(is_significant, unselected) / sum(unselected);
}
