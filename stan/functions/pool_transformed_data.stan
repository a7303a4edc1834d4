vector[N] variance = square(se);
matrix[N, P + 2] Z = append_col(predictors, append_col(ones_vector(N), estimate - center));
// Z is cluster_means[cluster] + deviations. Splitting it here avoids cancellation.
matrix[C, P + 2] cluster_means;
for (j in 1:P + 2) {
  cluster_means[:, j] = sum_by_cluster(Z[:, j] ./ variance, by_cluster, cluster_starts)
                        ./ sum_by_cluster(inv(variance), by_cluster, cluster_starts);
}
matrix[N, P + 2] deviations = Z - cluster_means[cluster];
