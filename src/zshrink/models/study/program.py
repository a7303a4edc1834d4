"""The standalone Stan program of a `fit_study` posterior, in the user's units."""

from textwrap import indent

import numpy as np

from zshrink.engine.programs import read_program
from zshrink.inference.counts import is_poisson_limit
from zshrink.inference.observations import Observations
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.stan_program import StanPrior, build_stan_program

_COUNTS_FUNCTION = """\
  // Fisher's noncentral hypergeometric distribution: two binomials, given their total.
  real conditional_lpmf(array[] int events, array[] int total_events, array[] int treatment_size,
                        array[] int control_size, array[] real beta) {
    real result = 0;
    for (n in 1:size(beta)) {
      int low = max(0, total_events[n] - control_size[n]);
      int high = min(total_events[n], treatment_size[n]);
      vector[high - low + 1] k = linspaced_vector(high - low + 1, low, high);
      result += log_softmax(lchoose(treatment_size[n], k) + k * beta[n]
                            + lchoose(control_size[n], total_events[n] - k))[events[n] - low + 1];
    }
    return result;
  }
"""
_INTERVAL_FUNCTION = """\
  // An estimate from `low` to `high`. Equal bounds give it exactly, and one may be infinite.
  real normal_interval_lpdf(vector low, vector high, vector beta, vector se) {
    real result = 0;
    for (n in 1:rows(beta)) {
      if (low[n] == high[n]) result += normal_lpdf(low[n] | beta[n], se[n]);
      else if (is_inf(high[n])) result += normal_lcdf(beta[n] | low[n], se[n]);
      else if (is_inf(low[n])) result += normal_lcdf(high[n] | beta[n], se[n]);
      else {
        real distance = abs(beta[n] - (low[n] + high[n]) / 2), half = (high[n] - low[n]) / 2;
        result += log_diff_exp(normal_lcdf(half | distance, se[n]),
                               normal_lcdf(-half | distance, se[n]));
      }
    }
    return result;
  }
"""
# The file and the distribution of each measure that has a profile likelihood.
_PROFILES = {
    "RR": ("risk_ratio", "profile_binomial"),
    "RD": ("risk_difference", "profile_difference"),
}
_OWN_MIXTURE = (
    "for (n in 1:N) target += log_sum_exp(log(weights[n] ./ sds[n])\n"
    "                                       - square(({0}[n] - means[n]) ./ sds[n]) / 2);"
)


def build_study_program(
    priors: list[Distribution], observations: Observations, units: np.ndarray
) -> tuple[str, dict[str, object]] | None:
    """Write the model with one likelihood statement, or return None if it has no such form.

    `priors` has an entry for each study, and `units` takes its SNR to its effect.
    """
    likelihood = _build_likelihood(observations, units)
    prior = priors[0]
    is_symmetric = all(p.symmetric for p in set(priors))
    needs_mirror = not (observations.signed.all() or is_symmetric)
    is_mixture = isinstance(prior, NormalMixture)
    has_atom = any(isinstance(p, NormalMixture) and not p.sds.all() for p in set(priors))
    if likelihood is None or has_atom or (needs_mirror and not is_mixture):
        return None
    function, statement, columns = likelihood

    # The parameter is the quantity that has the prior.
    is_snr = np.allclose(np.abs(observations.scale), 1, rtol=1e-12)
    is_mirrored = observations.scale[0] < 0 and not is_symmetric
    variable = "snr" if is_snr and not (units == 1).all() else "beta"
    expression = "beta"
    if variable == "snr":
        se_name = "prior_se" if observations.has_df.any() else "se"
        columns[se_name] = units
        expression = f"{se_name} .* snr"
    if is_mirrored:
        expression = "-" + expression.replace(variable, f"mirrored_{variable}")
        variable = f"mirrored_{variable}"

    declarations = ["int<lower=1> N;"]
    types = {name: _get_stan_type(column) for name, column in columns.items()}
    for stan_type in dict.fromkeys(types.values()):
        names = [name for name in types if types[name] == stan_type]
        declarations.append(f"{stan_type} {', '.join(names)};")
    data: dict[str, object] = {"N": len(observations), **columns}
    prior_statement = "$x_prior"
    stan_priors = {"x": StanPrior(prior, variable, vector=True)}
    if needs_mirror or len(set(priors)) > 1:
        weights, means, sds = _stack_mixtures(priors, observations.signed)
        data |= {"weights": weights, "means": means, "sds": sds}
        declarations.append(f"matrix[N, {weights.shape[1]}] weights, means, sds;  // the priors")
        prior_statement = _OWN_MIXTURE.format(variable)
        stan_priors = {}

    bounds = "$x_bounds" if stan_priors else ""
    if np.isfinite(observations.snr_limit[0]) and np.isinf(prior.support[0]):
        limit = "1 ./ se" if variable.endswith("snr") else "1"
        bounds = f"<lower=-{limit}, upper={limit}>"
    blocks = {
        "data": declarations,
        "parameters": [f"vector{bounds}[N] {variable};"],
        "transformed parameters": [] if variable == "beta" else [f"vector[N] beta = {expression};"],
        "model": [prior_statement, statement],
    }
    template = f"functions {{\n{function}}}\n" if function else ""
    for name, lines in blocks.items():
        if lines:
            template += f"{name} {{\n  " + "\n  ".join(lines) + "\n}\n"
    return build_stan_program(template, data, **stan_priors)


def _get_stan_type(column: np.ndarray) -> str:
    if np.issubdtype(column.dtype, np.floating):
        return "vector[N]"
    return "array[N] int" if column.ndim == 1 else "array[N, 2] int"


def _build_likelihood(
    observations: Observations, units: np.ndarray
) -> tuple[str, str, dict[str, np.ndarray]] | None:
    """Return the function, the statement and the data, if one likelihood serves every study."""
    if observations.cells is not None and observations.has_counts.any():
        measure_index = observations.measure_index
        if not observations.has_counts.all() or (
            measure_index is not None and np.ptp(measure_index)
        ):
            return None
        if observations.count_measure.name in _PROFILES:
            file, name = _PROFILES[observations.count_measure.name]
            events, sizes = observations.arms.swapaxes(0, 1)
            statement = f"for (n in 1:N) events[n] ~ {name}(sizes[n], beta[n]);"
            function = indent(read_program(f"functions/{file}"), "  ")
            return function, statement, {"events": events, "sizes": sizes}
        a, b, c, d = observations.cells.T
        columns = {"events": a.astype(int), "total_events": (a + c).astype(int)}
        if is_poisson_limit(observations.cells).all():
            statement = "events ~ binomial_logit(total_events, beta + log_exposure_ratio);"
            return "", statement, columns | {"log_exposure_ratio": np.log(b / d)}
        columns |= {"treatment_size": (a + b).astype(int), "control_size": (c + d).astype(int)}
        # Given a vector, stanc's --O1 inlines the function into C++ that doesn't compile.
        arguments = "total_events, treatment_size, control_size, to_array_1d(beta)"
        statement = f"events ~ conditional({arguments});"
        return _COUNTS_FUNCTION, statement, columns
    low = observations.low * units
    se = units * observations.t_scale
    if observations.df is not None and observations.has_df.any():
        if observations.bounded.any():
            return None
        df = np.nan_to_num(observations.df, nan=1e9)  # indistinguishable from the normal
        return "", "estimate ~ student_t(df, beta, se);", {"estimate": low, "se": se, "df": df}
    if not observations.bounded.any():
        return "", "estimate ~ normal(beta, se);", {"estimate": low, "se": se}
    high = np.where(observations.bounded, observations.high * units, low)
    statement = "low ~ normal_interval(high, beta, se);"
    return _INTERVAL_FUNCTION, statement, {"low": low, "high": high, "se": se}


def _stack_mixtures(priors: list[Distribution], signed: np.ndarray) -> np.ndarray:
    """Return each study's weights, means and SDs, with their mirror images if it has no sign."""
    mixtures = []
    for prior, is_signed in zip(priors, signed, strict=True):
        assert isinstance(prior, NormalMixture)
        components = np.array([prior.weights, prior.means, prior.sds])
        if not (is_signed or prior.symmetric):
            components = np.hstack([components * [[0.5], [sign], [1]] for sign in (1, -1)])
        mixtures.append(components)
    stacked = np.zeros((3, len(priors), max(mixture.shape[1] for mixture in mixtures)))
    stacked[2] = 1  # the padding has zero weight
    for row, mixture in enumerate(mixtures):
        stacked[:, row, : mixture.shape[1]] = mixture
    return stacked
