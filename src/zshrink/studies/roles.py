"""Which column of a table plays which role."""

import re
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise

import pandas as pd

from zshrink.errors import InputError
from zshrink.studies.arms import find_arms
from zshrink.studies.compound import has_compound_cells
from zshrink.studies.names import (
    FISHERS_Z,
    Name,
    is_adjusted_p,
    is_estimate_name,
    parse_measure,
    parse_name,
)
from zshrink.studies.pairing import (
    LIMITS,
    STATISTICS,
    UNCERTAINTIES,
    Pairing,
    build_ambiguity_error,
)
from zshrink.studies.qualifiers import is_qualifier
from zshrink.studies.reported import Columns
from zshrink.tables.cells import DecimalMark
from zshrink.tables.column import sample_cells
from zshrink.tables.layout import is_numeric
from zshrink.tables.names import is_unnamed, normalize_name, split_words
from zshrink.utils.formatting import format_names

# Roles that describe results, and the roles that each needs beside it, if any.
_QUALIFIERS: dict[str, tuple[str, ...]] = {
    "operator": STATISTICS,
    "z_operator": ("z",),
    "level": LIMITS,
    "interval_sides": LIMITS,
}
_QUALIFIERS |= dict.fromkeys(("tails", "adjustment"), ("p", "log_p"))
_QUALIFIERS |= dict.fromkeys(("measure", "study", "paper", "review", "meta_analysis"), ())
_ROUTES = (*UNCERTAINTIES, *STATISTICS)
# Pairs of roles that say the same. The second is read only if it has rows that the first lacks.
_SUBSTITUTES = [(["se"], "variance"), (["lower", "upper"], "interval"), (["z"], "t")]
_SUBSTITUTES += [(["p"], "log_p"), *((["correlation", "n"], role) for role in STATISTICS)]
_LEVEL_NAME = r"level|(ci|confidence)(interval)?(type|width)?"
_LEVEL = r"(0?[.,][89]|(0?[.,])?(80|9\d))([.,]\d)? ?%?( ?ci)?"
MAX_ALTERNATIVES = 12


def list_alternatives(
    frame: pd.DataFrame, named: Columns, disabled: set[str], mark: DecimalMark
) -> list[Columns]:
    """The ways to complete the `named` columns by the usual names, without `disabled` roles."""
    has_arms = "treatment" not in disabled and named.keys().isdisjoint(_ROUTES)
    arms = find_arms(frame) if has_arms else {}
    taken = [*named.values(), *arms.values()]
    names = {c: parse_name(str(c)) for c in frame.columns if c not in taken}
    for left, right in pairwise(frame.columns):
        # One heading over two columns, of which the second has no name, is that of both limits.
        if left in names and names[left].role in ("interval", "lower") and is_unnamed(right):
            names[left] = replace(names[left], role="lower")
            names[right] = replace(names[left], role="upper")
    by_content = {c: _refine_by_content(frame[c], name) for c, name in names.items()}
    by_content |= dict.fromkeys(_find_fishers_z(frame, by_content), Name("correlation"))
    names = {c: name for c, name in names.items() if name.role not in disabled}
    by_content = {c: by_content[c] for c in names if by_content[c].role not in disabled}
    of_results = {role: column for role, column in named.items() if role not in _QUALIFIERS}
    for meanings in (by_content, names):  # a column without numbers is a last resort
        pairing = Pairing(frame, meanings, mark)
        found = _list_result_columns(pairing, of_results, "estimate" not in disabled)
        if any(_has_uncertainty(pairing, columns) for columns in found):
            found = [arms | columns for columns in found if _has_uncertainty(pairing, columns)]
        elif has_arms and not of_results and (arms or find_arms(frame, is_required=True)):
            found = [arms]
        if found:
            if not of_results:
                _check_not_fishers_z(pairing, found[0])
            described = [_add_qualifiers(pairing, columns | named, disabled) for columns in found]
            return [columns | _choose_label_column(pairing, columns) for columns in described]
    raise InputError(
        f"Found no results among the columns {format_names(frame.columns)}. Name them: estimate= "
        "with se=, variance=, interval= or lower= and upper=; z=; t= with df=; p=; correlation= "
        "with n=; or treatment= and control=. On the command line these are "
        "--estimate-column, --se-column and so on."
    )


def _refine_by_content(cells: pd.Series, name: Name) -> Name:
    """A name's meaning, given its cells: `Estimate (SE)` has estimates, and `effect` may not."""
    word = normalize_name(cells.name)
    if word == "parameter" and cells.dtype.kind in "iuf":
        return Name("df")  # as broom calls it
    if name.role == "measure" and word in ("measure", "effecttype"):
        return name if _has_effect_measures(cells) else Name(None)
    if name.role in ("se", "interval") and has_compound_cells(cells):
        return Name("estimate", "" if is_estimate_name(name.subject) else name.subject, name.level)
    is_level_name = name.role in (None, "interval") and re.fullmatch(_LEVEL_NAME, word)
    if not is_level_name and name.role not in ("estimate", "df", "correlation", "n", *_ROUTES):
        return name
    first = set(sample_cells(cells).to_pylist())
    is_levels = first and all(re.fullmatch(_LEVEL, cell) for cell in first)
    if is_level_name and is_levels:
        return Name("level")
    is_flag = word == "sig" and "1" in first and first <= {"0", "1"}
    has_numbers = first if cells.dtype.kind in "iuf" else any(map(is_numeric, first))
    return name if has_numbers and not is_flag else Name(None)


def _has_effect_measures(cells: pd.Series) -> bool:
    """Whether a column called "measure" names effect measures, and not instruments or outcomes."""
    names = list(map(str, cells.dropna().unique()[:1000]))
    scales = [parse_measure(name, strict=True).scale for name in names]
    known = [bool(s) or "ratio" in name.lower() for s, name in zip(scales, names, strict=True)]
    return bool({"ratio", "log"} & set(scales)) or 2 * sum(known) >= max(len(names), 1)


def _find_fishers_z(frame: pd.DataFrame, names: dict[Hashable, Name]) -> list[Hashable]:
    """The columns of Fisher's z, if nothing but n gives their precision."""
    roles = {name.role for name in names.values()}
    if "n" not in roles or roles & {"correlation", *UNCERTAINTIES}:
        return []
    found = [c for c in names if re.fullmatch(FISHERS_Z, normalize_name(c))]
    return [c for c in found if frame[c].dtype.kind == "f" and frame[c].abs().max() < 2]


def _list_result_columns(pairing: Pairing, named: Columns, has_estimate: bool) -> list[Columns]:
    """The columns that hold the results, for each candidate estimate and standard error."""
    if any(role.startswith("control_") for role in named):
        return [named]
    is_open = has_estimate and named.keys().isdisjoint({"estimate", "correlation"})
    estimates = pairing.find_estimates(named) if is_open else []
    if len(estimates) > MAX_ALTERNATIVES:
        raise build_ambiguity_error("estimate", [columns["estimate"] for columns in estimates])
    alternatives = []
    for columns in (estimate | named for estimate in estimates or [{}]):
        ses: list[Columns] = []
        if "estimate" in columns and named.keys().isdisjoint(UNCERTAINTIES):
            for role in ("se", "variance"):
                found = pairing.find_companions(role, columns["estimate"])[:MAX_ALTERNATIVES]
                ses = ses or [{role: column} for column in found]
        alternatives += [_add_companions(pairing, columns | one, named) for one in ses or [{}]]
    alternatives = [columns for columns in alternatives if _has_route(pairing, columns)]
    if estimates and not alternatives:  # r and n need no estimate
        return _list_result_columns(pairing, named, has_estimate=False)
    return alternatives


def _add_companions(pairing: Pairing, columns: Columns, named: Columns) -> Columns:
    """With the other routes to z. Beside one that the user named, they only show how to read it."""
    estimate = columns.get("estimate")
    roles = ("correlation", "n") if estimate is None else ("variance", *LIMITS)
    for role in (*roles, *STATISTICS, "df"):
        # Beside both a ratio and its log, generic limits could belong to either.
        found = pairing.find_companions(role, estimate, "ratio" in columns and role in LIMITS)
        if len(found) == 1:
            columns.setdefault(role, found[0])
        elif found and role in _ROUTES and not _has_route(pairing, columns):
            raise build_ambiguity_error(role, found)
    if "correlation" in named and "n" not in columns:
        raise InputError("A correlation needs its sample size: name it with n= (--n-column).")
    unused: set[str] = set()
    for first, second in _SUBSTITUTES:
        if not columns.keys() >= set(first) or second in named:
            unused.update(first)
        elif second in columns and (
            first[0] in named or not pairing.has_extra_rows(columns[second], columns[first[0]])
        ):
            unused.add(second)
    if estimate is None and ("t" not in columns or "t" in unused):
        unused.add("df")
    return {role: column for role, column in columns.items() if role in named or role not in unused}


def _has_route(pairing: Pairing, columns: Columns) -> bool:
    has_statistic = columns.keys() & STATISTICS or columns.keys() >= {"correlation", "n"}
    return bool(has_statistic) or _has_uncertainty(pairing, columns)


def _has_uncertainty(pairing: Pairing, columns: Columns) -> bool:
    if "estimate" not in columns:
        return False
    if columns.keys() & {"se", "variance", "interval"} or columns.keys() >= {"lower", "upper"}:
        return True
    return has_compound_cells(pairing.frame[columns["estimate"]])


def _check_not_fishers_z(pairing: Pairing, columns: Columns) -> None:
    """Small z beside a standard error, with no estimate, may be transformed correlations."""
    is_z_alone = "z" in columns and "estimate" not in columns
    if not is_z_alone or (abs(pairing.read_sample(columns["z"])) > 2).any():
        return
    for column in pairing.list_columns("se", "variance"):
        if pairing.names[column].subject in ("", "z"):
            raise InputError(
                f"Beside {column!r}, {columns['z']!r} could hold z-values, or estimates such as "
                "Fisher's z. Name it with z= (--z-column) or estimate= (--estimate-column)."
            )


def _add_qualifiers(pairing: Pairing, taken: Columns, disabled: set[str]) -> Columns:
    """With the columns that say what the results are, and whose."""
    columns = dict(taken)
    others = [column for column in pairing.list_columns(None, "p") if column not in taken.values()]
    others.sort(key=lambda column: "p" not in split_words(column))
    # Beside both raw and adjusted p-values, a method of adjustment describes the latter.
    if any(is_adjusted_p(str(c), "") for c in others if pairing.names[c].role == "p"):
        disabled = disabled | {"adjustment"}
    for role, qualified in _QUALIFIERS.items():
        if role in taken or role in disabled or (qualified and not taken.keys() & qualified):
            continue
        found = [column for column in pairing.list_columns(role) if column not in taken.values()]
        found.sort(key=lambda c: (normalize_name(c) != "studyid", normalize_name(c) != "study"))
        found = found or [c for c in others if is_qualifier(pairing.frame[c], role)]
        if found and pairing.frame[found[0]].notna().any():
            columns[role] = found[0]
    if "paper" in columns and "study" not in columns:
        columns["study"] = columns.pop("paper")
    return columns


def _choose_label_column(pairing: Pairing, columns: Columns) -> Columns:
    """The column that names each row, unless the study column does so in words."""

    def has_words(column: Hashable) -> bool:
        cells = pairing.frame[column]
        return cells.dtype.kind == "O" and not all(map(is_numeric, sample_cells(cells).to_pylist()))

    if "study" in columns and has_words(columns["study"]):
        return {}
    unused = [column for column in pairing.names if column not in columns.values()]
    labels = [column for column in unused if pairing.names[column].role in ("label", "author")]
    found = list(filter(has_words, labels))
    if "study" not in columns:
        found += [*labels, *filter(has_words, unused[:1])]
    return {"label": found[0]} if found else {}
