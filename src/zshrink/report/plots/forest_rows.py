"""The rows of a forest plot, from a fit or from a table of `shrink`."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.forest import ForestRows, build_shrunk_rows
from zshrink.models.meta_analysis.grouped_result import PoolFits
from zshrink.studies.names import parse_name


def build_forest_rows(source: object, labels: Hashable, level: float) -> ForestRows:
    if isinstance(source, Fit | PoolFits):
        return source.build_forest_rows(level)
    if not (isinstance(source, pd.DataFrame) and {"z", "se", "post_lower"} <= set(source)):
        raise InputError(
            "forest needs a table from shrink, or a fit from fit_study, pool or fit_logistic; "
            f"got {type(source).__name__}."
        )
    if labels is not None and labels not in source:
        raise InputError(f"labels must be one of the table's columns: {list(source)}.")
    table = source[source["post_lower"].notna()]
    if table.empty:
        raise InputError("The table has no row with an answer to plot.")
    is_ratio = table.reindex(columns=["post_ratio"]).notna().to_numpy().ravel()
    center = table["post_median"] if is_ratio.any() else table["post_mean"]
    center = center.where(np.isfinite(center), table["post_median"])
    values = np.column_stack([center, table["post_lower"], table["post_upper"]])
    if labels is None and table.index.dtype.kind == "i":  # such an index only counts the rows
        labels = next((c for c in table if parse_name(str(c)).role in ("study", "label")), None)
    names = list(table.index if labels is None else table[labels])
    z, se = table[["z", "se"]].to_numpy(float).T
    return build_shrunk_rows(names, values, z, se, is_ratio, level)
