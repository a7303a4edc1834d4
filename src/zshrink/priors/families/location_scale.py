"""What the location-scale families share."""

import numpy as np

from zshrink.errors import InputError
from zshrink.priors.base import Distribution
from zshrink.utils.validation import check_finite


class LocationScaleFamily(Distribution):
    """A family whose standard form is `(x - loc) / scale`."""

    loc: float = 0.0
    scale: float

    @property
    def _loc_scale(self) -> tuple[float, float]:
        return self.loc, self.scale


def compute_center_and_half_width(low: float, high: float) -> tuple[float, float]:
    if check_finite("low", low) >= check_finite("high", high):
        raise InputError(f"low must be below high, but they are {low} and {high}.")
    return (low + high) / 2, (high - low) / 2


def compute_log1p_square(t: np.ndarray) -> np.ndarray:
    """log(1 + t²), also where t² overflows."""
    return np.where(np.abs(t) < 1e150, np.log1p(t * t), 2 * np.log(np.abs(t)))
