"""A fit as a generative model: its densities and simulations, and the ArviZ groups they give."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from math import prod

import numpy as np
import xarray as xr

from zshrink.errors import InputError, warn
from zshrink.fits.leave_one_out import (
    MAX_ALWAYS_REFITTED,
    MAX_PARETO_K,
    LeaveOneOut,
    estimate_left_out_densities,
)
from zshrink.fits.storage import Storable
from zshrink.fits.tree import SAMPLE_DIMS, build_tree, flatten_draws
from zshrink.priors.base import Distribution
from zshrink.utils.progress import track_progress

# Limits on draws times observations.
MAX_POINTWISE_VALUES = 200_000_000  # in `log_likelihood_draws`: 1.6 GB
MAX_GROUP_VALUES = 40_000_000  # in each pointwise group of `idata`: 320 MB
_BLOCK_VALUES = 250_000  # in one call of a model's method
_PRIOR_DRAWS = 1000
# ArviZ's functions create dimensions with these names, and fail on data that already have them.
_RESERVED_DIMS = {"component": "mixture_component", "group": "group_name"}

type Parameters = Mapping[str, np.ndarray]


class GenerativeModel[DetailsT](Storable[DetailsT], ABC):
    """The probabilistic half of `Fit`. It works from `tree` and `record` alone."""

    # What each model must define.

    @property
    @abstractmethod
    def parameter_priors(self) -> dict[str, Distribution]:
        """The prior of each parameter that has an independent one."""

    @property
    @abstractmethod
    def observed(self) -> xr.DataArray:
        """The outcome: a named array with one value for each observation."""

    @abstractmethod
    def compute_log_likelihood(self, indices: np.ndarray) -> np.ndarray:
        """The log likelihood of these observations, shaped (chain, draw, observation)."""

    # What a model may override.

    def simulate_observations(
        self, parameters: Parameters, indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Replicates of these observations, shaped (chain, draw, observation).

        `parameters` are draws of the posterior or the prior, each shaped (chain, draw, ...).
        Every model needs this, unless it overrides `build_idata`.
        """
        raise NotImplementedError

    def sample_parameters_from_prior(
        self, size: int, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """Draws, shaped (size, ...), of each posterior variable whose prior is proper."""
        priors = self.parameter_priors
        return {name: prior.rvs(size, rng) for name, prior in priors.items() if prior.proper}

    @property
    def has_proper_priors(self) -> bool:
        """Whether the prior predictive distribution exists."""
        priors = self.parameter_priors.values()
        return bool(priors) and all(prior.proper for prior in priors)

    @property
    def parameter_dims(self) -> dict[str, list[str]]:
        """The dimensions, after chain and draw, of each variable of the prior that has any."""
        return {}

    @property
    def observation_keys(self) -> np.ndarray:
        """An integer for each observation. Equal keys mean equal log likelihoods."""
        return np.arange(self.observed.size)

    def compute_log_prior(self) -> np.ndarray:
        """The joint log prior density, shaped (chain, draw)."""
        draws = self.quantity_draws
        return np.sum([p.logpdf(draws[name]) for name, p in self.parameter_priors.items()], axis=0)

    def compute_total_log_likelihood(self) -> np.ndarray:
        """The log likelihood of all the observations, shaped (chain, draw)."""
        _, indices, counts = np.unique(self.observation_keys, return_index=True, return_counts=True)
        total = np.zeros(self.draw_shape)
        for block in _split_range(indices.size, total.size, "Log likelihood"):
            total += self.compute_log_likelihood(indices[block]) @ counts[block]
        return total

    def refit_left_out(self, index: int) -> float | None:
        """The exact log density of one observation given the others, if the model has it."""
        return None

    def compute_leave_one_out(self) -> LeaveOneOut | None:
        """Each observation's log density given the others; None for a point estimate.

        By importance sampling, and by `refit_left_out` where that is unreliable.
        """
        if not self.quantity_draws or self.observed.size < 2:
            return None
        keys = self.observation_keys
        _, indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        log_densities, pareto_k = np.empty((2, indices.size))
        for block in _split_range(indices.size, prod(self.draw_shape), "Leave-one-out"):
            log_likelihood = self.compute_log_likelihood(indices[block])
            log_densities[block], pareto_k[block] = estimate_left_out_densities(log_likelihood)
        is_unreliable = ~(pareto_k <= MAX_PARETO_K)
        refits = 0
        positions = np.flatnonzero(is_unreliable | (keys.size <= MAX_ALWAYS_REFITTED))
        for position in track_progress(positions, "Refitting"):
            if (exact := self.refit_left_out(int(indices[position]))) is not None:
                log_densities[position] = exact
                is_unreliable[position] = False
                refits += 1
        unreliable = int(is_unreliable[inverse].sum())
        return LeaveOneOut(self.observed.values, log_densities[inverse], refits, unreliable)

    # What all models share.

    def get_array(self, group: str, name: str) -> np.ndarray:
        """A variable or coordinate in one of the stored groups."""
        return self.tree.children[group].variables[name].values

    def get_draws(self, name: str) -> np.ndarray:
        """A posterior variable, shaped (chain, draw, ...)."""
        return self.get_array("posterior", name)

    def get_observed(self, name: str) -> np.ndarray:
        """A variable or coordinate of the observed data."""
        return self.get_array("observed_data", name)

    @property
    def draw_shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        if "posterior" not in self.tree.children:
            raise InputError('This fit has no draws. Fit with method="nuts" to get them.')
        sizes = self.tree.children["posterior"].sizes
        return sizes["chain"], sizes["draw"]

    @cached_property
    def quantity_draws(self) -> dict[str, np.ndarray]:
        """The draws of each summary row, shaped (chain, draw); empty for a point estimate."""
        posterior = self.tree.children.get("posterior")
        if posterior is None or posterior.sizes["draw"] == 1:
            return {}
        return flatten_draws(posterior, self.record.reported)

    def log_likelihood_draws(self, rows: slice = slice(None)) -> xr.DataArray:
        """Compute each observation's log likelihood at each draw.

        Parameters
        ----------
        rows : slice, optional
            The observations to include, by position. By default all.

        Returns
        -------
        xarray.DataArray
            With dimensions `chain`, `draw` and `observation`.

        Raises
        ------
        InputError
            If draws times observations exceeds 200 million.
        """
        indices = np.arange(self.observed.size)[rows]
        if (size := prod(self.draw_shape) * indices.size) > MAX_POINTWISE_VALUES:
            raise InputError(
                f"Draws x observations can be at most {MAX_POINTWISE_VALUES:,} for the pointwise "
                f"log likelihood, not {size:,}. Select some observations with rows=."
            )
        labels = {"observation": self.observed[self.observed.dims[0]].values[indices]}
        values = self._compute_in_blocks(indices)
        return xr.DataArray(values, labels, (*SAMPLE_DIMS, "observation"))

    def total_log_likelihood_draws(self) -> xr.DataArray:
        """The log likelihood of all the data, with dimensions `chain` and `draw`."""
        return xr.DataArray(self.compute_total_log_likelihood(), dims=SAMPLE_DIMS)

    def log_prior_draws(self) -> xr.DataArray:
        """The joint log prior density, with dimensions `chain` and `draw`."""
        return xr.DataArray(self.compute_log_prior(), dims=SAMPLE_DIMS)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws and data as ArviZ's `DataTree`, completed on first use.

        It gains `log_likelihood`, `log_prior` and `posterior_predictive` if there are draws,
        `prior` for the proper priors, and `prior_predictive` if all are proper. A pointwise group
        holds at most 40 million values: beyond that, a fixed random subset of the observations.
        """
        return self.build_idata(_PRIOR_DRAWS, self.record.seed or 0)

    def build_idata(self, prior_draws: int, seed: int) -> xr.DataTree:
        """`idata`, with this many draws of the prior, and this seed for all simulations."""
        rng = np.random.default_rng(seed)
        draw_count = prod(self.draw_shape) if self.quantity_draws else 0
        indices = _select_observations(self.observed.size, max(draw_count, prior_draws))
        name = str(self.observed.name)
        pointwise = {"observed_data": self.observed.values[indices]}
        idata = self.tree.copy()
        if prior := self.sample_parameters_from_prior(prior_draws, rng):
            prior = {key: draws[None] for key, draws in prior.items()}
            coords = {
                str(dim): labels.values
                for node in self.tree.leaves
                for dim, labels in node.coords.items()
                if dim not in SAMPLE_DIMS
            }
            idata.update(build_tree({"prior": prior}, self.parameter_dims, coords).children)
        if self.has_proper_priors:
            pointwise["prior_predictive"] = self._simulate_in_blocks(prior, indices, rng)
        if draw_count:
            posterior = {str(k): x.values for k, x in self.tree["posterior"].data_vars.items()}
            pointwise["posterior_predictive"] = self._simulate_in_blocks(posterior, indices, rng)
            pointwise["log_likelihood"] = self._compute_in_blocks(indices)
            idata.update(build_tree({"log_prior": self._split_log_prior(posterior)}).children)
        # ArviZ expects replicates of every variable in `observed_data`.
        others = self.tree["observed_data"].to_dataset().drop_vars(name, errors="ignore")
        if others.data_vars:
            constants = self.tree.children.get("constant_data", xr.DataTree()).to_dataset()
            idata["constant_data"] = constants.merge(others, compat="override", join="exact")
        dim = str(self.observed.dims[0])
        groups = {group: {name: values} for group, values in pointwise.items()}
        labels = {dim: self.observed[dim].values[indices]}
        idata.update(build_tree(groups, {name: [dim]}, labels).children)
        return idata.map_over_datasets(_rename_reserved_dims)

    def _compute_in_blocks(self, indices: np.ndarray) -> np.ndarray:
        values = np.empty((*self.draw_shape, indices.size))
        for block in _split_range(indices.size, prod(self.draw_shape), "Log likelihood"):
            values[..., block] = self.compute_log_likelihood(indices[block])
        return values

    def _simulate_in_blocks(
        self, parameters: Parameters, indices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        shape = next(iter(parameters.values())).shape[:2]
        # ArviZ plots integers as a discrete distribution.
        values = np.empty((*shape, indices.size), self.observed.dtype)
        for block in _split_range(indices.size, prod(shape), "Simulating"):
            values[..., block] = self.simulate_observations(parameters, indices[block], rng)
        return values

    def _split_log_prior(self, posterior: Parameters) -> dict[str, np.ndarray]:
        """A term for each parameter if their sum is the joint log prior, and else that alone."""
        joint = self.compute_log_prior()
        priors = self.parameter_priors
        if priors and all(name in posterior and posterior[name].ndim == 2 for name in priors):
            terms = {name: prior.logpdf(posterior[name]) for name, prior in priors.items()}
            if np.allclose(sum(terms.values()), joint):
                return terms
        return {"joint": joint}


def _rename_reserved_dims(dataset: xr.Dataset) -> xr.Dataset:
    return dataset.rename({old: new for old, new in _RESERVED_DIMS.items() if old in dataset.dims})


def _split_range(count: int, draw_count: int, description: str) -> Iterator[slice]:
    """Blocks of `count` observations, small enough to bound temporary arrays over the draws."""
    width = _BLOCK_VALUES // draw_count + 1
    for start in track_progress(range(0, count, width), description):
        yield slice(start, start + width)


def _select_observations(count: int, draw_count: int) -> np.ndarray:
    """All the observations, or a subset that is the same for every fit of this size."""
    limit = MAX_GROUP_VALUES // draw_count
    if count <= limit:
        return np.arange(count)
    warn(
        f"The pointwise groups hold a random {limit:,} of the {count:,} observations, so ArviZ's "
        "loo and likelihood sensitivity describe that subset. zshrink.compare uses them all."
    )
    return np.sort(np.random.default_rng(0).permutation(count)[:limit])
