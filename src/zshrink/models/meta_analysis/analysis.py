"""A meta-analysis with its labels, to and from a fit's stored arrays."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from zshrink.fits.tree import build_tree
from zshrink.models.meta_analysis.counts import COUNT_NAMES, CountLikelihood
from zshrink.models.meta_analysis.model import Bias, MetaModel, Moderators, Parameters
from zshrink.priors.parsing import parse_prior

DIMS = {
    **{name: ["study"] for name in ("theta", "estimate", "se", *COUNT_NAMES)},
    **{name: ["study"] for name in ("cluster_index", "subgroup_index", "bias_predictor")},
    "cluster_effect": ["cluster"],
    "beta": ["coefficient"],
    "subgroup_mean": ["subgroup"],
    "design": ["study", "coefficient"],
}
# Those of an adjusted fit whose saved details list none.
_ORIGINAL_SUBMODELS = dict.fromkeys(("", "gamma", "omega", "gamma omega"), 0.25)


@dataclass(frozen=True)
class PoolDetails:
    """What a `PoolFit` stores besides its arrays.

    Attributes
    ----------
    priors : dict of str to str
        The text of the priors on `mu` and, except for a common effect, `tau`.
    count_measure : str or None
        The measure of the exact likelihood; None for a normal likelihood.
    labels : dict of str to list of str, or None
        The labels along each of the dimensions `cluster`, `coefficient` and `subgroup` in use.
    direction : int or None
        The sign that publication favors, if the fit is adjusted for bias.
    cluster_column : str or None
        The column that the user named as the upper level of a multilevel model.
    bias_submodels : dict of str to float, or None
        As `Bias.submodels`, if the fit is adjusted for bias.
    """

    is_ratio: bool
    priors: dict[str, str]
    measure: str | None = None
    count_measure: str | None = None
    slope_sd: float | None = None
    labels: dict[str, list[str]] | None = None
    direction: int | None = None
    cluster_column: str | None = None
    bias_submodels: dict[str, float] | None = None


@dataclass(frozen=True)
class Analysis:
    """A model, with each row's label and counts. `labels` is as in `PoolDetails`."""

    model: MetaModel
    row_labels: np.ndarray
    counts: np.ndarray | None = None
    subgroup_index: np.ndarray | None = None
    labels: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_tree(cls, tree: xr.DataTree, details: PoolDetails) -> Analysis:
        arrays = {
            name: variable.values
            for group in ("observed_data", "constant_data")
            if group in tree.children
            for name, variable in tree.children[group].variables.items()
        }
        estimate, se = arrays["estimate"], arrays["se"]
        counts = likelihood = moderators = bias = None
        if COUNT_NAMES[0] in arrays:
            counts = np.column_stack([arrays[name] for name in COUNT_NAMES]).astype(float)
            if details.count_measure:
                likelihood = CountLikelihood(details.count_measure, counts, estimate, se)
        if details.slope_sd is not None:
            moderators = Moderators.from_design(arrays["design"], details.slope_sd)
        if details.direction is not None:
            submodels = details.bias_submodels or _ORIGINAL_SUBMODELS
            bias = Bias(details.direction, arrays.get("bias_predictor", se), submodels)
        priors = {name: parse_prior(text) for name, text in details.priors.items()}
        model = MetaModel(
            estimate,
            se,
            mu_prior=priors["mu"],
            tau_prior=priors.get("tau"),
            cluster=arrays.get("cluster_index"),
            moderators=moderators,
            counts=likelihood,
            bias=bias,
        )
        return cls(
            model, arrays["study"], counts, arrays.get("subgroup_index"), details.labels or {}
        )

    def build_details(
        self, measure: str | None, is_ratio: bool, cluster_column: Hashable
    ) -> PoolDetails:
        model = self.model
        priors = {"mu": model.mu_prior, "tau": model.tau_prior}
        return PoolDetails(
            is_ratio,
            {name: str(prior) for name, prior in priors.items() if prior is not None},
            measure,
            count_measure=model.counts.measure if model.counts else None,
            slope_sd=model.slope_sd if model.moderators else None,
            labels=self.labels or None,
            direction=model.bias.direction if model.bias else None,
            bias_submodels=model.bias.submodels if model.bias else None,
            cluster_column=str(cluster_column)
            if cluster_column and self.labels.get("cluster")
            else None,
        )

    def build_tree(self, **groups: Parameters) -> xr.DataTree:
        """The data's groups, beside the given ones."""
        model = self.model
        observed = {"estimate": model.estimate, "se": model.se}
        if self.counts is not None:
            for name, values in zip(COUNT_NAMES, self.counts.T, strict=True):
                observed[name] = values.astype(int) if (values % 1 == 0).all() else values
        optional = {
            "cluster_index": model.cluster,
            "design": model.moderators.design if model.moderators else None,
            "subgroup_index": self.subgroup_index,
            "bias_predictor": model.bias.predictor if model.bias else None,
        }
        groups["observed_data"] = observed
        if constants := {name: array for name, array in optional.items() if array is not None}:
            groups["constant_data"] = constants
        return build_tree(groups, DIMS, {"study": self.row_labels, **self.labels})

    @property
    def reported(self) -> list[str]:
        """The posterior variables in the summary."""
        model = self.model
        applies = {
            "theta_new": model.tau_prior is not None,
            "beta": model.moderators is not None,
            "subgroup_mean": self.subgroup_index is not None,
        }
        bias_names = model.bias.free_masks if model.bias else ()
        return ["mu", *model.sd_names, *filter(applies.get, applies), *bias_names]

    @property
    def cluster_labels(self) -> np.ndarray:
        """A label for each of the model's clusters, which are the rows under a common effect."""
        if self.model.cluster is None:
            return self.row_labels
        return np.array(self.labels["cluster"], dtype=object)

    @property
    def study_count(self) -> int:
        return len(self.labels.get("cluster", self.row_labels))

    @property
    def subgroup_contrasts(self) -> np.ndarray:
        """For each subgroup, its row of the design matrix."""
        assert self.model.moderators is not None and self.subgroup_index is not None
        _, first_rows = np.unique(self.subgroup_index, return_index=True)
        return self.model.moderators.design[first_rows]

    def drop_cluster(self, index: int) -> Analysis:
        """The model without one cluster, with only the labels that a refit needs."""
        rows = self.model.cluster_index != index
        labels = {name: values for name, values in self.labels.items() if name == "coefficient"}
        return Analysis(self.model.select_rows(rows), self.row_labels[rows], labels=labels)
