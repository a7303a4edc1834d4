// The change of variables, from a Laplace approximation. It affects only the sampler's speed.
vector[K] y_center;
matrix[K, K] y_factor;
vector<lower=0>[K] softplus_scale;
vector[K] level_weight;
real<lower=0> level_sd;
vector[Q] selection_center;
matrix[Q, K + Q] selection_factor;
matrix[Q, B] selection_shear;            // moves selection to offset a change in bin probabilities
