"""The design matrix of a formula, and the encoding that repeats it for new rows."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.tables.formula import Formula, Variable, get_column, list_columns
from zshrink.tables.names import MISSING, format_label
from zshrink.tables.variables import (
    MAX_VALUE,
    Values,
    evaluate_variable,
    find_empty_cells,
    find_level,
    to_categorical,
    to_mask,
)
from zshrink.utils.formatting import format_names

INTERCEPT = "intercept"
MAX_COEFFICIENTS = 500
MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Encoding:
    """How rows become a design matrix, with the levels and knots of the fitted rows.

    Attributes
    ----------
    variables
        The predictors, by label.
    coefficients
        For each column of the matrix, the variables that are multiplied, each with its level, the
        index of its basis function, or None.
    """

    variables: dict[str, Variable]
    coefficients: dict[str, dict[str, str | int | None]]
    offsets: list[Variable]

    @property
    def columns(self) -> list[str]:
        """The columns that a table of new rows needs."""
        return list_columns([*self.variables.values(), *self.offsets])

    @property
    def terms(self) -> dict[str, str]:
        """The term of each coefficient, such as `age:arm` for `age:arm[b]`."""
        return {name: ":".join(parts) or name for name, parts in self.coefficients.items()}

    @cached_property
    def references(self) -> dict[str, str]:
        """The reference level of each variable that has one in some term."""
        keys = defaultdict(set)
        for parts in self.coefficients.values():
            for label, key in parts.items():
                keys[label, frozenset(parts)].add(key)
        return {
            label: levels[0]
            for (label, _), used in keys.items()
            if (levels := self.variables[label].levels) and levels[0] not in used
        }

    def to_dict(self) -> dict[str, Any]:
        """A form that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Encoding:
        variables = {label: Variable(**fields) for label, fields in saved["variables"].items()}
        return cls(variables, saved["coefficients"], [Variable(**v) for v in saved["offsets"]])

    def build_matrix(self, table: pd.DataFrame, rows: np.ndarray | None = None) -> pd.DataFrame:
        """The design matrix of the `rows` (a mask) of `table`."""
        values = {k: evaluate_variable(each, table, rows) for k, each in self.variables.items()}
        return _multiply_columns(self.coefficients, values, table.index[to_mask(table, rows)])

    def compute_offset(self, table: pd.DataFrame, rows: np.ndarray | None = None) -> np.ndarray:
        """The sum of the offsets in the `rows` (a mask) of `table`."""
        total = np.zeros(to_mask(table, rows).sum())
        for variable in self.offsets:
            values = evaluate_variable(variable, table, rows)
            if not isinstance(values, np.ndarray) or values.ndim > 1:
                raise InputError(f"The offset {variable.label!r} must be one column of numbers.")
            total += values
        return total


def find_missing(formula: Formula | Encoding, table: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each column that the terms and offsets use, the mask of its empty cells."""
    return {name: find_empty_cells(table, name) for name in formula.columns}


def build_design_matrix(
    formula: Formula,
    table: pd.DataFrame,
    *,
    rows: np.ndarray | None = None,
    reference: Mapping[Hashable, object] | None = None,
) -> tuple[pd.DataFrame, Encoding]:
    """The design matrix of the `rows` (a mask) of `table`, and its encoding.

    The matrix has columns named like `intercept`, `age`, `arm[b]` and `age:arm[b]`. `reference`
    gives a reference level by column, and makes a numeric column categorical. An empty cell in
    `rows` is an error; `find_missing` locates them.
    """
    variables = {variable.label: deepcopy(variable) for variable in formula.variables}
    references = {}
    for name, level in (reference or {}).items():
        label = str(name if name in variables else get_column(table, name).name)
        if label not in variables:
            raise InputError(f"reference names {label!r}, which is not among the predictors.")
        variables[label].is_categorical = True
        references[label] = level
    values = {}
    for label, variable in variables.items():
        values[label] = column = evaluate_variable(variable, table, rows)
        if isinstance(column, pd.Categorical):
            variable.levels = _order_levels(label, column, references.get(label))
    index = table.index[to_mask(table, rows)]
    coefficients = _list_coefficients(formula, variables, values, len(index))
    encoding = Encoding(variables, coefficients, deepcopy(formula.offsets))
    return _multiply_columns(coefficients, values, index), encoding


def describe_merged_levels(encoding: Encoding, table: pd.DataFrame) -> list[str]:
    """A warning for each predictor in which spellings that differ in case became one level."""
    warnings = []
    for variable in encoding.variables.values():
        if variable.column is None or variable.levels is None:
            continue
        column = get_column(table, variable.column)
        labels = set(map(format_label, column.unique()))
        if merged := sorted(labels - {MISSING, *to_categorical(column).categories}):
            warnings.append(
                f"In {variable.column!r}, {format_names(merged, 8)} joined a level that differs "
                "only in case. To keep them apart, make the column a pandas category."
            )
    return warnings


def _order_levels(label: str, values: pd.Categorical, reference: object) -> list[str]:
    """The levels that occur, with the reference first."""
    levels = values.remove_unused_categories().categories.tolist()
    if len(levels) == 1:
        raise InputError(f"{label!r} is {levels[0]!r} in every usable row. Leave it out.")
    if len(levels) > MAX_COEFFICIENTS:
        raise InputError(
            f"A model can have at most {MAX_COEFFICIENTS} coefficients, and {label!r} has "
            f"{len(levels):,} levels."
        )
    if (index := 0 if reference is None else find_level(levels, reference)) < 0:
        raise InputError(f"{label!r} has no level {reference!r}: it has {format_names(levels, 8)}.")
    return [levels.pop(index), *levels]


def _list_coefficients(
    formula: Formula, variables: dict[str, Variable], values: dict[str, Values], row_count: int
) -> dict[str, dict[str, str | int | None]]:
    """Each coefficient's variables, with their levels or basis indexes."""
    blocks = []
    for term in _reduce_terms(formula, variables):
        block: dict[str, list[Any]] = {}
        for label, omits_reference in term.items():
            if (levels := variables[label].levels) is not None:
                block[label] = levels[1:] if omits_reference else levels
            elif values[label].ndim > 1:
                block[label] = list(range(1, values[label].shape[1] + 1))
            else:
                block[label] = [None]
        blocks.append(block)
    count = sum(math.prod(map(len, block.values())) for block in blocks)
    if not count:
        raise InputError("There is nothing to fit: no predictors, and no intercept.")
    if count > MAX_COEFFICIENTS or count * row_count > MAX_CELLS:
        raise InputError(
            f"A model can have at most {MAX_COEFFICIENTS} coefficients, and {MAX_CELLS:,} rows x "
            f"coefficients. This one has {row_count:,} rows and {count:,} coefficients."
        )
    coefficients = {}
    for block in blocks:
        for keys in product(*block.values()):
            parts = dict(zip(block, keys, strict=True))
            names = [label if key is None else f"{label}[{key}]" for label, key in parts.items()]
            if (name := ":".join(names) if parts else INTERCEPT) in coefficients:
                remedy = "pass intercept=False or rename" if name == INTERCEPT else "rename"
                raise InputError(f"Two coefficients would be named {name!r}: {remedy} the column.")
            coefficients[name] = parts
    return coefficients


def _reduce_terms(formula: Formula, variables: dict[str, Variable]) -> list[dict[str, bool]]:
    """Terms that give a matrix of full rank, with whether each variable omits its reference level.

    formulaic decides that from the formula's structure, so two rows of placeholders suffice.
    """
    terms: list[dict[str, bool]] = [{}] if formula.has_intercept else []
    if all(variable.levels is None for variable in variables.values()):
        return terms + [{variable.label: False for variable in term} for term in formula.terms]
    import formulaic  # slow to import

    names = {label: f"v{index}" for index, label in enumerate(variables)}
    labels = {name: label for label, name in names.items()}
    placeholders = {
        names[label]: pd.Series([0, 1], dtype=float if variable.levels is None else "category")
        for label, variable in variables.items()
    }
    texts = [":".join(names[variable.label] for variable in term) for term in formula.terms]
    text = " + ".join([str(int(formula.has_intercept)), *texts])
    specification = formulaic.model_matrix(text, pd.DataFrame(placeholders), context={}).model_spec
    return [
        {labels[factor.factor.expr]: factor.reduced for factor in term.factors}
        for structure in specification.structure
        for term in structure.scoped_terms
    ]


def _multiply_columns(
    coefficients: dict[str, dict[str, str | int | None]], values: dict[str, Values], index: pd.Index
) -> pd.DataFrame:
    matrix = np.ones((len(index), len(coefficients)), order="F")
    for j, parts in enumerate(coefficients.values()):
        for label, key in parts.items():
            column = values[label]
            if isinstance(key, str):
                matrix[:, j] *= column == key
            elif isinstance(column, pd.Categorical):
                raise InputError(f"{label!r} held numbers in the fitted rows, and now holds text.")
            else:
                matrix[:, j] *= column if key is None else column[:, key - 1]
    if not (is_finite := (np.abs(matrix) <= MAX_VALUE).all(axis=0)).all():
        raise InputError(f"{list(coefficients)[is_finite.argmin()]!r} is beyond {MAX_VALUE:g}.")
    return pd.DataFrame(matrix, index, list(coefficients), copy=False)
