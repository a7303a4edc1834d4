// Logistic regression: events[i] ~ Binomial(trials[i], inv_logit(offsets[i] + X[i] * beta)).
// An intercept is a column of ones. Weights multiply the counts, which may make them fractional.
functions {
  #include functions/priors.stan
  #include functions/logistic_transform.stan

  // Half the log determinant of the Fisher information.
  real log_jeffreys(data matrix X, vector eta, data vector trials) {
    vector[rows(X)] weights = trials .* inv_logit(eta) .* inv_logit(-eta);
    return log_determinant(X' * diag_pre_multiply(weights, X)) / 2;
  }
}
data {
  int<lower=1> N;
  int<lower=1> P;
  matrix[N, P] X;
  vector[N] offsets;
  vector<lower=0>[N] trials;
  vector<lower=0, upper=trials>[N] events;

  // Either Jeffreys' prior, or a prior on each of R linear combinations of the coefficients.
  int<lower=0, upper=1> jeffreys;
  int<lower=0> R;
  matrix[R, P] combinations;
  int prior_width;
  array[R] int prior_family;
  array[R] vector[prior_width] prior_parameters;

  // The change of variables, which affects the sampler's speed and not the posterior.
  vector[P] center;
  matrix[P, P] axes;
  int<lower=0, upper=P> sinh_count;
  int<lower=0, upper=1> is_conical;
}
transformed data {
  array[N] int n = to_int(to_array_1d(trials));
  array[N] int y = to_int(to_array_1d(events));
  int is_fractional = max(trials - to_vector(n)) > 0 || max(events - to_vector(y)) > 0;
  int is_binary = max(n) == 1;
  // Whitened columns change Jeffreys' prior by a constant, and keep its determinant accurate.
  matrix[jeffreys ? N : 0, P] X_whitened = X[1 : (jeffreys ? N : 0)] * axes;
}
parameters {
  vector[P] u;
}
transformed parameters {
  vector[P] beta = coefficients_jacobian(u, center, axes, sinh_count, is_conical);
}
model {
  if (jeffreys) {
    target += log_jeffreys(X_whitened, offsets + X * beta, trials);
  } else {
    vector[R] effects = combinations * beta;
    for (r in 1 : R) {
      effects[r] ~ prior(prior_family[r], prior_parameters[r]);
    }
  }

  // One likelihood, in the fastest form that the counts allow.
  if (is_fractional) {
    vector[N] eta = offsets + X * beta;
    target += events' * log_inv_logit(eta) + (trials - events)' * log1m_inv_logit(eta);
  } else if (is_binary) {
    y ~ bernoulli_logit_glm(X, offsets, beta);
  } else {
    y ~ binomial_logit_glm(n, X, offsets, beta);
  }
}
