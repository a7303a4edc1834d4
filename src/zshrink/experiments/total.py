"""`estimate_total_effect`: the posterior of the summed effect of selected experiments."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from zshrink.errors import InputError, warn
from zshrink.experiments.selection import select_rows
from zshrink.fits.loading import PriorLike
from zshrink.inference.power import CUTOFF
from zshrink.inference.replication_model import FittedReplication, Replication
from zshrink.shrinkage.arguments import StudySource
from zshrink.shrinkage.inputs import PosteriorInputs, build_posterior_inputs
from zshrink.shrinkage.shrink import ShrinkOptions, build_row_posterior, compute_shrinkage_columns
from zshrink.shrinkage.study_prior import Direction, StudyPriors, choose_priors
from zshrink.studies.observed import build_studies
from zshrink.studies.table import Studies
from zshrink.utils.formatting import format_count
from zshrink.utils.validation import check_choice, check_finite

type Quantity = Literal["effect", "lift"]

# The posteriors of this many studies, those of largest variance, are convolved exactly. No other
# has over a tenth of the total variance, and their sum is treated as normal.
_EXACT_COUNT = 10
# In SDs of the total; 0 is a cell's center
_GRID_EDGES = (np.arange(1, 2**13) - 2**12 - 0.5) / 2**7
_Z_STEP = 0.1  # the resolution of z in the uncertainty that is due to the prior


@runtime_checkable
class HasPriorDraws(Protocol):
    """A fit with posterior draws of each study's prior."""

    def prior_draws_for(
        self, studies: Studies, group: object = None
    ) -> Iterable[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """For each set of rows with one prior: draws of its weights, means and SDs; the rows."""


class _Terms(NamedTuple):
    """The posterior mean and SD of each row's term, and its slope in the row's effect."""

    inputs: PosteriorInputs
    means: np.ndarray
    sds: np.ndarray
    slopes: np.ndarray


def estimate_total_effect(
    source: StudySource,
    *,
    snr_prior: PriorLike | None = None,
    effect_prior: PriorLike | None = None,
    rows: ArrayLike | None = None,
    quantity: Quantity = "effect",
    persistence: float | Replication = 1.0,
    level: float = 0.95,
    direction: Direction = "positive",
    group: object = None,
) -> pd.Series:
    """Estimate the sum of the true effects of some experiments, such as those that shipped.

    The posterior is valid however the experiments were chosen from their results, provided that
    the prior describes all of them, winners and losers. Given a corpus fit, the interval includes
    the uncertainty of the prior, which the experiments share and which doesn't average out.

    Parameters
    ----------
    source : DataFrame, path or Studies
        The experiments' results, in one measure. Ratios are summed as logs.
    snr_prior, effect_prior, direction, group
        The prior, as for `shrink`.
    rows : array_like of bool or str, optional
        A mask of the rows to sum, or the name of a column that holds one; by default all rows.
    quantity : {"effect", "lift"}
        What to sum. Lifts need the arms' counts or means.
    persistence : float or Replication
        For effects that fade: the proportion of each effect that lasts. A `Replication` makes it
        Normal(slope, heterogeneity), independently for each experiment; one from
        `fit_replication` also contributes the uncertainty of its slope.
    level : float
        The probability of the equal-tailed credible interval.

    Returns
    -------
    Series
        The posterior `mean`, `sd`, `lower` and `upper` of the sum.

    Raises
    ------
    InputError
        If `rows` isn't a mask, the rows mix measures, or a row lacks a signed estimate or `se`.

    Examples
    --------
    >>> tests = pd.DataFrame({"estimate": [2.0, 3.0, -1.0], "se": 1.0})
    >>> shipped = tests["estimate"] > 0
    >>> zs.estimate_total_effect(tests, snr_prior="normal(0, 1)", rows=shipped).round(2).to_dict()
    {'mean': 2.5, 'sd': 1.0, 'lower': 0.54, 'upper': 4.46}
    """
    check_choice("quantity", quantity, Quantity)
    studies = build_studies(source)
    selected = select_rows(studies, rows)
    if selected.any():  # the other rows need no prior or posterior
        studies, selected = studies.subset(selected), selected[selected]
    priors = choose_priors(studies, snr_prior, effect_prior, direction, group)
    program = Program.from_studies(studies, priors, level, group)
    return program.compute_total(selected, quantity, persistence)


@dataclass(frozen=True)
class Program:
    """Experiments with their priors, and the `columns` that `shrink` computes for them."""

    studies: Studies
    priors: StudyPriors
    inputs: PosteriorInputs
    columns: pd.DataFrame
    level: float
    group: object

    @classmethod
    def from_studies(
        cls, studies: Studies, priors: StudyPriors, level: float, group: object = None
    ) -> Program:
        inputs = build_posterior_inputs(studies, priors)
        columns = compute_shrinkage_columns(studies, priors, ShrinkOptions(level), inputs)
        return cls(studies, priors, inputs, columns, level, group)

    def compute_total(
        self, selected: np.ndarray, quantity: Quantity, persistence: float | Replication
    ) -> pd.Series:
        """What `estimate_total_effect` returns for the rows of the mask `selected`."""
        fading = _as_fading(persistence)
        name = f"total {quantity}"
        if not selected.any():
            return pd.Series(0.0, ["mean", "sd", "lower", "upper"], name=name)
        studies = self.studies
        studies.require_one_measure("a total")
        is_complete = studies.signed & studies.table["se"].notna().to_numpy()
        if not is_complete[selected & studies.usable].all():
            raise InputError("A total needs a signed estimate and its se in every selected row.")
        terms = self._build_terms(selected, quantity)
        prior_errors = _sample_prior_errors(studies, self.priors, self.group, terms.slopes)
        return _summarize_total(terms, prior_errors, fading, self.level).rename(name)

    def _build_terms(self, selected: np.ndarray, quantity: Quantity) -> _Terms:
        table = self.columns
        if quantity == "effect":
            terms = pd.DataFrame({"mean": table["post_mean"], "slope": 1.0})
        elif "lift_mean" in table:
            lift_width = table["lift_upper"] - table["lift_lower"]
            slopes = lift_width / (table["post_upper"] - table["post_lower"])
            terms = pd.DataFrame({"mean": table["lift_mean"], "slope": slopes.fillna(0)})
        else:
            raise InputError(
                'quantity="lift" needs the arms\' counts or means, which the rows lack.'
            )
        terms["sd"] = terms["slope"] * table["post_sd"].to_numpy()
        is_missing = terms["mean"].isna().to_numpy()
        if count := (selected & is_missing).sum():
            warn(f"The total omits {format_count(count, 'row')} with no usable {quantity}.")
        means, slopes, sds = np.where(selected & ~is_missing, terms.to_numpy().T, 0)
        if not np.isfinite([means, sds]).all():
            raise InputError(
                f"The {quantity} of a selected row has no finite posterior mean and SD, as when a "
                "cell is empty and the prior is Cauchy. Give a fitted or published prior."
            )
        return _Terms(self.inputs, means, sds, slopes)


def _as_fading(persistence: float | Replication) -> Replication:
    if isinstance(persistence, Replication):
        return persistence
    if not 0 <= check_finite("persistence", persistence) <= 1:
        raise InputError(f"persistence must be from 0 to 1, such as 0.7, not {persistence}.")
    return Replication(persistence)


def _sample_prior_errors(
    studies: Studies, priors: StudyPriors, group: object, slopes: np.ndarray
) -> np.ndarray:
    """For each draw of the prior, the deviation of the total's posterior mean from its average."""
    totals = np.zeros(1)
    if not isinstance(priors.source, HasPriorDraws):
        return totals
    z = np.round(priors.sign * studies.table["z"].to_numpy() / _Z_STEP) * _Z_STEP
    factors = priors.sign * slopes * studies.table["se"].to_numpy()
    for weights, means, sds, rows in priors.source.prior_draws_for(studies, group):
        used = rows[(slopes[rows] != 0) & np.isfinite(z[rows])]
        if not used.size:
            continue
        values, value_index = np.unique(z[used], return_inverse=True)
        variances = 1 + np.atleast_2d(sds) ** 2
        residuals = values[:, None, None] - np.atleast_2d(means)  # (value, draw or 1, component)
        log_densities = -0.5 * (residuals**2 / variances + np.log(variances))
        densities = np.exp(log_densities - log_densities.max(axis=-1, keepdims=True))
        shrinkages = np.vecdot(densities * residuals / variances, weights)
        shrinkages /= np.maximum(np.vecdot(densities, weights), np.finfo(float).tiny)
        totals = totals - np.bincount(value_index, factors[used]) @ shrinkages
    return totals - totals.mean()


def _summarize_total(
    terms: _Terms, prior_errors: np.ndarray, fading: Replication, level: float
) -> pd.Series:
    """Convolve the largest terms and `prior_errors` with a normal for the remaining variance."""
    mean = terms.means.sum()
    variance = terms.sds @ terms.sds + prior_errors.var()
    fading_variance = fading.heterogeneity**2 * np.sum(terms.means**2 + terms.sds**2)
    if isinstance(fading, FittedReplication):
        slope_sd = np.ptp(fading.slope_interval) / (2 * CUTOFF)
        fading_variance += slope_sd**2 * (variance + mean**2)
    sd = np.sqrt(fading.slope**2 * variance + fading_variance)
    limits = np.zeros(2)
    if sd > 0:
        edges = sd * _GRID_EDGES
        cdfs = [np.searchsorted(np.sort(fading.slope * prior_errors), edges) / prior_errors.size]
        order = np.argsort(-terms.sds)[: np.count_nonzero(fading.slope * terms.sds)]
        for row in order[:_EXACT_COUNT]:
            posterior = build_row_posterior(terms.inputs, row)
            cdfs.append(posterior.cdf(posterior.mean() + edges / fading.slope / terms.slopes[row]))
        remainder = np.sum((fading.slope * terms.sds[order[_EXACT_COUNT:]]) ** 2) + fading_variance
        cdfs.append(ndtr(edges / max(np.sqrt(remainder), 1e-9 * sd)))
        limits = np.interp([(1 - level) / 2, (1 + level) / 2], _convolve_cdfs(cdfs), edges)
    center = fading.slope * mean
    lower, upper = center + limits
    return pd.Series({"mean": center, "sd": sd, "lower": lower, "upper": upper})


def _convolve_cdfs(cdfs: list[np.ndarray]) -> np.ndarray:
    """The cdf of the sum of independent terms, from each term's cdf at `_GRID_EDGES`."""
    masses = np.fft.ifftshift(np.diff(cdfs, prepend=0, append=1), axes=1)
    total = np.fft.irfft(np.fft.rfft(masses).prod(axis=0), masses.shape[1])
    return np.cumsum(np.fft.fftshift(total).clip(0))[:-1]
