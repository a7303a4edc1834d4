"""Results from test statistics and p-values."""

import re

import numpy as np
from scipy.special import ndtr, ndtri, ndtri_exp, stdtridf, stdtrit

from zshrink.errors import InputError, warn
from zshrink.numerics.student_t import convert_t_to_z
from zshrink.studies.reported import Reported, Results
from zshrink.tables.cells import get_rounding_error
from zshrink.tables.precision import infer_decimals

SMALLEST_P = 1e-300
BARE_ZERO = 0.001  # programs that print a p-value of 0 have cut it at three decimals or more
FEW_DECIMALS = 4


def convert_p_to_z(p: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """|z| for a p-value with one or two tails."""
    return np.abs(ndtri(p / tails))


def convert_z_to_t(z: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The t statistic with the same tail probability as z."""
    if np.isinf(df).all():
        return z
    t = np.copysign(stdtrit(df, ndtr(-np.abs(z)).clip(SMALLEST_P)), z)
    return np.where(np.isinf(df) | np.isinf(z) | (z == 0), z, t)


def infer_df(reported: Reported) -> None:
    """A p-value too large for its t statistic to be normal gives the degrees of freedom."""
    if reported.has_role("df") or not (reported.has_role("t") and reported.has_role("p")):
        return
    statistic = reported.numbers["t"]
    t = np.abs(statistic.value)
    _, low, high = _bound_p_values(reported, np.zeros(t.size, bool))
    error = get_rounding_error(np.maximum(statistic.count_decimals(), 2))
    is_unknown = (reported.sides["t"] == 0) & ~reported.is_adjusted
    rows = is_unknown & (low > 0) & (t - error > 1.01 * high)
    df = stdtridf(ndtr(-high[rows]), -t[rows])
    if not (df > 0.9).any():
        return
    reported.df[rows] = np.where(df > 0.9, df, np.inf)
    # The terms of one model have one df, which also serves where p is only a bound.
    common = np.full(t.size, np.median(df[df > 0.9]))
    fits = (convert_t_to_z(t + error, common) >= low) & (convert_t_to_z(t - error, common) <= high)
    np.copyto(reported.df, common, where=is_unknown & ~rows & fits)
    reported.notes.append("The degrees of freedom were inferred from t and p.")


def convert_statistics(reported: Reported, rows: np.ndarray, role: str) -> Results:
    """z-values, or bounds on them, from z, t, p or log_p. Any estimate gives the sign."""
    value = reported.require_numbers(rows, role)
    side = reported.sides[role]
    reported.flag_rows(rows & np.isnan(side), "operator", "is not one of <, = and >")
    estimate = reported.get_values("estimate", reported.needs_log)
    has_sign = reported.numbers["estimate"].is_given & (estimate != 0)
    is_p = role in ("p", "log_p")
    if is_p:
        reported.flag_rows(rows & np.isnan(reported.tails), "tails", "is not 1 or 2")
        cause = "is adjusted for multiple testing; name the p-values to use with p= (--p-column)"
        reported.flag_rows(rows & reported.is_adjusted, role, cause)
    if role == "p":
        z, low, high = _bound_p_values(reported, rows)
        z[(low < high) & ~has_sign] = np.nan
    else:
        z = _get_normal_scores(reported, rows, role)
        low = high = np.abs(z)
        if side.any():
            outward = np.where(value < 0, -side, side)  # z < -3 says that |z| > 3
            is_vacuous = (z < 0) & (outward < 0)
            reported.flag_rows(rows & is_vacuous, role, "has a bound that says nothing of |z|")
            low = np.where(outward < 0, 0, low)
            high = np.where(outward > 0, np.inf, high)
            z = np.where(side == 0, z, np.nan)
    if role == "z":
        reported.df[rows] = np.inf
    t = np.where(side == 0, value, np.nan) if role == "t" else convert_z_to_t(z, reported.df)
    results = {"z": z, "t": t, "z_min": low, "z_max": high}
    if reported.has_role("estimate"):
        is_opposite = (z < 0) & (estimate > 0)
        reported.flag_rows(rows & is_opposite, role, "and the estimate have opposite signs")
        z, t = (np.where(has_sign, np.copysign(x, estimate) + 0, x) for x in (z, t))
        se = np.where(has_sign & (t != 0), estimate / t, np.nan)
        results |= {"estimate": estimate, "se": se, "z": z, "t": t}
    return results | {"signed": has_sign | ((side == 0) & (not is_p))}


def _get_normal_scores(reported: Reported, rows: np.ndarray, role: str) -> np.ndarray:
    value = reported.get_values(role)
    if role == "z":
        if not (value < 0).any():
            _warn_if_p_values(value[rows])
        return value
    if role == "log_p":
        log_tail = -np.abs(value) * _get_log_base(reported) - np.log(reported.tails)
        return np.abs(ndtri_exp(log_tail))
    if reported.has_role("df"):
        reported.require_numbers(rows & np.isinf(reported.df), "df")
    elif (rows & ~(reported.numbers["p"].is_given & (reported.sides.get("p") == 0))).any():
        warn(
            "The t statistics have no degrees of freedom, and were taken as z-values. For "
            "small studies that overstates them: give df."
        )
    return convert_t_to_z(value, reported.df)


def _get_log_base(reported: Reported) -> float:
    name = str(reported.columns["log_p"])
    if re.search(r"(?i)10|₁₀|lg|mlog|^lp$", name):  # GWAS catalogs' mlogp is to base 10
        return np.log(10)
    if re.search(r"(?i)ln", name):
        return 1
    raise InputError(f"The base of the logarithms in {name!r} is unknown. Call it log10_p or ln_p.")


def _bound_p_values(
    reported: Reported, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """|z| and its bounds. A p-value with few digits says only that |z| lies in an interval."""
    p = reported.get_values("p")
    side = reported.sides["p"]
    tails = reported.tails
    is_impossible = (p < 0) | (p > 1) | ((p == 1) & ((side > 0) | (tails == 1)))
    reported.flag_rows(rows & is_impossible, "p", "is not between 0 and 1")
    if (rows & (p > 1)).sum() > max(rows.sum() / 2, 1):
        reported.flag_rows(rows, "p", "is mostly above 1; if it holds logarithms, call it log10_p")
    reported.flag_rows(rows & (p < SMALLEST_P) & (side > 0), "p", "has a bound that says nothing")
    decimals = infer_decimals(reported.numbers["p"], side == 0, FEW_DECIMALS + 1)
    error = get_rounding_error(decimals)
    if (is_zero := p < SMALLEST_P).any():
        bound = np.where(decimals < 2, BARE_ZERO, np.maximum(error, SMALLEST_P))
        p = np.select([p == 0, is_zero], [bound, SMALLEST_P], p)
        side = np.where(is_zero, -1, side)
    is_coarse = (p < 199 * error) | (np.abs(p - 0.025 * tails) < error)
    is_rounded = (side == 0) & (decimals <= FEW_DECIMALS) & is_coarse & (p < 1)
    z = convert_p_to_z(p, tails)
    low = np.where(side > 0, 0, z)
    high = np.where(side < 0, np.inf, z)
    ends = p[is_rounded] + np.outer([1, -1], error[is_rounded])
    low[is_rounded], high[is_rounded] = np.sort(convert_p_to_z(ends, tails[is_rounded]), axis=0)
    low[z == 0] = 0  # a one-sided 0.5 lies between ends of either sign
    z[side != 0] = np.nan
    return z, low, high


def _warn_if_p_values(z: np.ndarray) -> None:
    """z-values that all lie between 0 and 1 are far more likely to be p-values."""
    known = z[~np.isnan(z)]
    limit = 1 if known.size >= 20 else 0.1
    if known.size >= 5 and known.min() >= 0 and 0 < known.max() <= limit:
        warn(
            f"All {known.size:,} z-values lie between 0 and {known.max():.2g}, so they look like "
            "p-values. If they are, give them as p."
        )
