"""The effect measures of a 2x2 table, each with its exact likelihood. `cells` is as in `counts`."""

from abc import ABC, abstractmethod

import numpy as np

from zshrink.inference import counts, risks


class CountMeasure(ABC):
    """An effect measure. The effect is the log of a ratio, or a difference.

    Attributes
    ----------
    name
        The measure's abbreviation.
    description
        The likelihood, for a printout.
    limit
        The largest absolute effect that is possible.
    """

    name: str
    description = "the binomial likelihood of the counts, profiled over the baseline risk"
    limit = np.inf

    @abstractmethod
    def estimate_effect(self, cells: np.ndarray) -> np.ndarray:
        """Return the sample effect. An empty cell that would make it infinite counts as 1."""

    @abstractmethod
    def compute_se(self, cells: np.ndarray) -> np.ndarray:
        """Compute the usual standard error; an empty cell counts as 1."""

    @abstractmethod
    def find_open_sides(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flag the tables that put no lower bound on the effect, and those with no upper bound."""

    @abstractmethod
    def compute_log_likelihood(self, effect: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Compute the log probability of each table at `effect`."""

    @abstractmethod
    def compute_risks(self, effect: np.ndarray, cells: np.ndarray) -> risks.Risks:
        """Compute the treatment and control risks that have this effect and best fit the table."""

    def sample_tables(
        self, effect: np.ndarray, cells: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Sample a table like the one in `cells` at each `effect`."""
        a, b, c, d = map(round, cells)
        sizes = np.array([a + b, c + d])
        events = rng.binomial(sizes, np.stack(self.compute_risks(effect, cells), axis=-1))
        return np.stack([events, sizes - events], axis=-1).reshape(*effect.shape, 4)


class OddsRatio(CountMeasure):
    name = "OR"
    description = "the exact conditional likelihood of the counts"

    def estimate_effect(self, cells: np.ndarray) -> np.ndarray:
        return _remove_rounding(counts.estimate_log_odds_ratio(cells))

    def compute_se(self, cells: np.ndarray) -> np.ndarray:
        return counts.compute_woolf_se(cells)

    def find_open_sides(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        a, b, c, d = np.moveaxis(cells, -1, 0)
        return a * d == 0, b * c == 0

    def compute_log_likelihood(self, effect: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return counts.compute_conditional_log_likelihood(effect, cells)

    def compute_risks(self, effect: np.ndarray, cells: np.ndarray) -> risks.Risks:
        return counts.compute_fitted_rates(effect, cells)

    def sample_tables(
        self, effect: np.ndarray, cells: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return counts.sample_tables(effect, cells, rng)


class RiskRatio(CountMeasure):
    name = "RR"

    def estimate_effect(self, cells: np.ndarray) -> np.ndarray:
        a, b, c, d = np.moveaxis(cells, -1, 0)
        return _remove_rounding(np.log(np.maximum(a, 1) * (c + d) / (np.maximum(c, 1) * (a + b))))

    def compute_se(self, cells: np.ndarray) -> np.ndarray:
        a, b, c, d = np.moveaxis(np.maximum(cells, 1), -1, 0)
        return np.sqrt(b / (a * (a + b)) + d / (c * (c + d)))

    def find_open_sides(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return cells[..., 0] == 0, cells[..., 2] == 0

    def compute_log_likelihood(self, effect: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return risks.compute_ratio_log_likelihood(effect, cells)

    def compute_risks(self, effect: np.ndarray, cells: np.ndarray) -> risks.Risks:
        treatment, control = risks.compute_log_risks(effect, cells)
        return np.exp(treatment), np.exp(control)


class RiskDifference(CountMeasure):
    name = "RD"
    limit = 1.0

    def estimate_effect(self, cells: np.ndarray) -> np.ndarray:
        a, b, c, d = np.moveaxis(cells, -1, 0)
        return _remove_rounding(a / (a + b) - c / (c + d))

    def compute_se(self, cells: np.ndarray) -> np.ndarray:
        a, b, c, d = np.moveaxis(np.maximum(cells, 1), -1, 0)
        return np.sqrt(a * b / (a + b) ** 3 + c * d / (c + d) ** 3)

    def find_open_sides(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_open = np.zeros(cells.shape[:-1], bool)
        return is_open, is_open

    def compute_log_likelihood(self, effect: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return risks.compute_difference_log_likelihood(effect, cells)

    def compute_risks(self, effect: np.ndarray, cells: np.ndarray) -> risks.Risks:
        return risks.compute_risks(np.clip(effect, -1, 1), cells)


# Saved fits and `study.stan` refer to a measure by its index here.
COUNT_MEASURES = (OddsRatio(), RiskRatio(), RiskDifference())


def _remove_rounding(estimate: np.ndarray) -> np.ndarray:
    """Real-valued cells with equal risks must give exactly 0, which has no direction."""
    return np.where(np.abs(estimate) < 1e-13, 0, estimate)
