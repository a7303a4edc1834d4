"""Priors as the data that `stan/functions/priors.stan` reads."""

from collections.abc import Sequence

import numpy as np

from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.stan_export import STAN_DISTRIBUTIONS

FAMILY_CODES = {family: code for code, family in enumerate(STAN_DISTRIBUTIONS, start=1)}


def build_prior_data(priors: Sequence[Distribution]) -> dict[str, object]:
    """`prior_width`, and each prior's `prior_family` and row of `prior_parameters`."""
    rows = [_flatten_parameters(prior) for prior in priors]
    width = max(map(len, rows), default=0)
    return {
        "prior_width": width,
        "prior_family": [FAMILY_CODES[prior.family] for prior in priors],
        "prior_parameters": [row + [0.0] * (width - len(row)) for row in rows],
    }


def _flatten_parameters(prior: Distribution) -> list[float]:
    values = np.ravel(list(prior.stan_parameters.values())).tolist()
    return [len(values) / 3, *values] if isinstance(prior, NormalMixture) else values
