"""Bayesian model averaging over shapes, each of which is a separate run of Stan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from zshrink.engine.run import Draws, run_sampler
from zshrink.models.corpus.bins import BinCounts
from zshrink.models.corpus.cells import CellLayout
from zshrink.models.corpus.components import normalize_weights
from zshrink.models.corpus.laplace import LaplaceApproximation, approximate_posterior
from zshrink.models.corpus.model import CorpusModel, CorpusPosterior, compute_tempering
from zshrink.models.corpus.reparameterization import build_stan_data
from zshrink.models.corpus.selection import Step
from zshrink.models.corpus.shapes import ShapeName, get_shape

_MIN_PROBABILITY = 0.03  # a less probable shape is not sampled


@dataclass(frozen=True)
class ShapeAverage:
    """The shapes to sample and their posterior probabilities, the most probable first."""

    approximations: list[LaplaceApproximation]
    probabilities: np.ndarray

    @property
    def log_selection_ratio(self) -> float:
        return self.probabilities @ [each.log_selection_ratio for each in self.approximations]

    @property
    def free_steps(self) -> tuple[Step, ...]:
        return self.approximations[0].posterior.model.free_steps

    @property
    def shape_probabilities(self) -> dict[str, float]:
        names = (each.posterior.model.shape.name for each in self.approximations)
        return dict(zip(names, self.probabilities.tolist(), strict=True))


def compute_shape_log_odds(names: Sequence[ShapeName], log_ratio: np.ndarray) -> np.ndarray:
    """The prior log odds of each shape, on a new last axis.

    Selection can imitate a mode away from zero, so the stronger it is, the more evidence such a
    mode needs.
    """
    is_flexible = np.array(names) != "unimodal"
    return is_flexible * (2 + 2 * np.minimum(log_ratio, 0)[..., None])


def approximate_shapes(
    names: Sequence[ShapeName],
    term_count: int,
    layout: CellLayout,
    counts: BinCounts,
    free_steps: tuple[Step, ...] = (),
) -> ShapeAverage:
    tempered = counts.scale_cells(compute_tempering(counts, layout))
    models = [
        CorpusModel(get_shape(name, counts.bins.signed), term_count, layout, free_steps)
        for name in names
    ]
    approximations = [approximate_posterior(CorpusPosterior(model, tempered)) for model in models]
    log_odds = compute_shape_log_odds(names, np.array(approximations[0].log_selection_ratio))
    probabilities = special.softmax(
        log_odds + [each.log_marginal_likelihood for each in approximations]
    )
    order = np.argsort(-probabilities)[: (probabilities >= _MIN_PROBABILITY).sum()]
    return ShapeAverage(
        [approximations[index] for index in order], normalize_weights(probabilities[order])
    )


def sample_shapes(
    average: ShapeAverage, code: str, first_data: Mapping[str, Any], **settings: Any
) -> Draws:
    """Sample each shape in proportion to its probability, and interleave the draws in each chain.

    `first_data` is the Stan data of the first shape. The variable `shape` is each draw's index in
    `average`, and `mass` is padded with zeros to the largest number of components.
    """
    draw_count = settings["draws"]
    boundaries = np.rint(np.cumsum(average.probabilities) * draw_count)
    shape = np.searchsorted(boundaries, np.arange(draw_count), side="right")
    shape = np.random.default_rng(settings["seed"]).permutation(shape)
    width = max(len(each.posterior.model.shape) for each in average.approximations)
    variables = {"shape": np.tile(shape, (settings["chains"], 1))}
    statistics: dict[str, np.ndarray] = {}
    for index in np.unique(shape):
        positions = np.flatnonzero(shape == index)
        data = build_stan_data(average.approximations[index]) if index else first_data
        run = run_sampler(code, data, **{**settings, "draws": positions.size})
        mass = np.pad(run.variables["mass"], ((0, 0), (0, 0), (0, width - data["K"])))
        own = {
            name: run.variables[name]
            for name in ("selection", "deviation")
            if name in run.variables
        }
        for target, source in ((variables, own | {"mass": mass}), (statistics, run.statistics)):
            for name, values in source.items():
                if name not in target:
                    target[name] = np.empty(
                        (len(values), draw_count, *values.shape[2:]), values.dtype
                    )
                target[name][:, positions] = values
    return Draws(variables, statistics, run.cmdstan_version)
