"""What a posterior for the effect implies for two arms: lift, winning and expected loss."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit

from zshrink.inference.counts import compute_fitted_rates
from zshrink.inference.mapping import map_observations
from zshrink.inference.observations import Observations
from zshrink.inference.posteriors import compute_quadrature_posteriors
from zshrink.inference.summaries import select_parts
from zshrink.priors.base import Distribution
from zshrink.shrinkage.inputs import PosteriorInputs
from zshrink.studies.table import Studies

_LIFT_QUANTILES = {"lift": "median", "lift_lower": "lower", "lift_upper": "upper"}

# For a lift from a difference, control's mean must be this many standard errors above 0.
_MIN_BASELINE_Z = 4
# With fewer events under control, the mean lift is infinite or depends on the prior's far tail.
_MIN_CONTROL_EVENTS = 3
_MIN_MASS = 1e-7  # the accuracy of an interpolated probability


@dataclass(frozen=True)
class Arms:
    """Each study's two arm means (event rates, for counts), as functions of its effect.

    Their mean `center`, in which treatment has `weight`, is independent of their difference, so it
    is fixed at its observed value; it is NaN for a row without arms. The effect is a log odds ratio
    if `is_odds`, else a log ratio if `is_ratio`, and else the difference divided by `scale`.
    """

    center: np.ndarray
    weight: np.ndarray
    scale: np.ndarray
    is_ratio: np.ndarray
    is_odds: np.ndarray
    has_lift: np.ndarray
    has_mean_lift: np.ndarray

    def compute_means(self, effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means of control and of treatment. The last axis of `effect` is the study."""
        center, weight = self.center, self.weight
        with np.errstate(all="ignore"):  # each formula also runs on the other measures' rows
            by_ratio = center / (1 + weight * np.expm1(effect))
            control = np.where(self.is_ratio, by_ratio, center - weight * self.scale * effect)
            if self.is_odds.any():
                cells = np.einsum("an,bn->nab", [weight, 1 - weight], [center, 1 - center])
                _, by_odds = compute_fitted_rates(effect, cells.reshape(-1, 4))
                control = np.where(self.is_odds, by_odds, control)
            return control, (center - (1 - weight) * control) / weight

    def compute_lift(self, effect: np.ndarray) -> np.ndarray:
        control, treatment = self.compute_means(effect)
        with np.errstate(all="ignore"):  # a rate may round to 0
            lift = np.where(effect == 0, 0, treatment / control - 1)
        return np.where(self.has_lift & (control >= 0), lift, np.nan)

    def solve_effect(self, lift: float) -> np.ndarray:
        """The effect at which each study's lift is `lift`; extreme if a rate would exceed 1."""
        control = self.center / (1 + self.weight * lift)
        log_odds = logit(np.clip([control, control * (1 + lift)], 1e-300, 1 - 1e-16))
        effects = [log_odds[1] - log_odds[0], np.log1p(lift)]
        effect = np.select([self.is_odds, self.is_ratio], effects, lift * control / self.scale)
        return np.where(self.has_lift, effect, np.nan)


def build_arms(studies: Studies) -> Arms | None:
    """The arms of the rows whose counts or means, and whose effect measure, are known."""
    candidates = (
        studies.counts,
        studies.means,
        studies.reported_arms,
    )  # the last may be person-time
    frames = [frame for frame in candidates if frame is not None and "control_size" in frame]
    if studies.measure is None or not frames:
        return None
    is_odds = studies.measure.isin(["OR", "Peto OR"]).to_numpy()
    is_ratio = is_odds | studies.measure.isin(["RR"]).to_numpy()
    is_known = (is_ratio | studies.measure.isin(["RD", "MD", "SMD"]).to_numpy()) & studies.usable
    values = np.full((5, len(studies)), np.nan)
    for frame in frames:
        with np.errstate(all="ignore"):  # unusable rows may hold any numbers
            summarize = _summarize_counts if "control_events" in frame else _summarize_means
            values = np.where(is_known & np.isnan(values[0]), summarize(frame), values)
    center, weight, pooled_sd, baseline_z, control_events = values
    if np.isnan(center).all():
        return None
    scale = np.where(studies.measure.isin(["SMD"]), pooled_sd, 1)
    has_lift = np.isfinite(center) & (is_ratio | (baseline_z > _MIN_BASELINE_Z))
    has_mean_lift = has_lift & (control_events >= _MIN_CONTROL_EVENTS)
    return Arms(center, weight, scale, is_ratio, is_odds, has_lift, has_mean_lift)


def compute_two_arm_columns(
    arms: Arms, snr: Mapping[str, np.ndarray], inputs: PosteriorInputs
) -> dict[str, np.ndarray]:
    """The lift, the probability that treatment has the higher mean, and the expected losses."""
    observations = inputs.observations
    columns = {}
    # A fixed center could give a small arm a negative rate.
    differences = np.flatnonzero(np.isfinite(observations.snr_limit) & arms.has_lift)
    for name, quantile in _LIFT_QUANTILES.items():
        columns[name] = arms.compute_lift(snr[quantile] * inputs.unit)
        if differences.size:
            tables = observations.take(differences)
            columns[name][differences] = _compute_exact_lift(snr[quantile][differences], tables)
    means = np.full((3, len(observations)), np.nan)
    if (is_normal := np.isfinite(arms.center) & ~observations.has_counts).any():
        means = _integrate_by_moments(arms, inputs, is_normal)
    if observations.has_counts.any():
        exact = [snr["loss"] * observations.rate_unit, snr["gain"] * observations.rate_unit]
        means = np.where(observations.has_counts, [*exact, snr["lift"]], means)
    has_arms = np.isfinite(arms.center)
    loss, gain, lift = np.where(has_arms, means, np.nan)
    columns["lift_mean"] = np.where(arms.has_mean_lift, lift, np.nan)
    columns["prob_win"] = np.where(has_arms, snr["prob_positive"], np.nan)
    return columns | {"expected_loss": loss.clip(0), "expected_loss_control": gain.clip(0)}


def _integrate_by_moments(arms: Arms, inputs: PosteriorInputs, used: np.ndarray) -> np.ndarray:
    """Rows of the mean loss, gain and lift of the `used` studies, by two nodes on each side of 0.

    The nodes match each side's mean and variance. That is exact for a difference's loss and gain;
    otherwise the error is of third order in the standard error.
    """
    moments = np.full((6, used.size), np.nan)
    for prior, rows in select_parts(inputs.parts, used):
        function = partial(_compute_partial_moments, prior)
        moments[:, rows] = map_observations(function, inputs.observations.take(rows))
    masses, first, second = moments.reshape(3, 2, -1)
    divisors = np.maximum(masses, _MIN_MASS)
    means = first / divisors
    sds = np.sqrt(np.maximum(second / divisors - means**2, 0))
    control, treatment = arms.compute_means(inputs.unit * np.array([means - sds, means + sds]))
    differences = masses * (treatment - control).mean(axis=0)
    with np.errstate(all="ignore"):  # rows without a lift
        lifts = np.where(masses > _MIN_MASS, masses * (treatment / control - 1).mean(axis=0), 0)
    return np.array([-differences[0], differences[1], lifts.sum(axis=0)])


def _compute_partial_moments(prior: Distribution, observations: Observations) -> np.ndarray:
    """Moments 0 to 2 of the SNR, each over its negative and then its positive values."""
    blocks = []
    for _, batch in compute_quadrature_posteriors(prior, observations):
        snr, _ = batch.get_nodes()
        terms = (snr**order * (sign * snr > 0) for order in range(3) for sign in (-1, 1))
        blocks.append([batch.compute_expectation(term) for term in terms])
    return np.hstack(blocks)


def _compute_rate_difference(snr: np.ndarray, nodes: Observations) -> np.ndarray:
    treatment, control = nodes.compute_rates(snr)
    return (treatment - control) / nodes.rate_unit


def _compute_exact_lift(snr: np.ndarray, nodes: Observations) -> np.ndarray:
    assert nodes.cells is not None
    treatment, control = nodes.compute_rates(snr)
    lift = treatment / control.clip(min=1e-6 * treatment) - 1
    # The mean lifts that aren't reported can be huge, which would slow the interpolation.
    return np.where(nodes.cells[:, 2] >= _MIN_CONTROL_EVENTS, lift, 0)


# The posterior means that `compute_two_arm_columns` needs for rows with the exact likelihood.
COUNT_EXPECTATIONS = {
    "loss": lambda snr, nodes: np.maximum(-_compute_rate_difference(snr, nodes), 0),
    "gain": lambda snr, nodes: np.maximum(_compute_rate_difference(snr, nodes), 0),
    "lift": _compute_exact_lift,
}


def _get_arm_values(frame: pd.DataFrame, name: str) -> np.ndarray:
    return frame[[f"control_{name}", f"treatment_{name}"]].to_numpy(float).T


def _summarize_counts(frame: pd.DataFrame) -> list[np.ndarray]:
    """Rows of the center, treatment's weight, the pooled SD, and control's z and event count."""
    events = _get_arm_values(frame, "events")
    sizes = _get_arm_values(frame, "size")
    rate = events.sum(axis=0) / sizes.sum(axis=0)
    sd = np.sqrt(rate * (1 - rate))
    return [rate, sizes[1] / sizes.sum(axis=0), sd, events[0] / sd / sizes[0] ** 0.5, events[0]]


def _summarize_means(frame: pd.DataFrame) -> list[np.ndarray]:
    """As `_summarize_counts`, with weights in proportion to precision."""
    means, sds, sizes = (_get_arm_values(frame, name) for name in ("mean", "sd", "size"))
    variances = sds**2 / sizes
    weight = np.clip(variances[0] / variances.sum(axis=0), 1e-6, 1 - 1e-6)
    pooled_sd = np.sqrt(((sizes - 1) * sds**2).sum(axis=0) / (sizes - 1).sum(axis=0))
    baseline_z = means[0] / np.sqrt(variances[0])
    center = means[0] + weight * (means[1] - means[0])
    return [center, weight, pooled_sd, baseline_z, np.full(center.size, np.inf)]
