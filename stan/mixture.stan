// A field's z-values as a mixture of K normals whose scales, and optionally means, are free.
//
// The priors treat the components alike and nothing orders them: only quantities that don't
// depend on their labels are reported.
functions {
  #include functions/selection.stan

  /** The mixture's probability of (lower_end, upper_end), from the tail in which it is accurate. */
  real mixture_probability(data real lower_end, data real upper_end,
                           vector weights, vector mu, vector sigma) {
    if (lower_end + upper_end < 0) {
      return mixture_probability(-upper_end, -lower_end, weights, -mu, sigma);
    }
    vector[rows(mu)] scale = sqrt2() * sigma;
    real probability = 0.5 * dot_product(weights, erfc((lower_end - mu) ./ scale));
    if (!is_inf(upper_end)) {
      probability -= 0.5 * dot_product(weights, erfc((upper_end - mu) ./ scale));
    }
    return probability;
  }
}
data {
  int<lower=1> K;                        // components
  int<lower=0> J;                        // nodes that stand for the exact z-values
  vector[J] node;
  vector[J] node_count;
  int<lower=0> B;                        // intervals
  array[B, 2] real below_part;           // each one's part below the cut-off, and above it;
  array[B, 2] real above_part;           // a part with equal ends is empty
  vector[B] interval_count;
  real<lower=0> count_below;             // exact z-values below the cut-off
  real<lower=0> cutoff;
  int<lower=0, upper=1> free_means;
  int<lower=0, upper=1> selection;
  int<lower=0, upper=1> use_prior;       // 0 for maximum likelihood
}
transformed data {
  real N = sum(node_count) + sum(interval_count);
  matrix[J, 3] powers = append_col(append_col(rep_vector(1, J), node), square(node));
}
parameters {
  simplex[K] weights;
  vector<lower=0>[K] tau;                // SDs of the SNR
  vector[free_means * K] free_mu;
  array[selection] real log_ratio;
}
transformed parameters {
  vector[K] mu = free_means ? free_mu : rep_vector(0, K);
  real selection_ratio = selection ? exp(log_ratio[1]) : 1;
}
model {
  vector[K] sigma = sqrt(1 + square(tau));
  if (J > 0) {
    // A component's log density is a quadratic in z, so one matrix product gives them all.
    vector[K] precision = inv_square(sigma);
    matrix[3, K] coefficients = [(-log(sigma) - 0.5 * precision .* square(mu))',
                                 (precision .* mu)', -0.5 * precision'];
    target += dot_product(node_count, log(exp(powers * coefficients) * weights));
  }
  for (b in 1 : B) {
    real published = 0;
    if (below_part[b, 1] < below_part[b, 2]) {
      published += selection_ratio
                   * mixture_probability(below_part[b, 1], below_part[b, 2], weights, mu, sigma);
    }
    if (above_part[b, 1] < above_part[b, 2]) {
      published += mixture_probability(above_part[b, 1], above_part[b, 2], weights, mu, sigma);
    }
    target += interval_count[b] * log(published);
  }
  if (selection) {
    real prob_below = mixture_probability(-cutoff, cutoff, weights, mu, sigma);
    target += count_below * log_ratio[1] - N * log1m((1 - selection_ratio) * prob_below);
  }
  if (use_prior) {
    weights ~ dirichlet(rep_vector(2, K));
    tau ~ lognormal(0.5, 1.25);
    free_mu ~ normal(0, 2.5);
    if (selection) {
      log_ratio[1] ~ log_selection_ratio();
    }
  }
}
