"""The values of a formula's variables: finite numbers, or levels."""

import ast
from collections.abc import Hashable

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.tables.expressions import evaluate_expression
from zshrink.tables.files import read_numeric_column
from zshrink.tables.formula import Variable, get_column
from zshrink.tables.layout import count_rows
from zshrink.tables.names import MISSING, format_label, normalize_label
from zshrink.utils.formatting import format_names

MAX_VALUE = 1e100  # its square must be far from overflowing

type Values = np.ndarray | pd.Categorical


def evaluate_variable(
    variable: Variable, table: pd.DataFrame, rows: np.ndarray | None = None
) -> Values:
    """The variable's finite numbers or its levels, in the `rows` (a mask) of `table`."""
    rows = to_mask(table, rows)
    columns = {key: _read_argument(variable, key, table, rows) for key in variable.columns}
    try:
        with np.errstate(all="ignore"):
            node = ast.parse(variable.code, mode="eval").body
            values = evaluate_expression(node, columns, variable.states)
        if variable.is_categorical and not isinstance(values, pd.Categorical):
            values = to_categorical(pd.Series(values))
    except (ValueError, TypeError, OverflowError, SyntaxError) as error:
        raise InputError(f"Can't evaluate {variable.label}: {str(error).rstrip('.')}.") from None
    if isinstance(values, pd.Categorical):
        return _match_levels(variable.label, values, variable.levels) if variable.levels else values
    values = np.asarray(values, dtype=float)
    is_invalid = rows.copy()
    is_invalid[rows] = ~(np.abs(values) <= MAX_VALUE).all(axis=tuple(range(1, values.ndim)))
    if is_invalid.any():
        raise InputError(
            f"{variable.label!r} is undefined, infinite or beyond {MAX_VALUE:g} "
            f"({count_rows(is_invalid)})."
        )
    return values


def _read_argument(variable: Variable, key: str, table: pd.DataFrame, rows: np.ndarray) -> Values:
    """One of the columns of `variable`. Within an expression, its levels join the `states`."""
    name = variable.columns[key]
    is_bare = key == variable.code
    levels = variable.levels if is_bare else variable.states.get(key, {}).get("levels")
    if levels:  # the fitted levels decide whether case matters
        column: Values = to_categorical(get_column(table, name).astype("category"))
    else:
        column = read_column(table, name, is_categorical=variable.is_categorical and is_bare)
    if (is_empty := pd.isna(column) & rows).any():
        raise InputError(f"{name!r} is empty ({count_rows(is_empty)}).")
    if is_bare or not isinstance(column, pd.Categorical):
        return column[rows]
    state = variable.states.setdefault(key, {"levels": column.categories.tolist()})
    return _match_levels(name, column[rows], state["levels"])


def read_column(table: pd.DataFrame, name: Hashable, is_categorical: bool = False) -> Values:
    """A column as numbers if it holds only numbers or booleans, and otherwise as levels."""
    column = get_column(table, name)
    if is_categorical or isinstance(column.dtype, pd.CategoricalDtype):
        return to_categorical(column)
    if column.dtype.kind in "mMc":
        raise InputError(
            f"{name!r} holds {column.dtype} values. Give real numbers in a unit that suits the "
            "prior, such as years."
        )
    if pd.api.types.infer_dtype(column) == "boolean":  # possibly with missing values
        return column.astype("boolean").to_numpy(float, na_value=np.nan)
    try:
        return read_numeric_column(table, column.name)
    except InputError as error:
        levels = to_categorical(column)
        # One mistyped number must not turn a measurement into hundreds of categories.
        if pd.to_numeric(levels.categories, errors="coerce").notna().any():
            raise InputError(
                f"{name!r} mixes numbers and text. {error} If its values are categories, write "
                f"C({name}) in a formula, or make it a pandas category."
            ) from None
        return levels


def to_categorical(column: pd.Series) -> pd.Categorical:
    """Levels as text, in the order of a pandas category and otherwise sorted.

    Text that differs only in case or padding is one level, with its first spelling. A pandas
    category keeps case distinct, as the genotypes Aa and aa need.
    """
    coded = pd.Categorical(column)
    labels = [format_label(value) for value in coded.categories]
    order = labels
    if column.dtype != "category" and coded.categories.inferred_type == "string":
        spellings: dict[str, str] = {}
        for code in pd.unique(coded.codes[coded.codes >= 0]):
            spellings.setdefault(normalize_label(labels[code]), labels[code])
        labels = [spellings[normalize_label(label)] for label in labels]
        order = sorted(labels)
    levels = pd.Index([label for label in dict.fromkeys(order) if label != MISSING], dtype=object)
    return pd.Categorical.from_codes(levels.get_indexer([*labels, MISSING])[coded.codes], levels)


def to_mask(table: pd.DataFrame, rows: np.ndarray | None) -> np.ndarray:
    return np.full(len(table), True) if rows is None else np.asarray(rows)


def find_empty_cells(table: pd.DataFrame, name: Hashable) -> np.ndarray:
    try:
        return pd.isna(read_column(table, name))
    except InputError:  # evaluation reports it, unless the formula declares the column categorical
        return pd.isna(read_column(table, name, is_categorical=True))


def find_level(levels: list[str], value: object) -> int:
    """The index of the level that `value` names, or -1."""
    if format_label(value) in levels:
        return levels.index(format_label(value))
    similar = [
        k for k, each in enumerate(levels) if normalize_label(each) == normalize_label(value)
    ]
    return similar[0] if len(similar) == 1 else -1


def _match_levels(label: str, values: pd.Categorical, levels: list[str]) -> pd.Categorical:
    """`values` in the levels of the fitted rows."""
    values = values.remove_unused_categories()
    codes = np.array([find_level(levels, level) for level in values.categories], dtype=int)
    if (codes < 0).any():
        raise InputError(
            f"{label!r} has the level {values.categories[codes.argmin()]!r}, which was "
            f"not in the fitted rows. They had {format_names(levels, 8)}."
        )
    return pd.Categorical.from_codes(codes[values.codes], pd.Index(levels, dtype=object))
