"""A meta-analysis as a short standalone Stan program on the user's rows."""

from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

import numpy as np

from zshrink.engine.programs import read_program
from zshrink.models.meta_analysis import bias
from zshrink.models.meta_analysis.counts import CountLikelihood
from zshrink.models.meta_analysis.model import Bias, MetaModel
from zshrink.priors.stan_program import StanPrior, build_stan_program

_CONDITIONAL_FUNCTION = """\
// The treatment arm's events, given the margins of the table and its log odds ratio.
real conditional_lpmf(array[] int events, array[] int sizes, real theta) {
  int low = max(0, sum(events) - sizes[2]), K = min(sum(events), sizes[1]) - low + 1;
  vector[K] u = linspaced_vector(K, low, low + K - 1);
  vector[K] log_weight = lchoose(sizes[1], u) + lchoose(sizes[2], sum(events) - u) + theta * u;
  return log_softmax(log_weight)[events[1] - low + 1];
}"""
_BIAS_FUNCTION = f"""\
// z ~ Normal(m, s) at first. Below c it may be p-hacked, or else has the publication weight omega.
real published_lpdf(real z, real m, real s, real omega, real hacking) {{
  real c = {bias.CRITICAL_Z}, u = (c - m) / s, scale = {bias.HACKING_SCALE:g}, r = s / scale;
  real log_hacked = r * (r / 2 - u) + std_normal_lcdf(u - r);  // if hacking is 1
  real lp = normal_lpdf(z | m, s);
  if (z <= c) lp += log(omega) + log1m(hacking * exp((z - c) / scale));
  else if (hacking > 0) lp = log_sum_exp(
    lp, log(hacking) + log_hacked + normal_lpdf(z | m, 1) - std_normal_lcdf(m - c));
  return lp - log(omega + (1 - omega) * (Phi(-u) + hacking * exp(log_hacked)));
}}"""
_BIAS_LIKELIHOOD = """\
gamma ~ cauchy(0, 1);
vector[K] submodels = log(probability);
for (k in 1:K) for (n in 1:N) submodels[k] += published_lpdf(
  direction * estimate[n] / se[n] | (direction * mu + is_free[k, 1] * gamma * predictor[n]) / se[n],
  {scale} / se[n], is_free[k, 2] ? omega : 1, is_free[k, 3] * hacking);
target += log_sum_exp(submodels);"""


@dataclass
class _Program:
    """The statements of each block, and the data."""

    functions: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    parameters: list[str] = field(default_factory=list)
    model: list[str] = field(default_factory=list)
    generated_quantities: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)

    def add_data(self, declaration: str, **values: Any) -> None:
        self.data.append(declaration)
        self.values |= values

    def to_template(self) -> str:
        blocks = ("functions", "data", "parameters", "model", "generated_quantities")
        return "".join(
            f"{name.replace('_', ' ')} {{\n{indent('\n'.join(lines), '  ')}\n}}\n"
            for name in blocks
            if (lines := getattr(self, name))
        )


def build_program(model: MetaModel) -> tuple[str, dict[str, Any]]:
    program = _Program(parameters=["real$mu_bounds mu;"], model=["$mu_prior"])
    program.add_data("int N;", N=model.se.size)
    priors = {"mu": StanPrior(model.mu_prior, "mu")}
    for name in model.sd_names:
        assert model.tau_prior is not None
        priors[name] = StanPrior(model.tau_prior, name, lower=0)
        program.parameters.append(f"real${{{name}_bounds}} {name};")
        program.model.append(f"${name}_prior")
    mean = "mu"
    if model.moderators is not None:
        program.add_data(
            "int P; matrix[N, P] predictors;  // the moderators, centered and orthonormalized",
            P=model.predictors.shape[1],
            predictors=model.predictors,
        )
        program.parameters.append("vector[P] slopes;")
        program.model.append(f"slopes ~ normal(0, {model.slope_sd:g});")
        mean += " + predictors * slopes"
    if model.cluster is not None:
        program.add_data(
            "int C; array[N] int cluster;", C=model.cluster_count, cluster=model.cluster + 1
        )
        program.parameters.append("vector[C] z_cluster;")
        program.model.append("z_cluster ~ std_normal();")
        mean += " + tau * z_cluster[cluster]"
    row_sd = model.sd_names[-1] if model.sd_names else None
    if model.counts is None:
        _add_normal_likelihood(program, model, mean, row_sd)
    else:
        _add_count_likelihood(program, model.counts, mean, row_sd)
    return build_stan_program(program.to_template(), program.values, **priors)


def _add_normal_likelihood(program: _Program, model: MetaModel, mean: str, sd: str | None) -> None:
    program.add_data("vector[N] estimate;", estimate=model.estimate)
    program.add_data("vector<lower=0>[N] se;", se=model.se)
    if model.bias is not None:
        _add_bias_likelihood(program, model.bias, sd)
        return
    scale = f"hypot(se, {sd})" if sd else "se"
    comment = "  // each row's effect is integrated out" if sd else ""
    program.model.append(f"estimate ~ normal({mean}, {scale});{comment}")
    if sd:
        total_sd = "tau" if model.cluster is None else "hypot(tau, tau_within)"
        program.generated_quantities.append(f"real theta_new = normal_rng(mu, {total_sd});")


def _add_bias_likelihood(program: _Program, settings: Bias, sd: str | None) -> None:
    program.functions.append(_BIAS_FUNCTION)
    program.add_data(
        "int direction; vector[N] predictor;  // the favored sign, and about se",
        direction=settings.direction,
        predictor=settings.predictor,
    )
    program.add_data(
        "int K; vector[K] probability; array[K, 3] int is_free;  // gamma, omega, hacking",
        K=len(settings.submodels),
        probability=list(settings.submodels.values()),
        is_free=[[int(name in key.split()) for name in bias.PRIORS] for key in settings.submodels],
    )
    program.parameters += [
        f"real{StanPrior(prior, name).bounds} {name};" for name, prior in bias.PRIORS.items()
    ]
    program.model.append(_BIAS_LIKELIHOOD.format(scale=f"hypot(se[n], {sd or 0})"))


def _add_count_likelihood(
    program: _Program, likelihood: CountLikelihood, mean: str, sd: str | None
) -> None:
    counts = np.nan_to_num(likelihood.counts, nan=0)
    events = counts[:, ::2].astype(int)
    if likelihood.measure == "IRR":
        declaration = "array[N, 2] int events; array[N, 2] real time;  // treatment, control"
        program.add_data(declaration, events=events, time=counts[:, 1::2])
        log_odds = "theta[n] + log(time[n, 1] / time[n, 2])"
        statement = f"events[n, 1] ~ binomial_logit(sum(events[n]), {log_odds});"
    else:
        declaration = "array[N, 2] int events, sizes;  // treatment, control"
        program.add_data(declaration, events=events, sizes=counts[:, 1::2].astype(int))
        if likelihood.measure == "OR":
            program.functions.append(_CONDITIONAL_FUNCTION)
            statement = "events[n] ~ conditional(sizes[n], theta[n]);"
        else:
            program.functions.append(read_program("functions/risk_ratio").strip())
            statement = "events[n] ~ profile_binomial(sizes[n], theta[n]);"
    if sd:
        program.parameters.append("vector[N] z;")
        program.model.append("z ~ std_normal();")
        mean += f" + {sd} * z"
    program.model.append(f"vector[N] theta = {'rep_vector(mu, N)' if mean == 'mu' else mean};")
    program.model.append(f"for (n in 1:N) if (sum(events[n]) > 0) {statement}")
    if not likelihood.has_counts.all():
        rows = np.flatnonzero(~likelihood.has_counts)
        program.add_data(
            "int M; array[M] int rows_without_counts; vector[M] estimate, se;",
            M=rows.size,
            rows_without_counts=rows + 1,
            estimate=likelihood.estimate[rows],
            se=likelihood.se[rows],
        )
        program.model.append("estimate ~ normal(theta[rows_without_counts], se);")
