"""Cells that hold a whole result, such as "OR 1.23 (95% CI 1.05 to 1.44)" or "0.154 (0.089)"."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zshrink.studies.names import is_estimate_name
from zshrink.tables.cells import NUMBER, CellError, DecimalMark, Numbers, match_cells, parse_numbers
from zshrink.tables.column import Column, sample_cells
from zshrink.tables.names import split_words

_OPEN = r"[(\[] ?"
_CLOSE = r" ?[)\]]"
_HEAD = rf"(?:(?P<measure>[a-zβ][a-zβ' ()]*?)[ :=,]*)??(?P<estimate>{NUMBER})(?P<unit> ?%)? ?\**"
_LEVEL = r"(?:(?:(?P<level>\d\d(?:\.\d+)?) ?% ?-?)?(?:ci|cri|ki|ic|confidence interval)\]?[ :=,]*)?"
# A minus after a lone space, as in "-5 -3", could be a dash or a sign, and so matches nothing.
_LIMITS = rf"(?P<lower>{NUMBER})%?(?:-|- | - | ?(?:to|;|~) ?| ?, )(?P<upper>{NUMBER})%?"
_INTERVAL = rf"(?:{_OPEN})?{_LEVEL}(?:{_OPEN})?{_LIMITS}(?:{_CLOSE})?"
_TAIL = rf"(?:[ ,;(]+p ?[<=>]+ ?{NUMBER})?(?:{_CLOSE})? ?\**"

_WITH_INTERVAL = rf"^{_HEAD}(?:[,;]? |[,;]? ?{_OPEN}){_INTERVAL}{_TAIL}$"
_WITH_SE = (
    rf"^{_HEAD} ?(?:{_OPEN}(?:s\.?e\.?[ :=]*)?(?P<se>{NUMBER})(?P<se_unit>%)?{_CLOSE})? ?\**$"
)
_WITH_MARGIN = rf"^{_HEAD} ?(?:±|\+/?-) ?(?P<se>{NUMBER})(?P<se_unit>%)?$"
_INTERVAL_ALONE = rf"^{_INTERVAL}{_TAIL}$"
_WITH_DF = r"^t ?\((?P<df>[\d.,]+)\)"
_NOT_SIGNIFICANT = r"^(p ?=? ?)?(n\.? ?s\.?|no[nt][- ]?sig(nificant|\.)?)$"


def has_compound_cells(cells: pd.Series) -> bool:
    """Whether cells have an estimate and something more, as in "0.75 (0.55, 1.02)"."""
    pattern = r"\d%?[* ]*([(\[±]|\+/?-|[,;]? \d\d ?% ?ci).*\d"
    return cells.dtype.kind == "O" and bool(match_cells(sample_cells(cells), pattern).any())


def parse_results(column: Column) -> tuple[dict[str, Numbers], pa.Array | None]:
    """Estimates, with any interval or standard error: numbers by role, and any named measures."""
    alone = column.read_numbers()
    if not (alone.error == CellError.TEXT).any():
        return {"estimate": alone}, None
    heading = split_words(column.cells.name)
    names_se = re.search(r"\b(se|s e|std err\w*|standard error)\b", " ".join(heading))
    allows_se = bool(names_se) or {"sd", "t", "z", "p", "ci", "n", "iqr"}.isdisjoint(heading)
    text, codes = column.distinct_text
    # A number after ± could be an SD or a margin of error, unless the heading names it.
    forms = [_WITH_SE, _WITH_INTERVAL, *([_WITH_MARGIN] if names_se else [])]
    found = _extract_groups(text, parse_numbers(text, column.mark).error == CellError.TEXT, forms)
    names = pc.unique(found["measure"]).to_pylist()
    known = pa.array([name for name in names if not name or is_estimate_name(name)], text.type)
    is_read = _is_filled(found["estimate"]) & np.asarray(pc.is_in(found["measure"], known))
    # "5 (1,9)" could hold an interval or a decimal comma, and "12 (30%)" is a count.
    is_ambiguous = match_cells(found["se"], ",") & ~match_cells(found["estimate"], ",")
    is_ambiguous |= _is_filled(found["se_unit"]) & ~_is_filled(found["unit"])
    is_read &= ~_is_filled(found["se"]) | (allows_se & ~is_ambiguous)
    found = {role: pc.if_else(is_read, part, "") for role, part in found.items()}
    found["estimate"] = pc.if_else(is_read, found["estimate"], text)
    numbers = _parse_groups(found, column.mark, _is_filled(found["unit"]))
    numbers = {role: part.take_rows(codes) for role, part in numbers.items()}
    return numbers, found["measure"].take(codes)


def parse_intervals(column: Column) -> dict[str, Numbers]:
    """Cells of two limits each, such as "[0.55, 1.02]"."""
    text, codes = column.distinct_text
    found = _extract_groups(text, np.ones(len(text), bool), [_INTERVAL_ALONE])
    is_read = _is_filled(found["lower"])
    numbers = _parse_groups(found, column.mark, is_read & match_cells(text, r"%[)\]]?$"))
    for limit in ("lower", "upper"):
        numbers.setdefault(limit, Numbers.from_floats(np.full(len(text), np.nan)))
        numbers[limit].error[~is_read & parse_numbers(text, column.mark).is_given] = CellError.TEXT
    return {role: part.take_rows(codes) for role, part in numbers.items()}


def parse_statistics(column: Column, symbol: str) -> tuple[dict[str, Numbers], np.ndarray]:
    """Cells such as "p < .001" or "t(28) = 2.5": numbers by role, and -1, 0 or 1 for <, = or >."""
    if not column.is_text:
        return {symbol: column.read_numbers()}, np.zeros(len(column.cells), np.int8)
    text, codes = column.distinct_text
    parts = {}
    if symbol == "t" and match_cells(text, _WITH_DF).any():
        parts["df"] = pc.struct_field(pc.extract_regex(text, _WITH_DF), "df").fill_null("")
        text = pc.replace_substring_regex(text, _WITH_DF, "t")
    comparison = rf"^({symbol})? ?([<>]=?|=<?) ?[-+.,\d]"
    is_compared = match_cells(text, comparison)
    if match_cells(text.filter(~is_compared), "[nv]").any():
        text = pc.replace_substring_regex(text, rf"^{symbol}[-_. ]?val(ue)?", symbol)
        text = pc.replace_substring_regex(text, _NOT_SIGNIFICANT, ">.05") if symbol == "p" else text
        is_compared = match_cells(text, comparison)
    parts[symbol] = pc.if_else(is_compared, pc.ascii_ltrim(text, f"{symbol}<=> "), text)
    is_greater, is_less = (np.asarray(pc.match_substring(text, sign)) for sign in "><")
    sides = is_greater.astype(np.int8) - is_less
    numbers = {role: parse_numbers(part, column.mark) for role, part in parts.items()}
    return {role: part.take_rows(codes) for role, part in numbers.items()}, sides[codes]


def _is_filled(text: pa.Array) -> np.ndarray:
    return np.asarray(pc.binary_length(text)) > 0


def _extract_groups(text: pa.Array, rows: np.ndarray, forms: list[str]) -> dict[str, pa.Array]:
    """The named groups of the first form that each of the masked cells has; "" elsewhere."""
    # A space goes after each comma that can't be part of a number.
    text = pc.replace_substring_regex(text, r"(\.\d+),([\d.])", r"\1, \2")
    text = pc.replace_substring(text, ",-", ", -")
    roles = ("measure", "estimate", "unit", "se", "se_unit", "level", "lower", "upper")
    found = dict.fromkeys(roles, pa.repeat(pa.scalar("", text.type), len(text)))
    for form in forms:
        is_match = rows & match_cells(text, form)
        groups = pc.extract_regex(text.filter(is_match), form)
        for group, part in zip(groups.type, groups.flatten(), strict=True):
            found[group.name] = pc.replace_with_mask(found[group.name], is_match, part)
        rows = rows & ~is_match
    return found


def _parse_groups(
    found: dict[str, pa.Array], mark: DecimalMark, is_percent: np.ndarray
) -> dict[str, Numbers]:
    """The groups as numbers. They are parsed together, to have one decimal mark."""
    roles = [role for role in ("estimate", "se", "lower", "upper") if _is_filled(found[role]).any()]
    percents = {role: pc.replace_substring_regex(found[role], r"(\d)$", r"\1%") for role in roles}
    parts = [pc.if_else(is_percent, percents[role], found[role]) for role in roles]
    together = parse_numbers(pa.concat_arrays(parts or [found["se"]]), mark)
    rows = np.arange(is_percent.size)
    numbers = {role: together.take_rows(rows + i * rows.size) for i, role in enumerate(roles)}
    if _is_filled(found["level"]).any():
        numbers["level"] = parse_numbers(found["level"], DecimalMark())
    return numbers
