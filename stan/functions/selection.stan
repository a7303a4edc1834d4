/**
 * Skew-logistic prior on the log selection ratio. Non-significant results may be suppressed many
 * times over, but are hardly ever favored.
 */
real log_selection_ratio_lpdf(real log_ratio) {
  return logistic_lpdf(log_ratio | 0.15, 1) + log_inv_logit(12 * (0.15 - log_ratio));
}
