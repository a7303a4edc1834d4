// The normal likelihood of a meta-analysis. The estimates' covariance matrix V has
// se^2 + tau^2 + tau_within^2 on its diagonal, and tau^2 between two rows of one cluster.

// The sum of x over each cluster. `by_cluster` lists the rows in order of cluster, and `starts`
// gives the index in that list at which each cluster starts, and then one past the end.
vector sum_by_cluster(vector x, data array[] int by_cluster, data array[] int starts) {
  return csr_matrix_times_vector(size(starts) - 1, rows(x), ones_vector(rows(x)), by_cluster,
                                 starts, x);
}

// Z' inverse(V) Z, and the log determinant of inverse(V), where Z = (predictors, 1, estimate) is
// `means` by cluster plus `deviations`. `sds` holds tau and tau_within, or only tau, or nothing.
tuple(matrix, real) compute_cross_products(data matrix means, data matrix deviations,
                                           data vector variance, vector sds,
                                           data array[] int by_cluster, data array[] int starts) {
  int N = rows(variance), C = rows(means), Q = cols(means);
  if (rows(sds) < 2) {  // each row is a cluster
    vector[N] weight = inv(variance + dot_self(sds));
    return (means' * diag_pre_multiply(weight, means), sum(log(weight)));
  }
  vector[N] weight = inv(variance + square(sds[2]));
  vector[C] total = sum_by_cluster(weight, by_cluster, starts);
  vector[C] inflation = 1 + square(sds[1]) * total;
  vector[C] between = total ./ inflation;
  matrix[Q, Q] products = rep_matrix(0, Q, Q);
  products[Q - 1, Q - 1] = sum(between);
  array[Q] vector[C] shifts;  // from `means` to the means under `weight`
  array[Q] vector[C] weighted_means;
  for (j in 1:Q) {
    if (j == Q - 1) continue;  // the ones
    vector[C] sums = csr_matrix_times_vector(C, N, deviations[by_cluster, j], by_cluster, starts,
                                             weight);
    shifts[j] = sums ./ total;
    weighted_means[j] = means[:, j] + shifts[j];
    vector[C] terms = between .* weighted_means[j];
    products[Q - 1, j] = sum(terms);
    products[j, Q - 1] = products[Q - 1, j];
    for (k in 1:j) {
      if (k == Q - 1) continue;
      products[k, j] = dot_product(terms, weighted_means[k]) - dot_product(sums, shifts[k])
                       + dot_product(weight, deviations[:, j] .* deviations[:, k]);
      products[j, k] = products[k, j];
    }
  }
  return (products, sum(log(weight)) - sum(log(inflation)));
}

// From the cross products of (predictors, 1, estimate), with Normal(0, slope_sd) slopes integrated
// out: the weighted average, its standard error, and the log likelihood of the residuals.
tuple(real, real, real) integrate_slopes(tuple(matrix, real) products, real slope_sd) {
  int P = rows(products.1) - 2;
  matrix[2, 2] reduced = products.1[P + 1:, P + 1:];
  real log_determinant = products.2;
  if (P > 0) {
    matrix[P, P] L = cholesky_decompose(add_diag(products.1[:P, :P], inv_square(slope_sd)));
    reduced -= crossprod(mdivide_left_tri_low(L, products.1[:P, P + 1:]));
    log_determinant -= 2 * sum(log(diagonal(L)));
  }
  real average = reduced[1, 2] / reduced[1, 1];
  real sum_of_squares = reduced[2, 2] - average * reduced[1, 2];
  return (average, inv_sqrt(reduced[1, 1]),
          (log_determinant - log(reduced[1, 1]) - sum_of_squares) / 2);
}
