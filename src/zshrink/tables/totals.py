"""Rows that sum or summarize the other rows of a table."""

import numpy as np
import pandas as pd

from zshrink.tables.cells import match_cells
from zshrink.tables.column import convert_to_text

TOTAL = r"(sub-? ?|grand )?total[es]?|sum|summe|somme|suma|gesamt"
_STATISTIC = (
    r"overall|(mean|average|avg|median)( \w+)?|mittelwert|moyenne|sd|std|st\w*\.? ?(dev|err)\w*|"
    "sem?|count|(min|max)imum|variance"
)
_NAME_OR_STATISTIC = "n|min|max|range"


def match_labels(labels: pd.Series, pattern: str) -> np.ndarray:
    """Whether each label is `pattern`, apart from case, punctuation and a remark in brackets."""
    return match_cells(convert_to_text(labels).fill_null(""), rf"(?i)^\W*({pattern})\W*(\(.*)?$")


def find_sums(labels: pd.Series, values: np.ndarray, *, allow_blank: bool = True) -> np.ndarray:
    """The rows whose label could be a total's, if their value is the sum of the other rows."""
    pattern = rf".*\b({TOTAL}|all|overall|combined|pooled)\b.*" + ("|" if allow_blank else "")
    rows = match_labels(labels, pattern)
    others = values[~rows & np.isfinite(values)]
    return rows & np.isclose(values, others.sum(), rtol=1e-3) & (others.size > 1)


def find_summary_rows(labels: pd.Series, values: np.ndarray) -> np.ndarray:
    """Totals, and the run of statistics, such as the mean and SD, that ends a table."""
    is_total = match_labels(labels, TOTAL)
    is_statistic = match_labels(labels, _STATISTIC)
    is_closing = (is_total | is_statistic | match_labels(labels, _NAME_OR_STATISTIC))[::-1]
    is_closing = np.logical_and.accumulate(is_closing)[::-1]
    rows = is_total | (is_closing & (is_closing & is_statistic).any())
    return rows | find_sums(labels, np.where(rows, np.nan, values))
