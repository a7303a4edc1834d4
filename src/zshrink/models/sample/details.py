"""The saved description of a sample's model."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class SampleDetails:
    """`fit_sample`'s model keywords, with each prior as text. None marks an unused keyword."""

    likelihood: str
    mu: str
    sigma: str | None = None
    precision: str | None = None
    outlier_share: Sequence[float] | None = None
    outlier_scale: str | None = None
    outlier_scale_min: float | None = None
    df: str | float | None = None
