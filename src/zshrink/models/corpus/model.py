"""One shape's model of a corpus: its design matrices, and the parameters that they act on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zshrink.models.corpus.bins import BinCounts
from zshrink.models.corpus.cells import CellLayout
from zshrink.models.corpus.components import normalize_weights
from zshrink.models.corpus.selection import Step, average_terms
from zshrink.models.corpus.shapes import Shape

# No model of selection is exact, and neither is the normal distribution of z. The likelihood is
# therefore tempered, so that a group of any size has the information of at most this many results.
MAX_EFFECTIVE_SIZE = 30_000
# Where nearly every result is a wide interval, more results don't narrow the posterior of any
# summary. They only confine it to a ridge that is too thin to sample.
_MAX_COARSE_SIZE = 2000
_COARSE_PROPORTION = 0.8
_TREND_RANK = 4
_MAX_TREND = 2.0  # the trend is constant beyond this many SDs of the log scale
# The prior SD of each kind of deviation. The first three are then estimated.
DEVIATION_SDS = {"weights": 0.5, "trend": 0.3, "ratio": 0.4, "graded": 0.5}


class Parameters(NamedTuple):
    """The population's weights and standardized selection coefficients, and the groups' deviations.

    They are shaped (..., component), (..., term) and (..., group, deviation).
    """

    weights: np.ndarray
    selection: np.ndarray
    deviation: np.ndarray


@dataclass(frozen=True)
class WeightDesign:
    """How a cell's weights follow from the population's and from its group's deviations.

    `scaling` is shaped (stratum, component, component), `basis` (component, deviation) and
    `covariates` (stratum, deviation).
    """

    scaling: np.ndarray
    basis: np.ndarray
    covariates: np.ndarray

    def compute_weights(
        self, population: np.ndarray, deviation: np.ndarray, stratum: int
    ) -> np.ndarray:
        tilt = np.exp(deviation @ (self.basis * self.covariates[stratum]).T)
        return normalize_weights(population @ self.scaling[stratum].T * tilt)

    def mix_strata(self, proportions: np.ndarray) -> WeightDesign:
        """The design with a stratum for each row of `proportions`, which average these strata."""
        scaling = np.tensordot(proportions, self.scaling, 1)
        return WeightDesign(scaling, self.basis, proportions @ self.covariates)


@dataclass(frozen=True, eq=False)
class CorpusModel:
    """A shape, the number of selection terms and the layout of cells: all but the counts.

    The log of each of `free_steps` has a prior SD of 1, whatever the amplitude.
    """

    shape: Shape
    term_count: int
    layout: CellLayout
    free_steps: tuple[Step, ...] = ()

    @cached_property
    def step_indicator(self) -> np.ndarray:
        """Marks the step at the cut-off and the free steps: their coefficients are log ratios."""
        return np.isin(np.arange(self.term_count), [0, *(step.term for step in self.free_steps)])

    def build_selection_scales(self, amplitude: np.ndarray) -> np.ndarray:
        """What multiplies each standardized coefficient, on a new last axis."""
        scales = np.where(self.step_indicator, 1, amplitude[..., None])
        for step in self.free_steps:
            scales[..., step.term] /= step.height
        return scales

    @cached_property
    def deviation_kinds(self) -> np.ndarray:
        """The key in `DEVIATION_SDS` of each of a group's deviations."""
        rank = self.shape.deviation_basis.shape[1]
        counts = dict.fromkeys(DEVIATION_SDS, 0)
        if self.layout.has_groups:
            counts["weights"] = rank
            counts["ratio"] = min(self.term_count, 1)
            counts["graded"] = 2 if self.term_count > 1 else 0  # the ramp and p-hacking terms
        if self.layout.has_strata:
            counts["trend"] = _TREND_RANK
        return np.repeat(list(counts), list(counts.values()))

    @property
    def prior_deviation_sds(self) -> np.ndarray:
        return np.array([DEVIATION_SDS[kind] for kind in self.deviation_kinds])

    @cached_property
    def selection_loading(self) -> np.ndarray:
        """The (term, deviation) matrix that adds a group's deviations to its coefficients."""
        columns = np.flatnonzero(np.isin(self.deviation_kinds, ("ratio", "graded")))
        loading = np.zeros((self.term_count, self.deviation_kinds.size))
        loading[np.arange(columns.size), columns] = 1
        return loading

    @cached_property
    def design(self) -> WeightDesign:
        """The design of the layout's strata."""
        return self.knot_design.mix_strata(self.layout.knot_proportions)

    @cached_property
    def knot_design(self) -> WeightDesign:
        """The design with a stratum at each of the layout's knots."""
        basis = np.zeros((len(self.shape), self.deviation_kinds.size))
        for kind in ("weights", "trend"):
            is_kind = self.deviation_kinds == kind
            if is_kind.any():
                basis[:, is_kind] = self.shape.deviation_basis[:, : is_kind.sum()]
        trend = np.clip(self.layout.knots, -_MAX_TREND, _MAX_TREND)
        covariates = np.where(self.deviation_kinds == "trend", trend[:, None], 1)
        scaling = [self.shape.build_scaling_matrix(shift) for shift in self.layout.knot_log_scales]
        return WeightDesign(np.array(scaling), basis, covariates)

    def compute_group_selection(self, parameters: Parameters) -> np.ndarray:
        """Each group's standardized coefficients, shaped (..., group, term)."""
        return parameters.selection[..., None, :] + parameters.deviation @ self.selection_loading.T


@dataclass(frozen=True, eq=False)
class CorpusPosterior:
    """A model with its data. `counts` are tempered."""

    model: CorpusModel
    counts: BinCounts

    @cached_property
    def bin_probabilities(self) -> np.ndarray:
        return self.counts.bins.compute_probabilities(self.model.shape.components)

    @cached_property
    def selection_basis(self) -> np.ndarray:
        return average_terms(self.counts.bins, self.model.term_count)


def compute_tempering(counts: BinCounts, layout: CellLayout) -> np.ndarray:
    """The power to which each cell's likelihood is raised."""
    group_sizes = np.bincount(layout.cell_group, counts.cell_sizes)
    is_coarse = counts.censored.sum() > _COARSE_PROPORTION * counts.cell_sizes.sum()
    limit = _MAX_COARSE_SIZE if is_coarse else MAX_EFFECTIVE_SIZE
    return 1 / (1 + group_sizes[layout.cell_group] / limit)
