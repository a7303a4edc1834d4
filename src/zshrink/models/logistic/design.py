"""A user's table as the counts and design matrix of a logistic regression."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.models.logistic.likelihood import Counts
from zshrink.tables.design_matrix import (
    Encoding,
    build_design_matrix,
    describe_merged_levels,
    find_missing,
)
from zshrink.tables.files import read_numeric_column
from zshrink.tables.formula import Formula, Variable, build_variable, get_column, parse_formula
from zshrink.tables.layout import count_rows
from zshrink.tables.variables import evaluate_variable, find_empty_cells, find_level
from zshrink.utils.formatting import format_names

MAX_TRIALS = 2**31 - 1  # Stan's largest integer
_BOOLEAN_LABELS = (("1", "0"), ("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f"))


@dataclass(frozen=True)
class Design:
    """The usable rows of a table.

    Attributes
    ----------
    rows
        The numbers of the usable rows, counting from 1 below the header.
    event
        A description of the event.
    exclusions
        A sentence on the unusable rows; empty if there are none.
    """

    counts: Counts
    weights: np.ndarray
    encoding: Encoding
    rows: np.ndarray
    event: str
    exclusions: str
    warnings: list[str]

    @property
    def names(self) -> list[str]:
        return list(self.encoding.coefficients)


def resolve_formula(
    table: pd.DataFrame,
    *,
    formula: str | None = None,
    outcome: Hashable = None,
    predictors: Iterable[Hashable] | Hashable = None,
    offset: Hashable = None,
    intercept: bool = True,
    reserved: Iterable[Hashable] = (),
) -> Formula:
    """The model that the arguments of `fit_logistic` describe.

    `reserved` names the columns of trials and weights, or holds None for each that is absent.
    """
    if (formula is None) == (predictors is None) or not isinstance(formula, str | None):
        raise InputError('Give either formula="y ~ a + b", or outcome= and predictors=.')
    used = [get_column(table, k).name for k in (outcome, offset, *reserved) if k is not None]
    if formula is not None:
        parsed = parse_formula(formula, table, reserved=used)
    elif isinstance(predictors, str) or not isinstance(predictors, Iterable):
        parsed = parse_formula([predictors], table)
    else:
        parsed = parse_formula(list(predictors), table)
    if (outcome is None) == (not parsed.response):
        raise InputError("Name the outcome once: left of ~ in formula, or as outcome=.")
    response = parsed.response or [build_variable(table, outcome)]
    offsets = [] if offset is None else [build_variable(table, offset)]
    # The trials and the weights may also be predictors, but the outcome may not.
    names = [term[0].label for term in parsed.terms if len(term) == 1]
    repeated = [each.label for each in response if each.column in parsed.columns]
    if repeated := repeated + [name for name in names if names.count(name) > 1]:
        raise InputError(f"{repeated[0]!r} is named twice among the outcome and the predictors.")
    has_intercept = intercept and parsed.has_intercept
    return Formula(response, parsed.terms, parsed.offsets + offsets, has_intercept)


def read_design(
    table: pd.DataFrame,
    formula: Formula,
    *,
    trials: Hashable = None,
    weights: Hashable = None,
    event: object = None,
    reference: Mapping[Hashable, object] | None = None,
) -> Design:
    """Validate the columns of `formula`, and convert their complete rows to numbers."""
    if table.empty:
        raise InputError("The table has no rows.")
    missing = find_missing(replace(formula, terms=[formula.response, *formula.terms]), table)
    missing |= {str(k): find_empty_cells(table, k) for k in (trials, weights) if k is not None}
    problems = {f"{name} is empty": is_empty for name, is_empty in missing.items()}
    is_complete, _ = _find_usable_rows(problems)
    events, sizes, description = _read_outcome(table, formula.response, is_complete, trials, event)
    problems[f"{'the group size' if trials is None else trials} is 0"] = is_complete & (sizes == 0)
    row_weights = np.ones(len(table))
    if weights is not None:
        row_weights = read_numeric_column(table, weights)
        if (invalid := (row_weights < 0) | np.isinf(row_weights)).any():
            raise InputError(
                f"{weights!r} must hold finite weights from 0 ({count_rows(invalid)})."
            )
        problems[f"{weights} is 0"] = row_weights == 0
    rows, exclusions = _find_usable_rows(problems)
    if (total := sizes[rows] @ np.maximum(row_weights[rows], 1)) > MAX_TRIALS:
        raise InputError(f"The weighted trials can sum to at most {MAX_TRIALS:,}, not {total:g}.")
    matrix, encoding = build_design_matrix(formula, table, rows=rows, reference=reference)
    offsets = encoding.compute_offset(table, rows)
    counts = Counts(matrix.to_numpy(), events[rows].astype(int), sizes[rows].astype(int), offsets)
    warnings = list(filter(None, [exclusions, *describe_merged_levels(encoding, table)]))
    numbers = np.flatnonzero(rows) + 1
    return Design(counts, row_weights[rows], encoding, numbers, description, exclusions, warnings)


def _read_outcome(
    table: pd.DataFrame, response: list[Variable], rows: np.ndarray, trials: Hashable, event: object
) -> tuple[np.ndarray, np.ndarray, str]:
    """The events and trials of every row, which are 0 outside `rows`; and what an event is."""
    if trials is None and len(response) == 1:
        events = np.zeros(len(table))
        levels = evaluate_variable(replace(response[0], is_categorical=True), table, rows)
        events[rows], description = _read_binary_outcome(response[0].label, levels, event)
        return events, rows.astype(float), description
    if event is not None:
        raise InputError("event= is for an outcome with two values, and this one holds counts.")
    if trials is not None and len(response) > 1:
        raise InputError("Give either cbind(events, non_events) or trials=, not both.")
    variables = response if trials is None else [*response, build_variable(table, trials)]
    if variables[0] == variables[1]:
        raise InputError(f"{trials!r} is named twice among the outcome and the trials.")
    events, second = (_read_counts(table, variable, rows) for variable in variables)
    sizes = events + second if trials is None else second
    if (invalid := events > sizes).any():
        raise InputError(
            f"{response[0].label!r} is greater than {trials!r} ({count_rows(invalid)})."
        )
    return events, sizes, response[0].label


def _read_binary_outcome(name: str, values: object, event: object) -> tuple[np.ndarray, str]:
    """Whether each of the categorical `values` is an event, and the event's description."""
    coded = pd.Categorical(values).remove_unused_categories()
    levels = coded.categories.tolist()
    if len(levels) > 2:
        raise InputError(
            f"The outcome {name!r} has {len(levels):,} values ({format_names(levels, 8)}), and not "
            "2. If it holds counts, name the column of group sizes with trials=."
        )
    for true_label, false_label in _BOOLEAN_LABELS:
        if event is None and {level.lower() for level in levels} <= {true_label, false_label}:
            return coded.isin([level for level in levels if level.lower() == true_label]), name
    if (index := find_level(levels, event)) < 0:
        raise InputError(
            f"Say which value of {name!r} is the event, as in event={levels[-1]!r}: it has "
            f"{format_names(levels)}. If it holds counts, give trials=."
        )
    return coded.codes == index, f"{name} = {levels[index]}"


def _read_counts(table: pd.DataFrame, variable: Variable, rows: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(table))
    if variable.column is None:
        counts[rows] = evaluate_variable(variable, table, rows)
    else:
        counts[rows] = read_numeric_column(table, variable.column)[rows]
    if (invalid := (counts < 0) | np.isinf(counts) | (np.floor(counts) < counts)).any():
        raise InputError(
            f"{variable.label!r} must hold whole counts from 0 ({count_rows(invalid)})."
        )
    return counts


def _find_usable_rows(problems: dict[str, np.ndarray]) -> tuple[np.ndarray, str]:
    """The mask of rows that have none of the `problems`, and a sentence about the others."""
    bad = np.logical_or.reduce(list(problems.values()))
    causes = "; ".join(f"{k} ({count_rows(rows)})" for k, rows in problems.items() if rows.any())
    if bad.all():
        raise InputError(f"No row is usable ({len(bad):,} given, 0 usable): {causes}.")
    return ~bad, f"{bad.sum():,} of {len(bad):,} rows are left out: {causes}." if causes else ""
