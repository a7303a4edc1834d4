// The coefficients of a logistic regression, from a nearly standard normal `u`.
//
// sinh of the first `sinh_count` elements covers a posterior that has two scales. If `is_conical`,
// the scale of the other elements grows with the first. `center` and `axes` then undo whitening.
vector coefficients_jacobian(vector u, data vector center, data matrix axes, int sinh_count,
                             int is_conical) {
  int linear_count = rows(u) - sinh_count;
  real cone_scale = is_conical ? sqrt(cosh(u[1])) : 1;
  jacobian += sum(log(cosh(head(u, sinh_count)))) + linear_count * log(cone_scale);
  return center + axes * append_row(sinh(head(u, sinh_count)), cone_scale * tail(u, linear_count));
}
