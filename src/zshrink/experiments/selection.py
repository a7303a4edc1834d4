"""Which rows of a table of experiments shipped."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.errors import InputError
from zshrink.inference.power import compute_cutoff
from zshrink.studies.arguments import align_arguments
from zshrink.studies.grouping import MISSING, factorize_labels
from zshrink.studies.table import Studies
from zshrink.tables.names import find_column
from zshrink.utils.validation import check_proportion

type Better = Literal["higher", "lower"]

_FLAGS = dict.fromkeys(["true", "yes", "y", "1", "x", "shipped"], True) | dict.fromkeys(
    ["false", "no", "n", "0", "not shipped"], False
)


def select_rows(studies: Studies, rows: ArrayLike | None) -> np.ndarray:
    """A boolean array from a mask, which is aligned by index, or from the name of a column."""
    if rows is None:
        return np.ones(len(studies), bool)
    if isinstance(rows, str):
        rows = studies.source[find_column(studies.source, rows)]
    if np.shape(rows) != (len(studies),) and not isinstance(rows, pd.Series):
        raise InputError(f"rows must have True or False for each of the {len(studies):,} rows.")
    arrays, _ = align_arguments({"source": studies.table["z"], "rows": rows})
    codes, labels = factorize_labels(pd.Series(arrays["rows"]))
    flags = [_FLAGS.get(label.casefold()) for label in labels]
    if False not in flags:  # a column may mark only the rows that shipped
        flags = [
            False if label == MISSING else flag for label, flag in zip(labels, flags, strict=True)
        ]
    if None in flags:
        index = flags.index(None)
        value = "empty" if labels[index] == MISSING else repr(labels[index])
        raise InputError(
            "Each row must be marked True or False (or yes or no, or 1 or 0), but row "
            f"{np.argmax(codes == index) + 1} is {value}."
        )
    return np.array(flags)[codes]


def select_significant_wins(studies: Studies, better: Better, alpha: float) -> np.ndarray:
    """A mask of the usable rows that are significant in the `better` direction."""
    z = studies.table["z"].to_numpy() * (1 if better == "higher" else -1)
    return studies.usable & (z > compute_cutoff(check_proportion("alpha", alpha)))
