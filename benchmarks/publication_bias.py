"""Simulated literatures with publication bias and p-hacking, for `pooling_accuracy.py bias`."""

import numpy as np
import pandas as pd
from scipy import special

# The proportions of authors with no, moderate and aggressive questionable research practices.
_STRATEGIES = {"none": (1, 0, 0), "medium": (0.3, 0.5, 0.2), "high": (0.1, 0.4, 0.5)}
# The probability of publishing a non-significant positive result, a non-significant negative one,
# and a highly significant negative one.
_CENSORING = {"none": (1, 1, 1), "medium": (0.2, 0.05, 0.5), "high": (0.05, 0, 0.1)}
_EXTRA_LOOKS = (0, 3, 5)  # for each strategy
_OUTCOME_CORRELATION = 0.2


def simulate_outcome_switching(
    rng: np.random.Generator, mu: float, omega: float, outcome_count: int, sizes=(30, 500)
) -> pd.DataFrame:
    """30 published SMDs. Each author reports the first significant outcome, or else the first."""
    se = 2 / np.sqrt(np.exp(rng.uniform(*np.log(sizes), (3000, 1))))
    errors = (rng.normal(size=se.shape) + rng.normal(size=(se.size, outcome_count))) / np.sqrt(2)
    outcomes = rng.normal(mu, 0.15, se.shape) + se * errors
    is_significant = outcomes / se > 1.96
    estimate = outcomes[np.arange(se.size), is_significant.argmax(axis=1)]
    is_published = is_significant.any(axis=1) | (rng.random(se.size) < omega)
    return pd.DataFrame({"SMD": estimate, "se": se[:, 0]})[is_published][:30]


def simulate_small_study_effects(rng: np.random.Generator, mu: float) -> pd.DataFrame:
    """SMDs whose bias is 0.5 to 1.7 standard errors, with mild selection in half of the reviews."""
    se = 2 / np.sqrt(rng.lognormal(np.log(80), 0.6, 1000))
    estimate = rng.normal(mu + rng.uniform(0.5, 1.7) * se, np.hypot(se, 0.2))
    is_published = (estimate / se > 1.96) | (rng.random(se.size) < rng.choice([0.5, 1]))
    return pd.DataFrame({"SMD": estimate, "se": se})[is_published][: rng.choice([20, 40, 80])]


def simulate_practices(
    rng: np.random.Generator, mu: float, censoring: str, practices: str
) -> pd.DataFrame:
    """Published SMDs from participants' data, after the design of Carter et al. (2019)."""
    size, tau = rng.choice([10, 30, 60]), rng.choice([0, 0.2, 0.4])
    rows = []
    for strategy in rng.choice(3, size, p=_STRATEGIES[practices]):
        while True:
            estimate, se, p = _simulate_study(rng, rng.normal(mu, tau), strategy)
            if rng.random() < _get_publication_probability(estimate, p, censoring):
                break
        rows.append((estimate, se))
    return pd.DataFrame(rows, columns=["SMD", "se"])


def _get_publication_probability(estimate: float, p: float, censoring: str) -> float:
    positive, negative, contrary = _CENSORING[censoring]
    if estimate > 0:
        return np.interp(p, [0.05, 0.065], [1, positive])
    return np.interp(p, [0.001, 0.003], [contrary, negative])


def _simulate_study(rng: np.random.Generator, theta: float, strategy: int) -> np.ndarray:
    """The SMD, its standard error and p-value: the first that is significant, or else the last."""
    arm_size = int(np.clip(22 / rng.gamma(1.15), 6, 1900))
    looks = arm_size + 6 * np.arange(_EXTRA_LOOKS[strategy] + 1)
    values = rng.normal(size=(2, 2, looks[-1]))  # by outcome, arm and participant
    values[1] = _OUTCOME_CORRELATION * values[0] + (1 - _OUTCOME_CORRELATION**2) ** 0.5 * values[1]
    values[:, 0] += theta
    for size in looks:
        results = _analyze_outcomes(values[: 1 + (strategy > 0), :, :size], strategy == 2)
        is_significant = (results[:, 0] > 0) & (results[:, 2] < 0.05)
        if is_significant.any():
            break
    return results[is_significant.argmax()]


def _analyze_outcomes(values: np.ndarray, is_aggressive: bool) -> np.ndarray:
    """Each outcome's result; if aggressive, also without outliers and in significant subgroups."""
    is_used = np.ones(values.shape, bool)
    if not is_aggressive:
        return _compare_arms(values, is_used)
    deviations = np.abs(values - values.mean(axis=-1, keepdims=True))
    is_used = np.concatenate([is_used, deviations < 2 * values.std(axis=-1, ddof=1, keepdims=True)])
    values = np.concatenate([values, values])
    first, second = (_compare_arms(values[..., i::2], is_used[..., i::2]) for i in range(2))
    interacts = np.abs(first[:, 0] - second[:, 0]) > 1.96 * np.hypot(first[:, 1], second[:, 1])
    return np.vstack([_compare_arms(values, is_used), first[interacts], second[interacts]])


def _compare_arms(values: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    sizes = is_used.sum(axis=-1)
    means = (values * is_used).sum(axis=-1) / sizes
    df = sizes.sum(axis=1) - 2
    variance = ((values - means[..., None]) ** 2 * is_used).sum(axis=(1, 2)) / df
    d = (means[:, 0] - means[:, 1]) / np.sqrt(variance)
    null_variance = (1 / sizes).sum(axis=1)
    p = 2 * special.stdtr(df, -np.abs(d) / np.sqrt(null_variance))
    return np.column_stack([d, np.sqrt(null_variance + d**2 / (2 * (df + 2))), p])
