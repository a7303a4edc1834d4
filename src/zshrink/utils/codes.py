"""Grouping rows by integer codes."""

import numpy as np


def split_rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    """The row positions of each code that occurs, in the order of the codes."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")
    return [rows for rows in np.split(order, np.cumsum(np.bincount(codes))) if rows.size]
