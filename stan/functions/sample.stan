// The likelihoods of a sample. `shape` holds the parameters after mu and sigma:
//   contaminated:  the log odds of an outlier, and the outliers' scale minus `shape_offset`
//   Student-t:     df minus `shape_offset`, or nothing if df is fixed at `shape_offset`

int normal_likelihood() { return 1; }
int contaminated_likelihood() { return 2; }
int student_t_likelihood() { return 3; }
int laplace_likelihood() { return 4; }

// The log likelihood of values y, each observed `counts` times, up to a constant.
real sample_lpdf(data vector y, data vector counts, int likelihood, real mu, real sigma,
                 vector shape, data real shape_offset) {
  vector[rows(y)] t = (y - mu) * inv(sigma);
  real n = sum(counts);
  real total = -n * log(sigma);
  if (likelihood == normal_likelihood()) {
    total -= dot_product(counts, square(t)) / 2;
  } else if (likelihood == laplace_likelihood()) {
    total -= dot_product(counts, abs(t));
  } else if (likelihood == contaminated_likelihood()) {
    real scale = shape_offset + shape[2];
    vector[rows(y)] kernel = -0.5 * square(t);
    vector[rows(y)] inlier = log1m_inv_logit(shape[1]) + kernel;
    vector[rows(y)] outlier = log_inv_logit(shape[1]) - log(scale) + kernel * inv_square(scale);
    for (i in 1:rows(y)) total += counts[i] * log_sum_exp(inlier[i], outlier[i]);
  } else if (likelihood == student_t_likelihood()) {
    real df = shape_offset + sum(shape);
    total -= n * (lbeta(df / 2, 0.5) + log(df) / 2)
             + (df + 1) / 2 * dot_product(counts, log1p(square(t) / df));
  }
  return total;
}

// The priors of `shape` follow those of mu and sigma.
real shape_prior_lpdf(vector shape, array[] int family, data array[] vector p) {
  real total = 0;
  for (d in 1:rows(shape)) total += prior_lpdf(shape[d] | family[d + 2], p[d + 2]);
  return total;
}
