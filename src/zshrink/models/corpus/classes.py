"""Looking up new studies among a corpus's classes, each one effect measure within one group."""

import numpy as np
import pandas as pd

from zshrink.errors import InputError, warn
from zshrink.studies.grouping import MISSING, factorize_labels, normalize_label
from zshrink.utils.formatting import format_names

UNKNOWN = -1
# An se this many times beyond a class's range is probably in other units.
MAX_SE_EXTRAPOLATION = 3.0
_UNSPECIFIC_MEASURES = {MISSING, "ratio", "difference"}


def find_classes(classes: pd.DataFrame, group: np.ndarray, measure: pd.Series | None) -> np.ndarray:
    """Each study's row in `classes`, or `UNKNOWN`.

    A group's only class also takes studies of any measure, unless both name different ones.
    """
    codes, labels = factorize_labels(pd.Series([None]) if measure is None else measure)
    names = np.array([normalize_label(label) for label in labels])
    lookup = np.full((classes["group"].max() + 2, names.size), UNKNOWN)  # the last row is UNKNOWN's
    is_alone = ~classes["group"].duplicated(keep=False)
    for row, (code, own, alone) in enumerate(
        zip(classes["group"], classes["measure"], is_alone, strict=True)
    ):
        own_name = normalize_label(own)
        is_unspecific = np.isin(names, list(_UNSPECIFIC_MEASURES)) | (
            own_name in _UNSPECIFIC_MEASURES
        )
        lookup[code, (names == own_name) | (alone & is_unspecific)] = row
    return lookup[group, codes]


def get_se_ranges(classes: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """The smallest and the largest se of each study's class; NaN if that is `UNKNOWN`."""
    return np.array([np.append(classes[f"se_{end}"], np.nan)[rows] for end in ("min", "max")])


def warn_outside_range(se: np.ndarray, ranges: np.ndarray, consequence: str) -> None:
    low, high = ranges
    outside = np.flatnonzero((se < low) | (se > high))
    if not outside.size:
        return
    first = outside[0]
    subject = "The result has"
    if se.size > 1:
        subject = f"{outside.size:,} of {se.size:,} results (first, row {first + 1}) have"
    warn(
        f"{subject} an se outside the corpus's range: {se[first]:.3g}, against {low[first]:.3g} to "
        f"{high[first]:.3g}. {consequence}"
    )


def select_measure(classes: pd.DataFrame, measure: str | None) -> pd.DataFrame:
    """The classes of `measure`, or all if it is None and they have just one."""
    names = classes["measure"].map(normalize_label)
    if measure is None and names.nunique() == 1:
        return classes
    if measure is None or normalize_label(measure) not in set(names):
        raise InputError(
            "An effect prior needs one effect measure. Give measure= as one of "
            f"{format_names(classes['measure'].unique())}, not {measure!r}."
        )
    return classes[names == normalize_label(measure)]
