int<lower=1> N;
vector[N] estimate;
vector<lower=0>[N] se;
int<lower=0> P;
matrix[N, P] predictors;  // centered and uncorrelated, with unit variance
int<lower=1> C;
array[N] int<lower=1, upper=C> cluster;
array[N] int<lower=1, upper=N> by_cluster;
array[C + 1] int cluster_starts;
int<lower=0, upper=2> S;  // the number of SDs: none, tau, or tau and tau_within

int prior_width;  // the priors on mu and on each SD
array[2] int prior_family;
array[2] vector[prior_width] prior_parameters;
vector[2] mu_support;
vector[2] sd_support;
real<lower=0> slope_sd;

real center;  // this and the rest only tune the changes of variable
int<lower=0> J;
vector[J] sd_knots;
vector[S] sd_intercept;
vector<lower=0>[S] sd_slope;
array[S] vector[J] sd_slope_changes;
int<lower=1> K;
vector[K] component_means;
vector<lower=0>[K] component_precisions;
vector[K] component_log_heights;
