"""Student's t distribution on arrays, and its relation to the standard normal."""

import numpy as np
from scipy.special import betaln, ndtri_exp, stdtr

_MIN_TAIL = 1e-300
_MIN_T = 1e-5  # below this, z / t equals its limit at 0 to within its rounding error


def compute_t_logpdf(x: np.ndarray, df: np.ndarray, scale: np.ndarray | float = 1.0) -> np.ndarray:
    """Compute the log density at `x` of `scale` times a t variable."""
    with np.errstate(over="ignore"):
        log_kernel = -(df + 1) / 2 * np.log1p((x / scale) ** 2 / df)
    return log_kernel - (betaln(df / 2, 0.5) + np.log(scale * np.sqrt(df)))


def convert_t_to_z(t: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Compute the z with the same tail probability as `t`."""
    tail = stdtr(df, -np.abs(t))
    with np.errstate(divide="ignore"):
        log_tail = np.log(tail)
    if (underflows := (tail < _MIN_TAIL) & np.isfinite(df)).any():
        # The tail is then the density over its logarithmic slope (Mills' ratio).
        magnitude = np.abs(t[underflows])
        n = df[underflows]
        log_base = 2 * np.log(np.hypot(1, magnitude / np.sqrt(n)))
        log_constant = betaln(n / 2, 0.5) + np.log(magnitude * np.sqrt(n))
        log_tail[underflows] = (1 - n) / 2 * log_base - log_constant
    return np.where(np.isposinf(df), t, np.sign(t) * np.abs(ndtri_exp(log_tail)))


def compute_t_scale(t: np.ndarray, df: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Compute `z / t`, where `z` is `convert_t_to_z(t, df)`, or its limit at t = 0."""
    is_small = np.abs(t) < _MIN_T
    scale = z / np.where(is_small, 1, t)
    scale[is_small] = np.sqrt(2 * np.pi) * np.exp(compute_t_logpdf(t[is_small], df[is_small]))
    return scale
