// The log probability that Normal(mu, 1) lies from bounds[1] to bounds[2]; if those are equal,
// its log density there.
real normal_interval_lpdf(data vector bounds, real mu) {
  if (bounds[1] == bounds[2]) return std_normal_lupdf(bounds[1] - mu);
  if (is_inf(bounds[2])) return std_normal_lcdf(mu - bounds[1]);
  if (is_inf(bounds[1])) return std_normal_lcdf(bounds[2] - mu);
  real distance = abs(mu - mean(bounds));  // mirrored into the lower tail, for precision
  real half_width = (bounds[2] - bounds[1]) / 2;
  return log_diff_exp(std_normal_lcdf(half_width - distance),
                      std_normal_lcdf(-half_width - distance));
}
