"""What a corpus fit stores: its model, its data and its draws."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.models.corpus.bins import BinCounts, Bins
from zshrink.models.corpus.cells import CellLayout
from zshrink.models.corpus.components import Components
from zshrink.models.corpus.details import CorpusDetails
from zshrink.models.corpus.distribution import PublishedDistribution
from zshrink.models.corpus.migration import migrate_format_1
from zshrink.models.corpus.model import compute_tempering
from zshrink.models.corpus.observations import (
    compute_log_densities,
    impute_z,
    list_observation_keys,
)
from zshrink.models.corpus.quantities import QuantityCalculator, ShapeSet, draw_free_prior
from zshrink.models.corpus.standalone import build_standalone_program
from zshrink.models.corpus.tree import CLASS_COLUMNS, flatten_chains, get_dims
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.utils.codes import split_rows_by_code

type DrawsByName = Mapping[str, np.ndarray]  # with draws along the first axis


class StoredCorpusFit(Fit[CorpusDetails]):
    """The part of `CorpusFit` that reads its tree and implements the generative model."""

    details_class = CorpusDetails

    @classmethod
    def migrate(
        cls, tree: xr.DataTree, record: dict[str, Any], version: int
    ) -> tuple[xr.DataTree, dict[str, Any]]:
        return migrate_format_1(tree, record) if version == 1 else (tree, record)

    # The stored model and data

    @property
    def signed(self) -> bool:
        """Whether the prior may be asymmetric."""
        return self.record.details.signed

    @property
    def alpha(self) -> float:
        """The two-sided significance level."""
        return self.record.details.alpha

    @property
    def effective_size(self) -> float:
        """The number of results, with each study counted once."""
        return self.record.details.effective_size

    @cached_property
    def classes(self) -> pd.DataFrame:
        """A row for each effect measure in each group; `label` is None without groups."""
        table = pd.DataFrame(  # earlier versions stored no unit se
            {name: self._constants.get(f"class_{name}", np.nan) for name in CLASS_COLUMNS}
        )
        has_groups = self.record.details.by is not None
        return table.assign(label=self._constants["group"][table["group"]] if has_groups else None)

    @cached_property
    def counts(self) -> BinCounts:
        """The binned data."""
        names = ("bin_count", "censored_count", "censored_fraction")
        return BinCounts(Bins(self.alpha, self.signed), *map(self._constants.__getitem__, names))

    @cached_property
    def _constants(self) -> dict[Any, np.ndarray]:
        return {name: array.values for name, array in self.tree["constant_data"].variables.items()}

    @cached_property
    def _layout(self) -> CellLayout:
        return CellLayout(
            cell_group=self._constants["cell_group"],
            cell_stratum=self._constants["cell_stratum"],
            has_groups=self.record.details.by is not None and "weight_basis" in self._constants,
            knots=self._constants["knot_index"]
            if "weight_basis" in self._constants
            else np.zeros(1),
            knot_proportions=self._constants["knot_proportions"],
            log_scale_sd=self.record.details.log_scale_sd,
        )

    @cached_property
    def _is_sampled(self) -> np.ndarray:
        """Which components belong to a shape that has draws."""
        return self.get_draws("weights").any(axis=(0, 1))

    def _build_mixture(self, weights: np.ndarray) -> NormalMixture:
        parts = (weights, self._constants["mu"], self._constants["tau"])
        return NormalMixture(*(part[self._is_sampled] for part in parts))

    # The draws

    def thin_draws(self, max_count: int | None = None) -> dict[str, np.ndarray]:
        """Every posterior variable, at no more than `max_count` evenly spaced draws."""
        count = int(np.prod(self.draw_shape))
        index: Any = slice(None)
        if max_count is not None and max_count < count:
            index = np.linspace(0, count - 1, max_count).astype(np.intp)
        names = map(str, self.tree["posterior"].data_vars)
        return {name: flatten_chains(self.get_draws(name))[index] for name in names}

    def mixture_draws(
        self, max_count: int | None = None
    ) -> tuple[np.ndarray, Components, np.ndarray]:
        """Weights, components and selection ratio of at most `max_count` evenly spaced draws."""
        draws = self.thin_draws(max_count)
        distribution = self.build_distribution(draws)
        return distribution.weights, distribution.components, draws["selection_ratio"]

    def build_distribution(self, draws: DrawsByName) -> PublishedDistribution:
        """The distribution of published z under the whole corpus's mixture and selection."""
        return self._assemble_distribution(draws, draws["weights"], draws["selection_coefficients"])

    def build_cell_distribution(self, draws: DrawsByName, cell: int) -> PublishedDistribution:
        """The distribution of published z in one cell of `counts`."""
        return self.build_distribution(draws)

    def _assemble_distribution(
        self, draws: DrawsByName, weights: np.ndarray, coefficients: np.ndarray
    ) -> PublishedDistribution:
        if "tau" in draws:
            components = Components(draws["mu"], draws["tau"])
        else:
            is_used = draws["weights"].any(axis=0)
            components = Components(self._constants["mu"][is_used], self._constants["tau"][is_used])
            weights = weights[:, is_used]
        return PublishedDistribution(weights, components, coefficients, self.alpha)

    # The generative model

    @property
    def log_likelihood(self) -> float:
        """The maximized log likelihood; with draws, the posterior mean of that of the bins."""
        if (stored := self.record.details.log_likelihood) is not None:
            return stored
        return float(self._sum_log_likelihood(np.ones(len(self.counts.exact))).mean())

    @property
    def parameter_priors(self) -> dict[str, Distribution]:
        return {}

    @property
    def has_proper_priors(self) -> bool:
        return True

    @property
    def parameter_dims(self) -> dict[str, list[str]]:
        return {name: list(dims) for name, dims in get_dims(self._layout.has_groups).items()}

    @cached_property
    def observation_keys(self) -> np.ndarray:
        return list_observation_keys(self.counts)

    @cached_property
    def observed(self) -> xr.DataArray:
        """A z for each study, spread evenly within its bin; |z| unless the fit is signed."""
        z = impute_z(self.counts, self.observation_keys)
        return xr.DataArray(z, dims="observation", name="z")

    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        cells, columns = np.divmod(self.observation_keys[indices], self._column_count)
        values = np.empty((np.prod(self.draw_shape), indices.size))
        for rows in split_rows_by_code(cells):
            values[:, rows] = self._compute_log_densities(cells[rows[0]])[:, columns[rows]]
        return values.reshape(*self.draw_shape, -1)

    def compute_total_log_likelihood(self) -> np.ndarray:
        """The likelihood that Stan was given, which is tempered for fixed components."""
        return self._sum_log_likelihood(self._tempering)

    def compute_log_prior(self) -> np.ndarray:
        if not self.has_draws:
            raise InputError('This fit has no draws. Fit with method="nuts" to get them.')
        return self.get_array("sample_stats", "log_prior")

    def simulate_observations(
        self, parameters: Mapping[str, np.ndarray], indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        draws = {name: flatten_chains(values) for name, values in parameters.items()}
        cells = self.observation_keys[indices] // self._column_count
        z = np.empty((len(draws["weights"]), indices.size))
        for rows in split_rows_by_code(cells):
            distribution = self.build_cell_distribution(draws, cells[rows[0]])
            z[:, rows] = distribution.draw_z(self.counts.bins, rows.size, rng)
        return z.reshape(*parameters["weights"].shape[:2], -1)

    def sample_parameters_from_prior(
        self, size: int, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        details, counts = self.record.details, self.counts
        if details.component_count:
            return draw_free_prior(
                size, details.component_count, details.term_count, counts.bins, rng
            )
        shapes = ShapeSet(list(details.shapes), self.signed)
        calculator = QuantityCalculator(
            shapes, details.term_count, self._layout, counts.bins, counts.cell_sizes, self.classes
        )
        return calculator.draw_prior(size, rng)

    def build_stan_program(self) -> tuple[str, dict[str, Any]]:
        if "class_se_quantiles" not in self._constants:  # format 1 had another model
            return self.record.stan_code, self.record.stan_data
        return build_standalone_program(
            self.record.details,
            self.record.stan_data,
            self.counts,
            self._tempering,
            self._is_sampled,
        )

    def get_comparable_data(self) -> dict[str, np.ndarray]:
        """The histogram of |z| as reported, which doesn't depend on the model."""
        if "reported_count" in self._constants:
            return {"z_count": self._constants["reported_count"].round(6)}
        counts = self.get_observed("z_count")
        if self.signed:
            negative, positive = np.split(counts, 2)
            counts = negative[::-1] + positive
        interval_total = self.get_observed("interval_count").sum()
        return {"z_count": np.append(counts, interval_total).round(6)}

    @property
    def _column_count(self) -> int:
        return len(self.counts.bins) + len(self.counts.fractions)

    @property
    def _tempering(self) -> np.ndarray:
        if self.record.details.component_count:
            return np.ones(1)
        return compute_tempering(self.counts, self._layout)

    def _compute_log_densities(self, cell: int) -> np.ndarray:
        """Observations are sorted by cell and requested in blocks, so the last cell is kept."""
        last_cell, values = vars(self).get("_last_densities", (None, None))
        if cell != last_cell:
            distribution = self.build_cell_distribution(self.thin_draws(), cell)
            probabilities = distribution.compute_bin_probabilities(self.counts.bins)
            values = compute_log_densities(self.counts, probabilities)
            self._last_densities = cell, values
        return values

    def _sum_log_likelihood(self, factors: np.ndarray) -> np.ndarray:
        counts = np.hstack([self.counts.exact, self.counts.censored]) * factors[:, None]
        terms = [self._compute_log_densities(cell) @ own for cell, own in enumerate(counts)]
        return np.sum(terms, axis=0).reshape(self.draw_shape)
