"""Number formatting for printouts, sentences, plots and reports."""

import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_MAX_DECIMALS = 7  # smaller numbers get an exponent


def format_interval(
    center: float, lower: float, upper: float, *, level: float = 0.95, is_ratio: bool = False
) -> str:
    """An estimate for a sentence, as in "0.82 (95% credible interval 0.64 to 1.03)"."""
    texts = format_aligned([center, lower, upper], is_ratio=is_ratio, minus="-")
    return "{} ({:.10g}% credible interval {} to {})".format(texts[0], 100 * level, *texts[1:])


def format_intervals(values: ArrayLike, logs: bool = False) -> list[str]:
    """Each row's center and limits, as in "0.82 (0.64 to 1.03)". `logs` are shown as ratios."""
    with np.errstate(over="ignore"):
        rows: np.ndarray = np.exp(np.asarray(values)) if logs else np.asarray(values)
    widths = [_compute_width(row) for row in rows]
    min_width = min(filter(None, widths), default=0)  # rows of similar width share their decimals
    texts = (
        format_aligned(row, max(min_width, width / 30), logs)
        for row, width in zip(rows, widths, strict=True)
    )
    return [f"{center} ({lower} to {upper})" if lower else center for center, lower, upper in texts]


def _compute_width(values: Iterable[float]) -> float:
    finite = [value for value in values if math.isfinite(value)] or [0]
    return max(finite) - min(finite) or abs(finite[0]) / 3


def format_aligned(
    values: Collection[float], width: float = 0, is_ratio: bool = False, minus: str = "−"
) -> list[str]:
    """The values with the same decimals: enough for two or three digits of `width`.

    `width` defaults to the range of the values. A ratio is never rounded to zero, and the outermost
    values, which are an interval's limits, never to no effect. Text for a terminal should have
    `minus="-"`, which every encoding has.
    """
    width = width or _compute_width(values)
    decimals = max(0, 1 - math.floor(math.log10(width / 3))) if width > 1e-300 else 0
    limits = (np.fmin.reduce(list(values)), np.fmax.reduce(list(values)))

    def format_value(value: float) -> str:
        if not math.isfinite(value):
            return "" if math.isnan(value) else "∞" if value > 0 else "-∞"
        if (abs(value) >= 1e7 and width >= 1e5) or decimals > _MAX_DECIMALS:
            return f"{value:z.{math.ceil(math.log10(1 + abs(value) / width)) + 2}g}"
        if is_ratio and value >= 1e7:
            return f"{value:.1e}"
        needed = decimals
        if is_ratio and value > 0:
            needed = max(needed, 1 - math.floor(math.log10(value)))  # two significant figures
        if is_ratio and value > 10 * max(limits[0], 10):
            needed = 0
        if value in limits:
            needed = _extend_decimals(value, needed, null=1 if is_ratio else 0)
        return (
            f"{value:z,.{needed}f}" if needed <= _MAX_DECIMALS or value > 0.5 else f"{value:#.2g}"
        )

    return [format_value(value).replace("-", minus) for value in values]


def _extend_decimals(value: float, decimals: int, null: float) -> int:
    """At least `decimals`, and enough that `value` isn't rounded to `null` unless it equals it."""
    while math.isfinite(value) and value != null and round(value, decimals) == null:
        decimals += 1
    return decimals


def format_limit(value: float, digits: int = 3) -> str:
    """As `format_number`, with more digits where a ratio's limit would be rounded to 1."""
    return format_number(value, 1 + _extend_decimals(value, digits - 1, null=1))


def format_lifts(lifts: Collection[float]) -> list[str]:
    """Relative changes as signed percentages, with the decimals of `format_aligned`."""
    texts = format_aligned([100 * lift for lift in lifts], minus="-")
    return [
        f"+{text}%" if lift > 0 else f"{text}%" for lift, text in zip(lifts, texts, strict=True)
    ]


def format_cell(value: object, format_float: Callable[[float], str]) -> str:
    """A table cell of any type; `format_float` formats finite non-integer numbers."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, Real):
        return "" if pd.isna(value) else str(value)
    text = format_float(float(value))
    if isinstance(value, Integral) or not math.isfinite(value) or "e+0" in text:
        return format_aligned([float(value)], width=100)[0]
    return text.replace("-", "−")


def build_table_formatter(table: pd.DataFrame, digits: int = 4) -> Callable[[float], str]:
    """A formatter with `digits` significant figures, and more inside a narrow interval.

    The intervals are the columns `lower` and `upper`, where the table has them.
    """
    lower, upper = table.reindex(columns=["lower", "upper"]).to_numpy(float).T

    def format_value(value: float) -> str:
        is_inside = (lower <= value) & (value <= upper) & (lower < upper)
        with np.errstate(all="ignore"):  # a limit may be infinite
            extra = np.log10(abs(value) / (upper - lower)[is_inside].min(initial=np.inf))
        format_digits = format_limit if value in lower or value in upper else format_number
        return format_digits(value, int(min(digits + np.fmax(extra, 0), 17)))

    return format_value


def format_number(value: float, digits: int = 3) -> str:
    """`value` to `digits` significant figures; large numbers in full, up to 1e9."""
    if value == 0 or 10 ** (digits - 1) - 0.5 <= abs(value) < 1e9:
        return f"{value + 0.0:.0f}"
    return f"{value:#.{digits}g}".rstrip(".")


def format_percent(probability: float) -> str:
    """A probability, with enough decimals to distinguish it from 0 and from 1."""
    distance = min(probability, 1 - probability)
    if distance < 0.001:
        return "under 0.1%" if probability < 0.5 else "over 99.9%"
    return f"{probability:.0%}" if distance > 0.02 else f"{probability:.1%}"


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """A count with its noun, as in "1 row" or "1,200 rows"."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"


def format_names(names: Collection[object], max_count: int = 80) -> str:
    """Quoted names, of which at most `max_count` are listed."""
    listed = ", ".join(repr(str(name)[:60]) for name in list(names)[:max_count])
    if len(names) > max_count:
        return f"{listed} and {len(names) - max_count:,} more"
    return listed
