"""The variables that a fit stores and reports, computed from draws of the model's parameters.

Here draws lie along the first axis. They may come from the posterior or from the prior.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from zshrink.inference.field_results import MixtureBand
from zshrink.inference.field_summaries import compute_magnitude_quantile, summarize_mixture_fields
from zshrink.inference.power import compute_power
from zshrink.models.corpus.averaging import compute_shape_log_odds
from zshrink.models.corpus.bins import Bins
from zshrink.models.corpus.cells import CellLayout, interpolate_knots
from zshrink.models.corpus.components import Components, normalize_weights
from zshrink.models.corpus.free_components import draw_free_mixtures
from zshrink.models.corpus.model import CorpusModel, Parameters
from zshrink.models.corpus.selection import average_terms, draw_selection
from zshrink.models.corpus.shapes import Shape, ShapeName, get_shape

type Variables = dict[str, np.ndarray]

GROUP_QUANTITIES = ("group_median_power", "group_mean_power", "group_shrinkage_at_2")
# Shrinkage is also reported at these numbers of SDs from the mean log se.
PRECISION_QUANTITIES = {"shrinkage_at_2_small_se": -1.0, "shrinkage_at_2_large_se": 1.0}


@dataclass(frozen=True, eq=False)
class ShapeSet:
    """The candidate shapes of a fit, whose unfolded components it stores one after another."""

    names: Sequence[ShapeName]
    signed: bool

    @cached_property
    def shapes(self) -> list[Shape]:
        return [get_shape(name, self.signed) for name in self.names]

    @cached_property
    def components(self) -> Components:
        parts = (shape.unfolded_components for shape in self.shapes)
        return Components(*map(np.concatenate, zip(*parts, strict=True)))

    def embed_weights(self, shape: Shape, weights: np.ndarray) -> np.ndarray:
        """One shape's weights, as weights of all the components."""
        blocks = [
            each.unfolding if each is shape else np.zeros((len(each.unfolding), len(shape)))
            for each in self.shapes
        ]
        return weights @ np.vstack(blocks).T


@dataclass(frozen=True, eq=False)
class QuantityCalculator:
    """What is needed, besides the parameters, to compute a fit's variables."""

    shapes: ShapeSet
    term_count: int
    layout: CellLayout
    bins: Bins
    cell_sizes: np.ndarray
    classes: pd.DataFrame

    def compute_variables(
        self, model: CorpusModel, parameters: Parameters, amplitude: np.ndarray
    ) -> tuple[Variables, np.ndarray]:
        """One shape's variables, and the mean over its draws of each group's weights."""
        shape = model.shape
        coefficients = model.compute_group_selection(parameters)
        coefficients = coefficients * model.build_selection_scales(amplitude)
        variables: dict[str, np.ndarray] = {}
        weights = parameters.weights
        group_means = weights.mean(axis=0, keepdims=True)
        if model.deviation_kinds.size:
            variables, weights, group_means = self._compute_groups(model, parameters, coefficients)
        proportions = normalize_weights(np.bincount(self.layout.cell_group, self.cell_sizes))
        # Apart from shrinkage, a component has the same quantities as the pair that it stands for.
        variables |= summarize_mixture_fields(weights, shape.means, shape.sds, self.bins.alpha)
        variables["shrinkage_at_2"] = _compute_shrinkage_at_2(shape, weights)
        variables["weights"] = self.shapes.embed_weights(shape, weights)
        variables |= describe_selection(proportions @ coefficients)
        return variables, self.shapes.embed_weights(shape, group_means)

    def draw_prior(self, count: int, rng: np.random.Generator) -> Variables:
        """Prior draws of every variable, with the deviations' SDs at their prior values."""
        selection = draw_selection(count, self.term_count, rng)
        log_odds = compute_shape_log_odds(self.shapes.names, selection[:, :1].sum(axis=1))
        choice = np.argmax(log_odds + rng.gumbel(size=log_odds.shape), axis=1)
        parts = {}
        for index in np.unique(choice):
            model = CorpusModel(self.shapes.shapes[index], self.term_count, self.layout)
            own = selection[choice == index]
            sds = model.prior_deviation_sds
            deviation = rng.normal(0, sds, (len(own), self.layout.group_count, sds.size))
            parameters = Parameters(model.shape.draw_weights(len(own), rng), own, deviation)
            log_ratio = model.compute_group_selection(parameters)[..., :1].sum(axis=-1)
            amplitude = -np.expm1(np.minimum(log_ratio, 0))
            parts[index], _ = self.compute_variables(model, parameters, amplitude)
        return interleave_variables(parts, choice)

    def _compute_groups(
        self, model: CorpusModel, parameters: Parameters, coefficients: np.ndarray
    ) -> tuple[Variables, np.ndarray, np.ndarray]:
        """The groups' variables, the whole corpus's weights, and each group's mean weights."""
        layout, shape = self.layout, model.shape
        probabilities = self.bins.compute_probabilities(shape.components)
        terms = average_terms(self.bins, self.term_count)
        total = np.zeros_like(parameters.weights)
        by_group = []
        group_means = []
        for group in range(layout.group_count):
            deviation = parameters.deviation[:, group]
            published = np.exp(coefficients[:, group] @ terms.T) @ probabilities
            mass = np.zeros_like(total)  # the number of studies before selection, by component
            for cell in np.flatnonzero(layout.cell_group == group):
                stratum = layout.cell_stratum[cell]
                weights = model.design.compute_weights(parameters.weights, deviation, stratum)
                mass += weights * self.cell_sizes[cell] / np.vecdot(weights, published)[:, None]
            total += mass
            weights = normalize_weights(mass)
            group_means.append(weights.mean(axis=0))
            quantities = self._summarize_group(shape, weights) if layout.has_groups else {}
            if layout.has_strata:
                quantities |= self._summarize_precision(model, parameters, group)
            by_group.append(quantities)
        variables = {name: np.stack([own[name] for own in by_group], -1) for name in by_group[0]}
        if not layout.has_groups:
            variables = {name: values[:, 0] for name, values in variables.items()}
        selection = describe_selection(coefficients)
        variables["group_selection_ratio"] = selection["selection_ratio"]
        # Single precision halves the size of the largest arrays, and Stan wrote only six digits.
        variables["group_coefficients"] = selection["selection_coefficients"].astype(np.float32)
        variables["deviation"] = parameters.deviation.astype(np.float32)
        variables["population_weights"] = self.shapes.embed_weights(shape, parameters.weights)
        return variables, normalize_weights(total), np.array(group_means)

    def _summarize_group(self, shape: Shape, weights: np.ndarray) -> Variables:
        every = MixtureBand(weights, shape.means, shape.sds, 0, np.inf)
        significant = MixtureBand(weights, shape.means, shape.sds, self.bins.cutoff, np.inf)
        median = compute_magnitude_quantile(every, 0.5)
        return {
            "group_median_power": compute_power(median, self.bins.alpha),
            "group_mean_power": significant.probability,
            "group_shrinkage_at_2": _compute_shrinkage_at_2(shape, weights),
        }

    def _summarize_precision(
        self, model: CorpusModel, parameters: Parameters, group: int
    ) -> Variables:
        classes = self.classes[self.classes["group"] == group]
        shifts = np.outer(
            list(PRECISION_QUANTITIES.values()), classes["slope"] * classes["log_se_sd"]
        )
        proportions = interpolate_knots(classes["offset"].to_numpy() + shifts, self.layout.knots)
        design = model.knot_design.mix_strata(
            normalize_weights(classes["size"].to_numpy()) @ proportions
        )
        deviation = parameters.deviation[:, group]
        return {
            name: _compute_shrinkage_at_2(
                model.shape, design.compute_weights(parameters.weights, deviation, index)
            )
            for index, name in enumerate(PRECISION_QUANTITIES)
        }


def _compute_shrinkage_at_2(shape: Shape, weights: np.ndarray) -> np.ndarray:
    components = shape.unfolded_components
    density = np.exp(components.compute_log_density(np.array([2.0])))[0]
    variance = components.sds**2
    posterior_means = (components.means + 2 * variance) / (1 + variance)
    numerator = weights @ (density * posterior_means @ shape.unfolding)
    return numerator / (weights @ (density @ shape.unfolding)) / 2


def describe_selection(coefficients: np.ndarray) -> Variables:
    """The variables of a selection function. Without selection, it has a step of size 0."""
    if not coefficients.shape[-1]:
        coefficients = np.zeros((*coefficients.shape[:-1], 1))
    return {"selection_ratio": np.exp(coefficients[..., 0]), "selection_coefficients": coefficients}


def describe_free_mixtures(
    weights: np.ndarray, components: Components, coefficients: np.ndarray, alpha: float
) -> Variables:
    """The variables of mixtures with free components, which are sorted by SD."""
    order = np.argsort(components.sds, axis=-1)
    unsorted = {"weights": weights, "mu": components.means, "tau": components.sds}
    variables = {name: np.take_along_axis(values, order, -1) for name, values in unsorted.items()}
    fields = summarize_mixture_fields(weights, components.means, components.sds, alpha)
    return fields | variables | describe_selection(coefficients)


def draw_free_prior(
    count: int, component_count: int, term_count: int, bins: Bins, rng: np.random.Generator
) -> Variables:
    weights, components = draw_free_mixtures(count, component_count, bins.signed, rng)
    coefficients = draw_selection(count, term_count, rng)
    return describe_free_mixtures(weights, components, coefficients, bins.alpha)


def interleave_variables(parts: Mapping[int, Variables], choice: np.ndarray) -> Variables:
    """Combine each shape's variables; `choice` has the key in `parts` of each draw."""
    first = next(iter(parts.values()))
    variables = {
        name: np.empty((choice.size, *values.shape[1:]), values.dtype)
        for name, values in first.items()
    }
    for index, part in parts.items():
        for name, values in part.items():
            variables[name][choice == index] = values
    return variables
