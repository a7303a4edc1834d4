"""`plan_experiment`: assurance and expected gain by sample size, under a prior on the effect."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from zshrink.errors import InputError, warn
from zshrink.experiments.outcome import resolve_design
from zshrink.experiments.selection import Better
from zshrink.fits.loading import PriorLike
from zshrink.inference.observations import Observations
from zshrink.inference.posteriors import as_mixture, compute_posteriors
from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.prior_quadrature import Quadrature
from zshrink.numerics.inversion import find_first_true
from zshrink.numerics.normal import LOG_SQRT_2PI
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import get_prior_label
from zshrink.shrinkage.study_prior import Direction
from zshrink.utils.arrays import check_numbers
from zshrink.utils.formatting import format_percent
from zshrink.utils.validation import check_choice, check_finite, check_proportion

MAX_ROWS = 5000
MAX_SIZE = 1e15  # per arm; a target that needs more is unreachable
_MAX_THRESHOLD = 1e4  # in standard errors from the cost; a threshold beyond it is infinite
_STANDARD_SCORES = np.arange(-9.0, 10.0)  # a normal cdf is smooth between them and flat beyond


def plan_experiment(
    effect_prior: PriorLike,
    *,
    baseline_rate: float | None = None,
    sd: float | None = None,
    n: ArrayLike | None = None,
    target: ArrayLike = (),
    usual_n: float | None = None,
    group: object = None,
    measure: str | None = None,
    cost: float = 0.0,
    better: Better = "higher",
    direction: Direction = "positive",
    alpha: float = ALPHA,
) -> pd.DataFrame:
    """Compute what a two-arm experiment is expected to yield at each sample size.

    Every probability and gain is averaged over the prior, so `prob_significant_win` is a trial's
    assurance. The estimate is taken to be normal around the true effect.

    Parameters
    ----------
    effect_prior : Distribution, str, path or corpus fit
        A proper prior on the effect: the log odds ratio with `baseline_rate`, or the difference in
        means with `sd`. A corpus fit gives the prior of its studies, in their measure; if it has
        the arms' sizes, of those with this baseline rate or SD.
    baseline_rate : float, optional
        The control arm's event rate, for a binary outcome.
    sd : float, optional
        The SD of a continuous outcome. Give either this or `baseline_rate`.
    n : array_like, optional
        Sample sizes per arm. With no `n` and no `target`, a range is chosen to suit the prior.
    target : array_like
        Values of `prob_significant_win`. Each adds a row with the smallest `n` that reaches it.
    usual_n : float, optional
        With a corpus fit: the size per arm that this experiment would have had in that corpus.
        The prior is then that of the corpus's studies with the same standard error.
    group, measure : optional
        With a corpus fit that has several: the experiment's group and effect measure.
    cost : float
        The benefit, in the effect's units, at which shipping breaks even.
    better : {"higher", "lower"}
        The direction of the effect that counts as a win.
    direction : {"positive", "negative"}
        "negative" mirrors an asymmetric prior.
    alpha : float
        The level of the two-sided test.

    Returns
    -------
    DataFrame
        A row for each `n`, then for each `target`, with the `se`; `prob_significant_win`;
        `prob_significant`, in either direction; the `threshold` beyond which an estimate is worth
        shipping, and its `threshold_z`; `prob_ship` and the `expected_gain` net of `cost` under
        that rule; and `expected_gain_significant`, if only significant wins ship. An unreachable
        target has an infinite `n`. `effect` names the units, and `prior` the prior.

    Raises
    ------
    InputError
        If the prior is improper or describes SNRs, or an argument is out of range.

    Examples
    --------
    >>> plan = zs.plan_experiment("normal(0.3, 0.2)", sd=1, n=100, target=0.8)
    >>> plan[["n", "prob_significant_win"]].round(2)
           n  prob_significant_win
    0  100.0                  0.54
    1  504.0                  0.80
    """
    check_choice("better", better, Better)
    check_choice("direction", direction, Direction)
    prior, outcome = resolve_design(effect_prior, baseline_rate, sd, usual_n, group, measure)
    prior_sign = 1 if direction == "positive" else -1
    win_sign = 1 if better == "higher" else -1
    unit_se = outcome.compute_unit_se(prior_sign * prior.median())
    cutoff = compute_cutoff(check_proportion("alpha", alpha))
    design = _Design(prior, prior_sign * win_sign, check_finite("cost", cost), cutoff)
    targets = [check_proportion("target", each) for each in check_numbers("target", target, 100)]
    if n is None:
        n = () if targets else _choose_sizes(prior, unit_se)
    sizes = check_numbers("n", n, MAX_ROWS)
    if (invalid := sizes[(sizes < 1) | (sizes > MAX_SIZE)]).size:
        raise InputError(f"n must be from 1 to {MAX_SIZE:g} per arm, not {invalid[0]:g}.")
    if not sizes.size and not targets:
        raise InputError("Give at least one sample size n, or a target.")

    table = pd.DataFrame({"n": [*sizes, *(design.solve_size(each, unit_se) for each in targets)]})
    if targets:
        table["target"] = np.r_[np.full(sizes.size, np.nan), targets]
    se = unit_se / np.sqrt(table.loc[np.isfinite(table["n"]), "n"])
    table = table.join(design.tabulate_outcomes(se.to_numpy(), win_sign).set_axis(se.index))
    label = f"{get_prior_label(prior)} on the effect"
    label = label if prior_sign > 0 else f"{label}, mirrored"
    return table.assign(effect=outcome.effect_name, prior=label)


@dataclass(frozen=True)
class _Design:
    """A decision problem in which the benefit is `sign` times a draw from `prior`."""

    prior: Distribution
    sign: int
    cost: float
    cutoff: float

    def tabulate_outcomes(self, se: np.ndarray, win_sign: int) -> pd.DataFrame:
        threshold_z = self._solve_threshold_z(se)
        columns = [
            "prob_significant_win",
            "expected_gain_significant",
            "prob_ship",
            "expected_gain",
        ]
        rows = [
            (*self._evaluate_rule(each, self.cutoff), *self._evaluate_rule(each, z))
            for each, z in zip(se, threshold_z, strict=True)
        ]
        table = pd.DataFrame(rows, columns=columns, dtype=float)
        prob_loss = [1 - self._evaluate_rule(each, -self.cutoff)[0] for each in se]
        table.insert(0, "se", se)
        table.insert(2, "prob_significant", table["prob_significant_win"] + prob_loss)
        table.insert(4, "threshold", win_sign * threshold_z * se + 0.0)
        table.insert(5, "threshold_z", win_sign * threshold_z + 0.0)
        return table

    def solve_size(self, target: float, unit_se: float) -> float:
        """The smallest size per arm at which a significant win has probability `target`."""

        def compute_assurance(size: float) -> float:
            return self._evaluate_rule(unit_se / np.sqrt(size), self.cutoff)[0]

        if (limit := compute_assurance(MAX_SIZE)) < target:
            advice = " Check which direction is better (better=, --better)." if limit < 0.4 else ""
            warn(
                f"No sample size gives a significant win with probability {target:g}: under this "
                f"prior, the probability approaches {format_percent(limit)}.{advice}"
            )
            return np.inf
        size = find_first_true(
            lambda n: np.array(compute_assurance(float(n)) >= target), 1.0, MAX_SIZE
        )
        return float(np.ceil(size))

    def _evaluate_rule(self, se: float, z: float) -> tuple[float, float]:
        """The probability that the estimated benefit exceeds `z` x `se`, and the expected gain."""
        if isinstance(mixture := as_mixture(self.prior), NormalMixture):
            weights, means, sds = mixture.weights, self.sign * mixture.means, mixture.sds
        else:  # quadrature nodes act as point masses
            breakpoints = self.sign * se * (z + _STANDARD_SCORES)
            nodes, weights = Quadrature(self.prior).build_rule(breakpoints)
            means, sds = self.sign * nodes, np.zeros(nodes.size)
        estimate_sds = np.hypot(se, sds)
        scores = (means - z * se) / estimate_sds
        densities = np.exp(-0.5 * scores**2 - LOG_SQRT_2PI)
        gains = (means - self.cost) * ndtr(scores) + sds**2 / estimate_sds * densities
        is_unbounded = self.sign * np.inf in self.prior.support
        gain = np.inf if is_unbounded and not np.isfinite(self.prior.mean()) else weights @ gains
        return min(weights @ ndtr(scores), 1), gain

    def _solve_threshold_z(self, se: np.ndarray) -> np.ndarray:
        """The z at which the posterior mean benefit, which increases with z, equals the cost."""

        def is_profitable(z: np.ndarray) -> np.ndarray:
            observations = Observations(z, z, self.sign * se, np.ones(se.size, bool))
            batches = compute_posteriors(self.prior, observations)
            return np.concatenate([batch.mean for _, batch in batches]) >= self.cost / se

        if not se.size or (self.prior.symmetric and not self.cost):
            return np.zeros(se.size)
        low, high = np.add.outer([-_MAX_THRESHOLD, _MAX_THRESHOLD], self.cost / se)
        z = find_first_true(is_profitable, low, high)
        return np.select([is_profitable(low), ~is_profitable(high)], [-np.inf, np.inf], z)


def _choose_sizes(prior: Distribution, unit_se: float) -> np.ndarray:
    """Nine round sizes, around the one whose standard error equals a typical effect."""
    typical_effect = np.abs(prior.ppf([0.1, 0.9])).max() / 2 or unit_se
    sizes = np.outer(10.0 ** np.arange(1, 15), [1, 2, 5]).ravel()
    start = np.searchsorted(sizes, (unit_se / typical_effect) ** 2) - 2
    return sizes[np.clip(start, 0, sizes.size - 9) :][:9]
