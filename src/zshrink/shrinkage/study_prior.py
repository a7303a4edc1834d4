"""The prior of each study: its scale, its direction and its source."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from zshrink.errors import InputError, warn
from zshrink.fits.loading import PriorLike, as_prior, resolve_prior_source
from zshrink.priors.base import Distribution
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import PUBLISHED, get_prior_label, get_published_name
from zshrink.studies.table import Studies
from zshrink.utils.validation import check_choice

type Direction = Literal["positive", "negative"]
DEFAULT_PRIOR = PUBLISHED["cauchy"].prior


@dataclass(frozen=True)
class StudyPriors:
    """The studies' priors. A study's effect is `compute_multiplier(se)` times a draw from its own.

    Attributes
    ----------
    parts
        Each prior, with the indices of the studies that it applies to.
    name
        A short label for the prior.
    on_effect
        Whether the prior is on the effect, and not on the SNR.
    direction
        "negative" where the prior is mirrored.
    is_default
        Whether the user named no prior.
    source
        The distribution or fit that the user's argument names.
    """

    parts: list[tuple[Distribution, np.ndarray]]
    name: str
    on_effect: bool
    direction: Direction
    is_default: bool
    source: PriorLike

    @property
    def sign(self) -> int:
        return -1 if self.direction == "negative" else 1

    @property
    def symmetric(self) -> bool:
        return all(prior.symmetric for prior, _ in self.parts)

    @property
    def one_sided(self) -> bool:
        """Whether the prior allows positive effects only, before any mirroring."""
        return all(prior.support[0] >= 0 for prior, _ in self.parts)

    def compute_multiplier(self, se: np.ndarray) -> np.ndarray:
        return self.sign * (np.ones_like(se) if self.on_effect else se)

    def __str__(self) -> str:
        text = f"{self.name} on the {'effect' if self.on_effect else 'SNR'}"
        if not self.symmetric:
            text += f", {self.direction} direction"
        return f"{text} (the default)" if self.is_default else text


def choose_priors(
    studies: Studies,
    snr_prior: PriorLike | None = None,
    effect_prior: PriorLike | None = None,
    direction: Direction = "positive",
    group: object = None,
) -> StudyPriors:
    """Check the user's options, and give each study its prior: by default Cauchy on the SNR."""
    if snr_prior is not None and effect_prior is not None:
        raise InputError("Give snr_prior or effect_prior, not both.")
    check_choice("direction", direction, Direction)
    given = next((p for p in (snr_prior, effect_prior) if p is not None), DEFAULT_PRIOR)
    source = resolve_prior_source(given)
    fit_name = f"the fit in {given}" if source is not given else "a corpus fit"
    all_rows = np.arange(len(studies))
    if effect_prior is not None:
        studies.require_one_measure("an effect prior")
    if group is not None and not hasattr(source, "priors_for"):
        raise InputError("group picks a prior from a fit made with by=. Give one as snr_prior.")
    if hasattr(source, "priors_for"):
        if effect_prior is not None:
            raise InputError(
                "A corpus fit gives a prior on the SNR. Pass it as snr_prior, or pass its "
                "to_effect_prior() as effect_prior."
            )
        parts = source.priors_for(studies, group)
        name = fit_name if group is None else f"{fit_name} (group {group})"
    elif hasattr(source, "to_effect_prior"):
        if effect_prior is None:
            raise InputError("This fit gives a prior on the effect. Pass it as effect_prior.")
        parts = [(source.to_effect_prior(), all_rows)]
        name = fit_name if source is not given else "a meta-analysis"
    else:
        prior = as_prior(source)
        parts = [(prior, all_rows)]
        name = get_prior_label(prior)
        if (
            effect_prior is not None
            and isinstance(prior, NormalMixture)
            and get_published_name(prior)
        ):
            warn(
                f"{name!r} describes SNRs, but was given as a prior on the effect. Meant snr_prior?"
            )
    is_default = snr_prior is None and effect_prior is None
    return StudyPriors(parts, name, effect_prior is not None, direction, is_default, source)
