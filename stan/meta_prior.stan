// The distributions of mu and tau over many meta-analyses:
//   mu[j] ~ StudentT(mu_df, 0, mu_scale),  tau[j] ~ LogNormal(log_tau_mean, log_tau_sd)
// A Student-t is a normal whose precision has a gamma distribution. Each meta-analysis's likelihood
// is given on a grid of that precision and of tau, with mu[j] integrated out, as a row of the
// low-rank product `loadings * basis`.
data {
  int<lower=1> J;
  int<lower=1> A;
  int<lower=1> T;
  vector[A] log_precision;
  vector[T] log_tau;
  int<lower=1> R;
  matrix[J, R] loadings;
  matrix[R, A * T] basis;
  real min_log_tau_sd;
  vector[4] prior_mean;  // of the unconstrained hyperparameters
  vector[4] prior_sd;
  vector[4] mode;  // this and the next only tune the change of variable
  matrix[4, 4] cholesky_factor;
}
parameters {
  vector[4] raw;
}
transformed parameters {
  vector[4] unconstrained = mode + cholesky_factor * raw;
  real mu_df = exp(unconstrained[1]);
  real mu_scale = exp(unconstrained[2]);
  real log_tau_mean = unconstrained[3];
  real log_tau_sd = min_log_tau_sd + exp(unconstrained[4]);
}
model {
  unconstrained ~ normal(prior_mean, prior_sd);
  vector[A] log_gamma = log_precision + 2 * log(mu_scale);
  vector[A] precision_probability = softmax(mu_df / 2 * (log_gamma - exp(log_gamma)));
  vector[T] tau_probability = softmax(-square((log_tau - log_tau_mean) / log_tau_sd) / 2);
  target += log(loadings * (basis * to_vector(tau_probability * precision_probability')));
}
