// Any zshrink distribution as data: a family's code, and a vector `p` of its parameters in the
// order of the Python constructor, padded with zeros. A program with P priors declares
//
//   int prior_width;
//   array[P] int prior_family;
//   array[P] vector[prior_width] prior_parameters;
//
// and says `x ~ prior(prior_family[i], prior_parameters[i]);` of a real or a vector. It is the
// program's job to keep x inside the prior's support.

int flat_family() { return 1; }
int normal_family() { return 2; }
int cauchy_family() { return 3; }
int student_t_family() { return 4; }
int log_f_family() { return 5; }
int normal_mixture_family() { return 6; }
int half_normal_family() { return 7; }
int half_cauchy_family() { return 8; }
int gamma_family() { return 9; }
int exponential_family() { return 10; }
int laplace_family() { return 11; }
int uniform_family() { return 12; }
int half_student_t_family() { return 13; }
int inverse_gamma_family() { return 14; }
int log_normal_family() { return 15; }
int log_student_t_family() { return 16; }

// The logit of a Beta(m / 2, n / 2), with a location and a scale.
real log_f_lpdf(vector x, real m, real n, real loc, real scale) {
  vector[rows(x)] t = (x - loc) / scale;
  return -(m * sum(log1p_exp(-t)) + n * sum(log1p_exp(t))) / 2
         - rows(x) * (lbeta(m / 2, n / 2) + log(scale));
}

// Normal(means[k], sds[k]) with probability weights[k].
real normal_mixture_lpdf(vector x, vector weights, vector means, vector sds) {
  vector[rows(sds)] log_heights = log(weights ./ sds);
  real total = -rows(x) * log(2 * pi()) / 2;
  for (value in x) {
    total += log_sum_exp(log_heights - square((value - means) ./ sds) / 2);
  }
  return total;
}

// The absolute value of a Normal(0, sd).
real half_normal_lpdf(vector x, real sd) {
  return normal_lupdf(x | 0, sd) + rows(x) * log(2);
}

// The absolute value of a Cauchy(0, scale).
real half_cauchy_lpdf(vector x, real scale) {
  return cauchy_lupdf(x | 0, scale) + rows(x) * log(2);
}

// The absolute value of a StudentT(df, 0, scale).
real half_student_t_lpdf(vector x, real df, real scale) {
  return student_t_lupdf(x | df, 0, scale) + rows(x) * log(2);
}

// The exponential of a StudentT(df, mu, sigma).
real log_student_t_lpdf(vector x, real df, real mu, real sigma) {
  vector[rows(x)] log_x = log(x);
  return student_t_lupdf(log_x | df, mu, sigma) - sum(log_x);
}

// The joint log density of independent values that share one prior.
real prior_lpdf(vector x, int family, data vector p) {
  if (family == flat_family()) return 0;
  if (family == normal_family()) return normal_lupdf(x | p[1], p[2]);
  if (family == cauchy_family()) return cauchy_lupdf(x | p[1], p[2]);
  if (family == student_t_family()) return student_t_lupdf(x | p[1], p[2], p[3]);
  if (family == log_f_family()) return log_f_lupdf(x | p[1], p[2], p[3], p[4]);
  if (family == half_normal_family()) return half_normal_lupdf(x | p[1]);
  if (family == half_cauchy_family()) return half_cauchy_lupdf(x | p[1]);
  if (family == gamma_family()) return gamma_lupdf(x | p[1], p[2]);
  if (family == exponential_family()) return exponential_lupdf(x | p[1]);
  if (family == laplace_family()) return double_exponential_lupdf(x | p[1], p[2]);
  if (family == uniform_family()) return uniform_lupdf(x | p[1], p[2]);
  if (family == half_student_t_family()) return half_student_t_lupdf(x | p[1], p[2]);
  if (family == inverse_gamma_family()) return inv_gamma_lupdf(x | p[1], p[2]);
  if (family == log_normal_family()) return lognormal_lupdf(x | p[1], p[2]);
  if (family == log_student_t_family()) return log_student_t_lupdf(x | p[1], p[2], p[3]);
  if (family == normal_mixture_family()) {
    int K = to_int(p[1]);  // a mixture's parameters begin with its number of components
    return normal_mixture_lupdf(x | segment(p, 2, K), segment(p, 2 + K, K), segment(p, 2 + 2 * K, K));
  }
  fatal_error("No prior family has the code ", family);
}

real prior_lpdf(real x, int family, data vector p) {
  return prior_lupdf(rep_vector(x, 1) | family, p);
}
