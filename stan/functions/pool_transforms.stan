// Changes of variable that make the posterior of a meta-analysis nearly standard normal. They
// affect how fast Stan samples, and never what it samples.

// Each unconstrained SD is piecewise linear in its raw value, with smooth changes of slope.
vector to_sds_jacobian(vector raw, data vector support, data vector intercept, data vector slope,
                       data vector knots, data array[] vector slope_changes) {
  vector[rows(raw)] x;
  for (s in 1:rows(raw)) {
    vector[rows(knots)] t = 4 * (raw[s] - knots);
    x[s] = intercept[s] + slope[s] * raw[s] + dot_product(slope_changes[s], log1p_exp(t)) / 4;
    jacobian += log(slope[s] + dot_product(slope_changes[s], inv_logit(t)));
  }
  return lower_upper_bound_jacobian(x, support[1], support[2]);
}

// A value and its log Jacobian. A standard normal `raw` gives approximately Normal(center, scale),
// truncated to `support`, whose upper limit is finite only if its lower one is.
tuple(real, real) to_truncated_normal(real raw, real center, real scale, data vector support) {
  if (is_inf(support[1])) return (center + scale * raw, log(scale));
  vector[2] distance = [center - support[1], fmin(support[2] - center, 1e6 * scale)]' / scale;
  vector[2] unit = scale ./ (1 + log1p_exp(-distance));
  vector[2] offset_in_units = log1p_exp(distance);
  if (is_inf(support[2])) {
    real t = offset_in_units[1] + raw;
    return (support[1] + unit[1] * log1p_exp(t), log(unit[1]) + log_inv_logit(t));
  }
  vector[2] margin = unit .* log1p_exp(offset_in_units);
  real rate = inv(hypot(0.6, inv(sum(unit ./ margin))));
  real t = log(margin[1] / margin[2]) + rate * raw;
  real width = support[2] - support[1];
  return (support[1] + width * inv_logit(t),
          log(width * rate) + log_inv_logit(t) + log1m_inv_logit(t));
}

// A prior on mu may have several modes or scales. Normal components partition its density, and
// `raw` maps to one candidate for mu under each. Returns the candidates and their log weights.
tuple(vector, vector) to_candidates(real raw, real average, real se, data vector support,
                                    data vector means, data vector precisions,
                                    data vector log_heights) {
  int K = rows(means);
  vector[K] mu;
  vector[K] log_weight;
  for (k in 1:K) {
    real precision = inv_square(se) + precisions[k];
    real center = average + precisions[k] / precision * (means[k] - average);
    (mu[k], log_weight[k]) = to_truncated_normal(raw, center, inv_sqrt(precision), support);
    if (K > 1) {
      log_weight[k] += log_softmax(log_heights - precisions .* square(mu[k] - means) / 2)[k];
    }
  }
  return (mu, log_weight);
}

// The slopes and then mu, from their conditional normal posterior given the cross products of
// (predictors, 1, estimate - center) and a normal approximation to each prior.
vector to_coefficients_jacobian(vector raw, matrix products, real center, real slope_sd,
                                real prior_mean, real prior_precision, data vector support) {
  int Q = rows(raw);
  vector[Q] prior_precisions = append_row(rep_vector(inv_square(slope_sd), Q - 1), prior_precision);
  vector[Q] score = products[:Q, Q + 1];
  score[Q] += prior_precision * (prior_mean - center);
  matrix[Q, Q] L = cholesky_decompose(add_diag(products[:Q, :Q], prior_precisions));
  vector[Q] whitened_mean = mdivide_left_tri_low(L, score);
  vector[Q] coefficients = mdivide_right_tri_low((whitened_mean + raw)', L)';
  tuple(real, real) mu = to_truncated_normal(raw[Q], center + whitened_mean[Q] / L[Q, Q],
                                             inv(L[Q, Q]), support);
  coefficients[Q] = mu.1;
  jacobian += mu.2 - sum(log(diagonal(L)[:Q - 1]));
  return coefficients;
}

// Standardized deviations, from their conditional normal posterior given that sd times each is
// observed as `residual` with this `precision`.
vector to_deviations_jacobian(vector raw, real sd, vector residual, vector precision) {
  vector[rows(raw)] variance = inv(1 + square(sd) * precision);
  jacobian += sum(log(variance)) / 2;
  return sd * variance .* precision .* residual + sqrt(variance) .* raw;
}
