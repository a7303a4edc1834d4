// Two binomial arms, at the baseline risk that maximizes their likelihood given the log risk ratio.
real profile_binomial_lpmf(array[] int events, array[] int sizes, real theta) {
  vector[2] relative = exp([fmin(theta, 0), fmin(-theta, 0)]');
  real b = relative[1] * (sizes[1] + events[2]) + relative[2] * (sizes[2] + events[1]);
  real discriminant = square(b) - 4 * prod(relative) * sum(sizes) * sum(events);
  real risk = fmin(1, 2 * sum(events) / (b + sqrt(fmax(discriminant, 0))));
  return binomial_lupmf(events | sizes, risk * relative);
}
