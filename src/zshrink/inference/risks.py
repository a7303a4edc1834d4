"""Two binomial arms, at the baseline risk that best fits a given risk ratio or risk difference.

No margin of a 2x2 table removes the baseline risk from these measures, so it is profiled out. Both
profile log likelihoods are concave. `cells` is as in `counts`, and a pair of risks has the
treatment arm's first.
"""

import numpy as np
from scipy.special import xlog1py, xlogy

from zshrink.inference.counts import compute_log_choose

type Risks = tuple[np.ndarray, np.ndarray]


def compute_log_risks(log_risk_ratio: np.ndarray, cells: np.ndarray) -> Risks:
    """Compute the logs of the risks that have this ratio and the highest likelihood."""
    a, b, c, d = np.moveaxis(cells, -1, 0)
    treatment_offset = np.minimum(log_risk_ratio, 0)
    control_offset = np.minimum(-log_risk_ratio, 0)
    # The larger risk is the smaller root of a quadratic, whose discriminant is a sum of squares.
    first = np.exp(treatment_offset) * (a + b + c)
    second = np.exp(control_offset) * (a + c + d)
    root = np.sqrt((first - second) ** 2 + 4 * np.exp(-np.abs(log_risk_ratio)) * b * d)
    log_risk = np.log(np.clip(2 * (a + c) / (first + second + root), 1e-300, 1))
    return log_risk + treatment_offset, log_risk + control_offset


def compute_risks(difference: np.ndarray, cells: np.ndarray) -> Risks:
    """Compute the risks that have this difference, from -1 to 1, and the highest likelihood."""
    a, b, c, d = np.moveaxis(cells, -1, 0)
    is_lower = difference < 0
    gap = np.abs(difference)
    low_events = np.where(is_lower, a, c)
    low_size = np.where(is_lower, a + b, c + d)
    total = a + b + c + d
    # The lower risk is the middle root of x³ + quadratic x² + linear x + constant (Miettinen and
    # Nurminen, 1985).
    quadratic = ((total + low_size) * gap - total - a - c) / total
    linear = ((low_size * gap - total - 2 * low_events) * gap + a + c) / total
    constant = low_events * gap * (1 - gap) / total
    side = np.where(quadratic > 0, -1, 1)
    with np.errstate(divide="ignore", invalid="ignore"):  # all three roots may be 0
        radius = side * np.sqrt(quadratic**2 / 9 - linear / 3)
        cosine = (quadratic * (linear / 6 - quadratic**2 / 27) - constant / 2) / radius**3
        outer = 2 * radius * np.cos(np.arccos(np.clip(cosine, -1, 1)) / 3) - quadratic / 3
        # With rare events the other two roots nearly coincide; deflation keeps their digits.
        half_sum = (linear + constant / outer) / outer / 2
        middle = half_sum + side * np.sqrt(np.maximum(half_sum**2 + constant / outer, 0))
    low = np.fmin(np.fmax(middle, 0), 1 - gap)
    return low + np.maximum(difference, 0), low - np.minimum(difference, 0)


def compute_ratio_log_likelihood(log_risk_ratio: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Compute the profile log likelihood of the log risk ratio."""
    # Farther out, the log likelihood is linear, and a risk would underflow.
    clipped = np.clip(log_risk_ratio, -200, 200)
    excess = np.clip(log_risk_ratio, -1e100, 1e100) - clipped
    treatment, control = np.exp(compute_log_risks(clipped, cells))
    slope = np.where(excess < 0, cells[..., 0], -cells[..., 2])
    return _compute_log_likelihood((treatment, control), cells) + slope * excess


def compute_difference_log_likelihood(difference: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Compute the profile log likelihood of the risk difference."""
    # `compute_risks` is the more precise where the events are the rarer outcome.
    a, b, c, d = np.moveaxis(cells, -1, 0)
    is_common = a + c > b + d
    cells = np.where(is_common[..., None], cells[..., ::-1], cells)
    risks = compute_risks(np.clip(difference, -1, 1), cells)
    return np.where(np.abs(difference) <= 1, _compute_log_likelihood(risks, cells), -np.inf)


def _compute_log_likelihood(risks: Risks, cells: np.ndarray) -> np.ndarray:
    a, b, c, d = np.moveaxis(cells, -1, 0)
    return _compute_binomial_log_pmf(a, b, risks[0]) + _compute_binomial_log_pmf(c, d, risks[1])


def _compute_binomial_log_pmf(
    events: np.ndarray, others: np.ndarray, risk: np.ndarray
) -> np.ndarray:
    """Compute it relative to its maximum, so that its rounding doesn't grow with the arm's size."""
    size = events + others
    maximum = xlogy(events, events / size) + xlog1py(others, -events / size)
    maximum += compute_log_choose(size, events)
    excess = size * risk - events
    with np.errstate(divide="ignore", invalid="ignore"):  # an empty cell has no term
        # Far below the observed risk, `excess` loses the digits of `risk`.
        event_term = np.where(
            excess > -events / 2,
            xlog1py(events, excess / events),
            xlogy(events, size * risk / events),
        )
        other_term = xlog1py(others, np.maximum(-excess / others, -1))
    return maximum + np.where(events > 0, event_term, 0) + np.where(others > 0, other_term, 0)
