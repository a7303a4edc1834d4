"""Validating a sample and the priors of its model."""

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from numbers import Real
from os import PathLike
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike, as_prior
from zshrink.fits.location_prior import check_mean_prior
from zshrink.models.sample.details import SampleDetails
from zshrink.models.sample.likelihood import SampleModel
from zshrink.models.sample.noise import Likelihood
from zshrink.priors.base import Distribution
from zshrink.priors.families import POSITIVE_FAMILIES, LogNormal, LogStudentT
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import get_prior_label
from zshrink.tables.files import read_numbers
from zshrink.utils.formatting import format_count
from zshrink.utils.validation import check_choice, check_finite, check_positive

type SampleValues = ArrayLike | pd.DataFrame | Iterable[float | None]

MAX_VALUES = 10_000_000
# Stan squares and cubes the values and their reciprocals, and the results must not overflow.
MAX_MAGNITUDE = 1e50
# A density that decays more slowly than this power has mass beyond the range of floats.
MIN_TAIL_ORDER = 0.1
# At this slope of the log likelihood in log sigma, sigma equals its upper bound to 12 digits.
_MAX_SLOPE = 1e12

# Each likelihood's further keywords, and their defaults. The contaminated model's are those of
# Kennedy et al. (2017).
SHAPE_DEFAULTS: dict[str, dict[str, object]] = {
    "normal": {},
    "contaminated": {
        "outlier_share": (1, 9),
        "outlier_scale": "exponential(0.1)",
        "outlier_scale_min": 0.01,
    },
    "student-t": {"df": "exponential(0.05)"},
    "laplace": {},
}


def check_sample_values(values: SampleValues) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in a list, an array or a one-column table, and the indices of those present."""
    if isinstance(values, str | Mapping | PathLike):
        raise InputError(
            f"values must be numbers, such as [1.2, 0.7, 3.1] or a table's column, not "
            f"{str(values)[:60]!r}."
        )
    table = values if isinstance(values, pd.DataFrame) else _to_table(values)
    if table.shape[1] != 1:
        raise InputError(f"values must be one column, not {', '.join(map(str, table.columns))}.")
    if len(table) > MAX_VALUES:
        raise InputError(f"A sample can have {MAX_VALUES:,} values, not {len(table):,}.")
    if table.empty:
        raise InputError("The sample has no numbers.")
    numbers = read_numbers(table.infer_objects(), table.columns[0])
    present = np.flatnonzero(~np.isnan(numbers))
    if not present.size:
        raise InputError("The sample has no numbers: all are missing.")
    if (too_large := np.flatnonzero(np.abs(numbers) > MAX_MAGNITUDE)).size:
        raise InputError(
            f"Value {too_large[0] + 1} is {numbers[too_large[0]]:g}. Values must be finite, and at "
            f"most {MAX_MAGNITUDE:g} in magnitude: correct it, or change the units."
        )
    if 0 < np.ptp(numbers[present]) < 1 / MAX_MAGNITUDE:
        raise InputError(f"The values differ by under {1 / MAX_MAGNITUDE:g}. Change their units.")
    return numbers, present


def _to_table(values: object) -> pd.DataFrame:
    if isinstance(values, Iterator | ValuesView):
        values = list(values)
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    array = values if isinstance(values, pd.Series | np.ndarray) else np.array(values, dtype=object)
    if array.ndim > 1 and array.size != max(array.shape):
        raise InputError(f"values must be one sample, not an array of shape {array.shape}.")
    return pd.DataFrame({"values": array if array.ndim == 1 else np.ravel(array)})


def build_sample_model(
    mu: PriorLike | None,
    sigma: PriorLike | None = None,
    precision: PriorLike | None = None,
    likelihood: str = "normal",
    **shape: object,
) -> SampleModel:
    """The model with these priors. `shape` holds the likelihoods' further keywords, or None."""
    check_choice("likelihood", likelihood, Likelihood)
    scale_name, scale = ("sigma", sigma) if precision is None else ("precision", precision)
    if mu is None or scale is None:
        raise InputError(
            f"A sample needs a prior on {'mu' if mu is None else 'sigma or the precision'}, and "
            "none suits all units. For values that should lie within about 20 of 0, try mu "
            '"normal(0, 10)" and sigma "half-normal(10)". The classic vague pair is mu '
            '"normal(0, 100)" and precision "gamma(0.0001, 0.0001)".'
        )
    if sigma is not None and precision is not None:
        raise InputError("Give a prior on sigma or on the precision, 1 / sigma², but not on both.")
    priors = {"mu": _check_mu_prior(mu), scale_name: _check_positive_prior(scale_name, scale)}
    settings: dict[str, Any] = {name: _check_magnitude(name, x) for name, x in priors.items()}
    given = {key: value for key, value in shape.items() if value is not None}
    for key in given.keys() - SHAPE_DEFAULTS[likelihood].keys():
        accepting = [name for name, keys in SHAPE_DEFAULTS.items() if key in keys]
        remedy = f'needs likelihood="{accepting[0]}"' if accepting else "is not an option"
        raise InputError(f"{key} {remedy}.")
    for key, value in (SHAPE_DEFAULTS[likelihood] | given).items():
        settings[key] = _check_shape_keyword(key, value)
    return SampleModel(SampleDetails(likelihood, **settings))


def check_posterior(model: SampleModel, values: np.ndarray) -> None:
    """Refuse a posterior that is improper, or so nearly improper that it can't be computed."""
    lower_order, upper_order = model.compute_tail_orders(values)
    has_power_tails = not isinstance(model.coordinates[1].prior, LogNormal | LogStudentT)
    is_improper = has_power_tails and min(lower_order, upper_order) <= 0
    problem = "improper" if is_improper else "too diffuse to compute"
    if lower_order < MIN_TAIL_ORDER:
        ties = int(np.unique(values, return_counts=True)[1].max())
        cause = f"{ties:,} of the {values.size:,} values are equal" if ties > 1 else "little data"
        remedy = "precision gamma(2, 1) for a sigma near 1"
        if model.likelihood == "student-t" and ties < values.size:
            remedy += ", or fix a larger df"
        raise InputError(
            f"The posterior is {problem}: {cause}, and the prior lets sigma shrink to 0. Use a "
            f"prior that rules that out, such as {remedy}."
        )
    _, bound = model.priors["sigma"].support
    residuals = values - np.clip(values.mean(), *model.priors["mu"].support)
    power = {"normal": 2, "laplace": 1}.get(model.likelihood)
    if power and np.linalg.norm(residuals, power) > _MAX_SLOPE ** (1 / power) * bound:
        raise InputError(
            f"The prior limits sigma to {bound:g}, but the values lie up to "
            f"{np.abs(residuals).max():.3g} from mu. Give the priors in the units of the values."
        )
    if upper_order < MIN_TAIL_ORDER:
        raise InputError(
            f"The posterior is {problem}: with only {format_count(values.size, 'value')}, these "
            "priors leave sigma without an upper limit. Use proper and more informative priors, "
            'such as sigma "half-normal(10)".'
        )


def _check_positive_prior(name: str, value: PriorLike) -> Distribution:
    """A prior for a positive parameter. A flat one is flat above zero."""
    prior = as_prior(value)
    if prior.proper and prior.support[0] < 0:
        families = ", ".join(kind.family for kind in POSITIVE_FAMILIES)
        raise InputError(
            f"{name} is positive, so its prior must be too, as half-normal(2) is and "
            f"{get_prior_label(prior)} is not. Use {families}, or a uniform from 0 or above."
        )
    return prior


def _check_magnitude(name: str, prior: Distribution) -> str:
    """The prior's text, unless its location or scale is beyond the limits on the values."""
    limit = MAX_MAGNITUDE**2 if name == "precision" else MAX_MAGNITUDE
    parameters = prior.parameters
    if isinstance(prior, LogNormal | LogStudentT):
        parameters["scale"] = prior.median()
    for key, value in parameters.items():
        magnitude = np.abs(value).max()
        if magnitude > limit or (key in ("sd", "sds", "scale", "rate") and magnitude < 1 / limit):
            raise InputError(
                f"The prior on {name} has a parameter beyond {1 / limit:g} to {limit:g}. "
                "Change the units, or for no preference at all, use flat."
            )
    return str(prior)


def _check_mu_prior(value: PriorLike) -> Distribution:
    prior = check_mean_prior(value)
    if isinstance(prior, NormalMixture) and not prior.sds[prior.weights > 0].all():
        raise InputError("The prior on mu has a point mass. Give each component an SD above 0.")
    return _check_tail("mu", prior, prior.origin_index, "close to 0")


def _check_shape_keyword(key: str, value: object) -> list[float] | float | str:
    if key == "outlier_share":
        if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
            raise InputError(f"{key} is a beta prior's pair (a, b), such as (1, 9), not {value!r}.")
        shapes = [check_finite(key, shape) for shape in value]
        if min(shapes) < MIN_TAIL_ORDER:
            raise InputError(f"Both parts of {key} must be at least {MIN_TAIL_ORDER}: {value!r}.")
        return shapes
    if key == "outlier_scale_min" or (key == "df" and isinstance(value, Real)):
        return check_positive(key, value)
    prior = _check_positive_prior(key, cast(PriorLike, value))
    if not prior.proper:
        raise InputError(f"{key} needs a proper prior, such as exponential(0.1), not flat.")
    _check_tail(key, prior, prior.origin_index, "close to 0")
    return str(_check_tail(key, prior, prior.tail_index, "far from 0"))


def _check_tail(name: str, prior: Distribution, index: float, where: str) -> Distribution:
    if index < MIN_TAIL_ORDER:
        raise InputError(
            f"{prior} puts too much mass too {where} for a prior on {name}. Use a family with a "
            f"lighter tail, or a shape of {MIN_TAIL_ORDER} or more."
        )
    return prior
