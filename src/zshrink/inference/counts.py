"""The conditional likelihood of a 2x2 table's log odds ratio.

Given both margins, the treatment arm's events follow Fisher's noncentral hypergeometric
distribution, which doesn't depend on the baseline risk. The last axis of `cells` holds the
treatment arm's events and non-events, then the control arm's: a, b, c and d.
"""

import numpy as np
from scipy.special import betaln, expit, xlogy

# From this variance of the total of events, the saddlepoint's error is below 3e-4.
_MIN_SADDLEPOINT_VARIANCE = 16.0
_MAX_TERMS = 128  # enough to reach any mode at which the variance is smaller than that
_TERM_RANGE = 12.0  # in SDs
_POISSON_RATIO = 1e7  # of non-events to events


def compute_conditional_log_likelihood(log_odds_ratio: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Compute the log probability of each table given its margins, at any size.

    Small tables are summed term by term. Large ones take a second-order saddlepoint expansion.
    """
    a, b, c, d = np.moveaxis(cells, -1, 0)
    is_small = a * b / (a + b) + c * d / (c + d) < _MIN_SADDLEPOINT_VARIANCE
    if not is_small.any():
        return _approximate_by_saddlepoint(log_odds_ratio, cells)[0]
    term_count = count_terms(cells)
    max_terms = int(min(term_count[is_small].max(), _MAX_TERMS))
    shift = (np.minimum(b, c) - np.minimum(a, d)) / 2  # to the middle of the support
    is_lower = log_odds_ratio < np.log((a + shift) * (d + shift) / ((b - shift) * (c - shift)))
    from_lower = _sum_from_lower_end(log_odds_ratio, cells, max_terms)
    from_upper = _sum_from_lower_end(-log_odds_ratio, cells[..., [1, 0, 3, 2]], max_terms)
    summed = np.where(is_lower, from_lower, from_upper)
    is_complete = is_small & (term_count <= _MAX_TERMS)
    if is_complete.all():
        return summed
    approximation, variance = _approximate_by_saddlepoint(log_odds_ratio, cells)
    is_near_end = is_small & (variance < _MIN_SADDLEPOINT_VARIANCE)
    return np.where(is_complete | is_near_end, summed, approximation)


def build_conditional_terms(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one table's `offset` and `log_weight`, for a Stan program to take as data.

    The log likelihood is `-logsumexp(log_weight + offset * log_odds_ratio)`. Each term is a table
    with the same margins and `offset` more events on treatment. The terms span the observed table
    and the null; where they vary smoothly, a strided subset gives the same sum.
    """
    a, b, c, d = cells
    signs = np.array([1, -1, -1, 1])

    def compute_sd(offset: np.ndarray) -> np.ndarray:
        return (1 / (cells + 1 + signs * offset[:, None])).sum(axis=1) ** -0.5

    centers = np.sort([0, (b * c - a * d) / cells.sum()])
    margins = np.array([-1, 1]) * _TERM_RANGE * (compute_sd(centers) + 2)
    low, high = ends = np.clip(np.round(centers + margins), -min(a, d), min(b, c))
    stride = max(1, int(0.8 * compute_sd(ends).min()))
    offset = np.arange(low, high + 1, stride)
    return offset, np.log(stride) + _compute_log_weight(offset, a, b, c, d)


def count_terms(cells: np.ndarray) -> np.ndarray:
    """Count the tables that have the same margins."""
    a, b, c, d = np.moveaxis(cells, -1, 0)
    return np.minimum(a, d) + np.minimum(b, c) + 1


def build_poisson_cells(events: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Build tables whose odds ratio is the rate ratio: vast non-events, in proportion to time.

    Both arguments have a row for the treatment arm and one for the control arm.
    """
    others = 10 * _POISSON_RATIO * events.sum(axis=0) * times / times.min(axis=0)
    return np.array([events[0], others[0], events[1], others[1]]).T


def is_poisson_limit(cells: np.ndarray) -> np.ndarray:
    """Whether the treatment's events are binomial, given the total."""
    a, b, c, d = np.moveaxis(cells, -1, 0)
    return np.minimum(b, d) > _POISSON_RATIO * (a + c)


def sample_tables(
    log_odds_ratio: np.ndarray, cells: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Sample a table with the same margins as the one in `cells`, at each `log_odds_ratio`."""
    from scipy.stats import nchypergeom_fisher  # slow to import

    a, b, c, d = cells
    log_odds_ratio = np.clip(log_odds_ratio, -40, 40)
    if is_poisson_limit(cells) or cells.sum() >= 2**31:  # SciPy's limit
        events = rng.binomial(round(a + c), expit(log_odds_ratio + np.log(b / d)))
    else:
        margins = map(round, (cells.sum(), a + b, a + c))
        events = nchypergeom_fisher.rvs(*margins, np.exp(log_odds_ratio), random_state=rng)
    return cells + np.subtract(events, a)[..., None] * [1, -1, -1, 1]


def estimate_log_odds_ratio(cells: np.ndarray) -> np.ndarray:
    """Return the sample log odds ratio; an empty cell counts as 1."""
    a, b, c, d = np.moveaxis(np.maximum(cells, 1), -1, 0)
    return np.log(a * d / (b * c))


def compute_woolf_se(cells: np.ndarray) -> np.ndarray:
    """Compute the usual standard error of the log odds ratio; an empty cell counts as 1."""
    return np.sqrt(1 / np.maximum(cells, 1) @ np.ones(4))


def compute_fitted_rates(
    log_odds_ratio: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the treatment and control rates that have this odds ratio and the same total."""
    a, b, c, d = np.moveaxis(cells, -1, 0)
    offset = _solve_offset(np.clip(log_odds_ratio, -200, 200), a, b, c, d)
    return np.maximum(a + offset, 0) / (a + b), np.maximum(c - offset, 0) / (c + d)


def _solve_offset(
    log_odds_ratio: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    """Solve (a + x)(d + x) = odds ratio × (b - x)(c - x) for x, without cancellation."""
    odds_ratio = np.exp(log_odds_ratio)
    cross = 2 * ((a + b) * (c + d) + (a + c) * (b + d))
    root = np.sqrt((odds_ratio * (b - c) ** 2 + cross) * odds_ratio + (a - d) ** 2)
    return 2 * (odds_ratio * (b * c) - a * d) / (a + d + odds_ratio * (b + c) + root)


def _approximate_by_saddlepoint(
    log_odds_ratio: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log likelihood, and the variance of the total of events.

    The two binomial probabilities are exact, at the fitted rates. Only the probability of their
    total, which divides them, is approximated.
    """
    a, b, c, d = np.moveaxis(cells, -1, 0)
    # Farther out, a fitted cell loses its precision, and the log likelihood is linear.
    estimate = estimate_log_odds_ratio(cells)
    clipped = np.clip(log_odds_ratio, estimate - 20, estimate + 20)
    offset = _solve_offset(clipped, a, b, c, d)
    result = (clipped - np.clip(log_odds_ratio, -1e100, 1e100)) * np.round(offset)
    variance = third = fourth = np.zeros(1)  # cumulants of the total
    for events, others, change in ((a, b, offset), (c, d, -offset)):
        size = events + others
        result += compute_log_choose(size, events)
        for count, difference in ((events, change), (others, -change)):
            result += xlogy(count, count / size)
            result += count * np.log1p(difference / np.where(count > 0, count, np.inf))
        rate = (events + change) / size
        arm_variance = rate * (others - change)
        variance = variance + arm_variance
        third = third + arm_variance * (1 - 2 * rate)
        fourth = fourth + arm_variance * (1 - 6 / size * arm_variance)
    bounded = np.maximum(variance, 1)
    correction = (fourth / 8 - 5 / 24 * third**2 / bounded) / bounded**2
    return result + 0.5 * np.log(2 * np.pi * bounded) - correction, variance


def _sum_from_lower_end(
    log_odds_ratio: np.ndarray, cells: np.ndarray, term_count: int
) -> np.ndarray:
    """Compute the log likelihood from the terms with the fewest events on treatment.

    The sum uses Horner's rule. It can overflow where the mode is in the upper half of the terms.
    """
    a, b, c, d = np.moveaxis(cells, -1, 0)
    shift = np.minimum(a, d)
    with np.errstate(over="ignore", invalid="ignore"):
        odds_ratio = np.exp(log_odds_ratio)
        total = np.ones(np.broadcast_shapes(odds_ratio.shape, a.shape))
        for term in range(term_count - 1, 0, -1):
            offset = term - shift
            numerator = np.maximum(b + 1 - offset, 0) * np.maximum(c + 1 - offset, 0)
            total *= odds_ratio
            total *= numerator / ((a + offset) * (d + offset))
            total += 1
        return shift * log_odds_ratio - _compute_log_weight(-shift, a, b, c, d) - np.log(total)


def _compute_log_weight(
    offset: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    """Compute the null log probability of the table moved by `offset`, relative to this one's."""
    treatment = compute_log_choose(a + b, a + offset) - compute_log_choose(a + b, a)
    return treatment + compute_log_choose(c + d, c - offset) - compute_log_choose(c + d, c)


def compute_log_choose(size: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Compute the log of the binomial coefficient, for real arguments."""
    return -np.log1p(size) - betaln(size - count + 1, count + 1)
