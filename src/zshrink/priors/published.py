"""Priors on the signal-to-noise ratio that others have estimated and published."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from zshrink.priors.base import Distribution
from zshrink.priors.citations import CITATIONS
from zshrink.priors.families import Cauchy
from zshrink.priors.mixture import NormalMixture

if TYPE_CHECKING:
    import pandas as pd

_MAX_LABEL_LENGTH = 60


@dataclass(frozen=True)
class Published:
    """A prior, the corpus it describes, its source, and whether it allows for selection."""

    prior: Distribution
    corpus: str
    source: str
    selection_corrected: bool = False

    def __str__(self) -> str:
        text = f"{self.corpus[:1].upper()}{self.corpus[1:]}. Source: {self.source}."
        correction = "Corrected" if self.selection_corrected else "Not corrected"
        is_fitted = isinstance(self.prior, NormalMixture)
        return f"{text} {correction} for selection." if is_fitted else text


PUBLISHED = {
    name: Published(NormalMixture(*components), corpus, source, selection_corrected)
    for name, (components, corpus, source, selection_corrected) in CITATIONS.items()
}
PUBLISHED["cauchy"] = Published(
    Cauchy(0, 1), "no corpus: the last resort, where no field's prior applies", "zshrink's default"
)


def published_priors() -> "pd.DataFrame":  # noqa: UP037 (inspect.signature would need pandas)
    """List the published priors on the signal-to-noise ratio.

    Returns
    -------
    pandas.DataFrame
        A row for each name, which serves wherever a prior is taken. The columns are the `prior`,
        the `corpus` it describes, its `source`, and whether it is `selection_corrected`: whether
        its fit allowed for significant results being published more often.

    Examples
    --------
    >>> zs.published_priors().loc["psychology", "prior"]
    NormalMixture(weights=[0.57, 0.43], means=[0, 0], sds=[0.7, 4])
    """
    import pandas as pd  # the distributions themselves need only NumPy and SciPy

    rows = {name: asdict(entry) for name, entry in PUBLISHED.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")


def get_published_name(prior: Distribution) -> str | None:
    """The name under which `prior` is published, if it is."""
    return next((name for name, entry in PUBLISHED.items() if entry.prior == prior), None)


def get_prior_label(prior: Distribution) -> str:
    """A few words that name `prior` in output: "cochrane", "cauchy(0, 1)" or a description."""
    if not isinstance(prior, NormalMixture):
        return str(prior)
    if name := get_published_name(prior):
        return name
    if prior.weights.size == 1 or len(str(prior)) <= _MAX_LABEL_LENGTH:
        return str(prior)
    return f"a mixture of {prior.weights.size} normals"


def describe_prior(prior: Distribution) -> str:
    """The label of `prior` as a sentence, followed by its corpus and source if it is published."""
    name = get_published_name(prior)
    return f"{get_prior_label(prior)}." + (f" {PUBLISHED[name]}" if name else "")
