"""Corpora simulated from the model's prior, for simulation-based calibration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from zshrink.models.corpus.bins import Bins
from zshrink.models.corpus.cells import CellLayout, build_group_layout
from zshrink.models.corpus.components import Components
from zshrink.models.corpus.distribution import PublishedDistribution
from zshrink.models.corpus.model import WeightDesign
from zshrink.models.corpus.options import CorpusOptions
from zshrink.models.corpus.quantities import (
    QuantityCalculator,
    ShapeSet,
    Variables,
    draw_free_prior,
)
from zshrink.models.corpus.tree import build_design_data

GROUP_COUNT = 4
_KNOTS = np.linspace(-1.5, 1.5, 7)  # the scale indices of the simulated studies; their SD is 1
_LOG_SE_SD = 0.6
_REFINEMENT = 16  # z is uniform within bins this much finer than the model's


@dataclass(frozen=True)
class SimulatedCorpus:
    """Published results, and the single draw of the prior that they came from."""

    table: pd.DataFrame
    variables: Variables
    overall: PublishedDistribution


def simulate_corpus(options: CorpusOptions, size: int, rng: np.random.Generator) -> SimulatedCorpus:
    """With `by` there are four equal groups. With `by_precision` the slope is from -1 to 0.

    The table has `estimate` and `se` with `by_precision`, and else `z`; and each column of `by`.
    """
    bins = Bins(options.alpha, bool(options.signed))
    layout = _build_layout(options, rng)
    cell = np.arange(size) % layout.cell_group.size
    if options.components:
        variables = draw_free_prior(1, options.components, options.term_count, bins, rng)
        components = Components(variables["mu"], variables["tau"])
    else:
        classes = pd.DataFrame({"group": range(layout.group_count)})
        calculator = QuantityCalculator(
            ShapeSet(options.shape_names, bins.signed),
            options.term_count,
            layout,
            bins,
            np.bincount(cell, minlength=layout.cell_group.size),
            classes.assign(size=1.0, offset=0.0, slope=-1 / _LOG_SE_SD, log_se_sd=_LOG_SE_SD),
        )
        variables = calculator.draw_prior(1, rng)
        components = calculator.shapes.components
    overall = PublishedDistribution(
        variables["weights"], components, variables["selection_coefficients"], options.alpha
    )
    distributions = [overall]
    if "deviation" in variables:
        data = build_design_data(calculator)
        design = WeightDesign(data["knot_scaling"], data["weight_basis"], data["knot_covariates"])
        distributions = [
            PublishedDistribution(
                design.compute_weights(
                    variables["population_weights"], variables["deviation"][:, group], stratum
                ),
                components,
                variables["group_coefficients"][:, group],
                options.alpha,
            )
            for group, stratum in zip(layout.cell_group, layout.cell_stratum, strict=True)
        ]
    z = np.empty(size)
    fine_bins = Bins(options.alpha, signed=True, refinement=_REFINEMENT)
    for index, distribution in enumerate(distributions):
        z[cell == index] = distribution.draw_z(fine_bins, int((cell == index).sum()), rng)[0]
    table = pd.DataFrame({"z": z})
    if options.by_precision:
        stratum = layout.cell_stratum[cell]
        se = np.exp(-_LOG_SE_SD * _KNOTS)[stratum]
        table = pd.DataFrame({"estimate": z * se, "se": se})
    labels = np.array(list("abcd"))[layout.cell_group[cell]]
    return SimulatedCorpus(table.assign(**dict.fromkeys(options.by, labels)), variables, overall)


def _build_layout(options: CorpusOptions, rng: np.random.Generator) -> CellLayout:
    group_count = GROUP_COUNT if options.by else 1
    if not options.by_precision:
        return build_group_layout(group_count, bool(options.by))
    group, stratum = np.divmod(np.arange(group_count * _KNOTS.size), _KNOTS.size)
    log_scale_sd = _LOG_SE_SD * rng.random()
    return CellLayout(group, stratum, bool(options.by), _KNOTS, np.eye(_KNOTS.size), log_scale_sd)
