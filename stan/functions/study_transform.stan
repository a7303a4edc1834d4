// The change of variables of study.stan. It affects the sampler's efficiency, never its target.

// Maps t to x, and returns x with its log Jacobian. On the real line, x is exponential in t up to
// |t| = slope_change, which widens a narrow feature at `origin`, and linear beyond, which suits
// the normal tails of the likelihood. Above a lower bound at `origin`, x is linear from t = 0 to
// slope_change, and approaches the bounds exponentially.
tuple(real, real) apply_softplus_map(real t, data real origin, data real softplus_scale,
                                     data real slope_change, int is_bounded) {
  real x = t;
  real log_jacobian = 0;
  if (is_bounded) {
    x = log1p_exp(t) - log1p_exp(t - slope_change);
    log_jacobian = log_inv_logit(t) + log_inv_logit(slope_change - t) + log1m_exp(-slope_change);
  } else if (slope_change > 0) {
    x = log1p_exp(t - slope_change) - log1p_exp(-t - slope_change);
    log_jacobian = log(inv_logit(t - slope_change) + inv_logit(-t - slope_change));
  }
  return (origin + softplus_scale * x, log(softplus_scale) + log_jacobian);
}

// Maps a study's standardized parameter u to x in one component, and returns x with its log
// Jacobian. `tuning` holds the center and scale of t, the three settings of the softplus map, and
// the location and slope of a logistic weight. A bimodal component is listed twice, with opposite
// slopes, so that its two weights sum to 1.
tuple(real, real) transform_parameter(real u, data vector tuning, int is_bounded) {
  real t = tuning[1] + tuning[2] * u;
  tuple(real, real) mapped = apply_softplus_map(t, tuning[3], tuning[4], tuning[5], is_bounded);
  real log_jacobian = log(tuning[2]) + mapped.2;
  if (tuning[7] != 0) log_jacobian += log_inv_logit(tuning[7] * (t - tuning[6]));
  return (mapped.1, log_jacobian);
}
