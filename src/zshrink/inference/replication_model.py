"""How a replication's true effect relates to the original's."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from zshrink.errors import InputError
from zshrink.utils.formatting import format_intervals
from zshrink.utils.validation import check_finite

MAX_PARAMETER = 10.0  # a larger slope or heterogeneity is an input error, such as a percentage


@dataclass(frozen=True)
class Replication:
    """A replication's true effect is the original's times a Normal(slope, heterogeneity) factor.

    `Replication()` is the exact replication. A slope below 1 says that true effects tend to be
    smaller the second time; heterogeneity says by what fraction of the original effect they vary.
    Neither has units, and a true effect of 0 stays 0. `fit_replication` estimates both.

    Parameters
    ----------
    slope
        The mean of the factor, from 0 to 10.
    heterogeneity
        The SD of the factor, from 0 to 10.

    Raises
    ------
    InputError
        If a parameter is not a number in its range.

    Examples
    --------
    >>> print(zs.Replication(slope=0.7, heterogeneity=0.5))
    slope 0.7, heterogeneity 0.5
    """

    slope: float = 1.0
    heterogeneity: float = 0.0

    def __post_init__(self) -> None:
        for name in ("slope", "heterogeneity"):
            value = check_finite(name, getattr(self, name))
            if not 0 <= value <= MAX_PARAMETER:
                raise InputError(f"{name} must be from 0 to {MAX_PARAMETER:g}, not {value:g}.")
            object.__setattr__(self, name, value)

    @property
    def is_exact(self) -> bool:
        return (self.slope, self.heterogeneity) == (1, 0)

    def compute_z_moments(
        self, snr: ArrayLike, multiple: ArrayLike = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the mean and SD of z in a replication with `multiple` times the sample."""
        # The limit keeps the square finite; np.hypot would need none, but is ten times slower.
        exact_mean = np.clip(np.sqrt(np.asarray(multiple)) * snr, -1e150, 1e150)
        return self.slope * exact_mean, np.sqrt(1 + (self.heterogeneity * exact_mean) ** 2)

    @property
    def name(self) -> str | None:
        """The name that `replication=` takes for this model, if it has one."""
        key = (self.slope, self.heterogeneity)
        return next((name for name, m in NAMED.items() if (m.slope, m.heterogeneity) == key), None)

    def __str__(self) -> str:
        return self.name or f"slope {self.slope:.3g}, heterogeneity {self.heterogeneity:.3g}"


@dataclass(frozen=True, kw_only=True)
class FittedReplication(Replication):
    """A `Replication` that was estimated from pairs of studies, as by `fit_replication`.

    Attributes
    ----------
    slope_interval, heterogeneity_interval : tuple of float
        Approximate 95% confidence intervals.
    pairs : int
        The number of pairs used.
    source : str
        Where the pairs came from, if they weren't the user's.
    """

    slope_interval: tuple[float, float]
    heterogeneity_interval: tuple[float, float]
    pairs: int
    source: str = ""

    def __repr__(self) -> str:
        slope, sd = format_intervals(
            [(self.slope, *self.slope_interval), (self.heterogeneity, *self.heterogeneity_interval)]
        )
        origin = f"{self.pairs:,} pairs {self.source}".rstrip()
        return f"<Replication from {origin}: slope {slope}, heterogeneity {sd}>"


type ReplicationLike = Replication | Literal["exact", "independent"] | None

EXACT = Replication()
# benchmarks/independent_replication.py derives these numbers.
INDEPENDENT = FittedReplication(
    0.72,
    0.52,
    slope_interval=(0.43, 1.02),
    heterogeneity_interval=(0.24, 0.70),
    pairs=1236,
    source="in four replication projects (compiled by Pawel & Held 2020) and in Cochrane reviews",
)
NAMED = {"exact": EXACT, "independent": INDEPENDENT}


def as_replication(value: ReplicationLike) -> Replication:
    """Return the replication model that `value` stands for.

    Parameters
    ----------
    value : Replication, "exact", "independent" or None
        None means "exact". "independent" is fitted to real studies that other teams repeated.

    Returns
    -------
    Replication
        For "independent", a `FittedReplication` with its source and confidence intervals.

    Raises
    ------
    InputError
        If `value` is none of these.

    Examples
    --------
    >>> zs.as_replication("independent").slope_interval
    (0.43, 1.02)
    """
    if isinstance(value, str) and value in NAMED:
        return NAMED[value]
    if value is not None and not isinstance(value, Replication):
        raise InputError(
            'replication must be "exact", "independent", zs.Replication(slope, heterogeneity) or '
            f"the result of zs.fit_replication, not {value!r:.60}."
        )
    return value or EXACT


def list_reported_replications(replication: Replication) -> dict[str, Replication]:
    """The models that a table shows side by side, by the suffix of their columns."""
    exact = {} if replication.is_exact else {"_exact": EXACT}
    return {"": replication, **exact, "_independent": INDEPENDENT}
