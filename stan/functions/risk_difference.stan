// Two binomial arms, at the baseline risk that maximizes their likelihood given the risk
// difference. The lower risk is the middle root of x^3 + b x^2 + c x + d.
real profile_difference_lpmf(array[] int events, array[] int sizes, real difference) {
  real gap = abs(difference);
  if (gap >= 1) return negative_infinity();
  int low = difference < 0 ? 1 : 2;
  real b = ((sum(sizes) + 1.0 * sizes[low]) * gap - sum(sizes) - sum(events)) / sum(sizes);
  real c = ((sizes[low] * gap - sum(sizes) - 2 * events[low]) * gap + sum(events)) / sum(sizes);
  real d = events[low] * gap * (1 - gap) / sum(sizes);
  int side = b > 0 ? -1 : 1;
  real radius = side * sqrt(b^2 / 9 - c / 3);
  real cosine = fmin(1, fmax(-1, (b * c / 6 - b^3 / 27 - d / 2) / radius^3));
  real outer = 2 * radius * cos(acos(cosine) / 3) - b / 3;
  real half_sum = (c + d / outer) / outer / 2;
  real risk = fmin(1 - gap, fmax(0, half_sum + side * sqrt(fmax(0, half_sum^2 + d / outer))));
  return binomial_lupmf(events | sizes, risk + gap * [low == 2, low == 1]');
}
