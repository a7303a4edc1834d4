"""The standalone Stan program of a logistic regression, on the user's rows."""

import math
import re
from collections import defaultdict
from itertools import batched
from textwrap import indent, shorten
from typing import Any

import numpy as np

from zshrink.models.logistic.likelihood import Counts
from zshrink.models.logistic.priors import DEFAULT_PRIOR, Priors
from zshrink.priors.stan_program import StanPrior, build_stan_program

_MAX_PRIOR_LINES = 10
_JEFFREYS = """\
real jeffreys_lpdf(vector beta, matrix X, vector offsets, vector trials) {
  vector[rows(X)] p = inv_logit(offsets + X * beta);
  return log_determinant(X' * diag_pre_multiply(trials .* p .* (1 - p), X)) / 2;
}
"""
_WEIGHTED = """\
real weighted_binomial_logit_lpmf(array[] int y, array[] int n, vector eta, vector weights) {
  real total = 0;
  for (i in 1:size(y)) total += weights[i] * binomial_logit_lpmf(y[i] | n[i], eta[i]);
  return total;
}
"""


def build_logistic_program(
    names: list[str], counts: Counts, weights: np.ndarray, priors: Priors | None
) -> tuple[str, dict[str, Any]]:
    """The program and its data. It has offsets, weights and contrasts only if the model has."""
    data = {"N": len(counts.x), "P": len(names), "X": counts.x}
    data |= {"trials": counts.trials, "events": counts.events}
    declarations = ["int N;", "int P;", "matrix[N, P] X;", "array[N] int trials, events;"]
    functions = ""
    offsets = "zeros_vector(N)"
    log_odds = "X * beta"
    if counts.offsets.any():
        data["offsets"] = counts.offsets
        declarations.append("vector[N] offsets;")
        offsets = "offsets"
        log_odds = "offsets + X * beta"
    trials = "to_vector(trials)"
    likelihood = f"events ~ binomial_logit(trials, {log_odds});"
    if (weights != 1).any():
        data["weights"] = weights
        declarations.append("vector[N] weights;")
        functions += _WEIGHTED
        trials = "weights .* to_vector(trials)"
        likelihood = f"events ~ weighted_binomial_logit(trials, {log_odds}, weights);"
    stan_priors = _group_priors(priors) if priors else []
    statements = _format_statements(stan_priors)
    if priors is None:
        functions += _JEFFREYS
        statements.append(f"beta ~ jeffreys(X, {offsets}, {trials});")
    elif priors.joint.df.size:
        data |= {"R": priors.joint.df.size, "contrasts": priors.joint.matrix, "df": priors.joint.df}
        declarations += ["int R;", "matrix[R, P] contrasts;  // among levels", "vector[R] df;"]
        stan_priors.append(StanPrior(DEFAULT_PRIOR, "beta"))  # for its function
        statements.append("for (r in 1:R) contrasts[r] * beta ~ log_f(df[r], df[r], 0, 1);")
    blocks = {
        "functions": functions.splitlines(),
        "data": declarations,
        "parameters": ["vector[P] beta;"],
        "model": [*statements, likelihood],
    }
    # Only these characters of a user's names reach the comment.
    listed = shorten(re.sub(r"[^\w .,:()\[\]/+-]", "?", ", ".join(names), flags=re.ASCII), 150)
    code = f"// Logistic regression. The columns of X: {listed}\n" + "".join(
        f"{name} {{\n{indent('\n'.join(lines), '  ')}\n}}\n"
        for name, lines in blocks.items()
        if lines
    )
    return build_stan_program(code, data, **{f"p{k}": p for k, p in enumerate(stan_priors)})


def _group_priors(priors: Priors) -> list[StanPrior]:
    """One entry for each distinct prior, on all the coefficients that have it."""
    groups = defaultdict(list)
    for j, prior in priors.independent.items():
        groups[prior].append(j + 1)
    stan_priors = []
    for prior, indexes in groups.items():
        if len(indexes) == 1:
            selection = str(indexes[0])
        elif indexes[-1] - indexes[0] + 1 == len(indexes):
            selection = f"{indexes[0]}:{indexes[-1]}"
        else:
            selection = f"{{{', '.join(map(str, indexes))}}}"
        stan_priors.append(StanPrior(prior, f"beta[{selection}]", vector=len(indexes) > 1))
    return stan_priors


def _format_statements(priors: list[StanPrior]) -> list[str]:
    """A line for each prior, or several priors to a line if there are many."""
    if len(priors) <= _MAX_PRIOR_LINES:
        return [prior.statement for prior in priors]
    statements = [prior.statement.partition("//")[0].strip() for prior in priors]
    per_line = math.ceil(len(priors) / _MAX_PRIOR_LINES)
    return [" ".join(line).strip() for line in batched(statements, per_line, strict=False)]
