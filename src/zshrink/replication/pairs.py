"""Reading original studies, each beside its replication."""

import os
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from zshrink.errors import InputError, capture_warnings, warn
from zshrink.inference.observations import MAX_Z
from zshrink.studies.names import get_header_role
from zshrink.studies.observed import as_studies
from zshrink.studies.problems import Problems
from zshrink.studies.read import read_studies
from zshrink.studies.table import Studies
from zshrink.tables.files import read_table
from zshrink.tables.names import find_column
from zshrink.utils.formatting import format_names

MAX_PAIRS = 1_000_000

_ORIGINAL_AFFIXES = "original|orig"
_REPLICATION_AFFIXES = "replication|replicate|repl|rep"
_FISHER_Z = {"estimate": "fiso", "se": "se_fiso", "rep_estimate": "fisr", "rep_se": "se_fisr"}


type _Table = pd.DataFrame | str | os.PathLike[str]
type PairSource = _Table | tuple[_Table | Studies, _Table | Studies]
type _Names = dict[Hashable, Hashable]


@dataclass(frozen=True)
class Pairs:
    """Originals and replications, row by row. `usable` rows have a signed estimate and an se."""

    originals: Studies
    replications: Studies
    usable: np.ndarray

    @property
    def table(self) -> pd.DataFrame:
        """`estimate`, `se`, `rep_estimate` and `rep_se`; a ratio's on the log scale."""
        sides = {"": self.originals.table, "rep_": self.replications.table}
        columns = {
            prefix + name: side[name].to_numpy(float)
            for prefix, side in sides.items()
            for name in ("estimate", "se")
        }
        return pd.DataFrame(columns, index=self.originals.table.index)

    def get_replications(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For these rows, the replication's size as a multiple of the original's, and its z."""
        _, se, estimate, rep_se = self.table.to_numpy()[rows].T
        return (se / rep_se) ** 2, estimate / rep_se


def read_pairs(
    source: PairSource,
    estimate: str | None = None,
    se: str | None = None,
    rep_estimate: str | None = None,
    rep_se: str | None = None,
    ratios: bool | None = None,
    sheet: str | int | None = None,
    max_pairs: int = MAX_PAIRS,
) -> Pairs:
    """Pairs from one table, or from a tuple of two with their rows in the same order."""
    roles = {"estimate": estimate, "se": se, "rep_estimate": rep_estimate, "rep_se": rep_se}
    roles = {role: column for role, column in roles.items() if column is not None}
    if not isinstance(source, tuple):
        table = read_table(source, sheet=sheet, get_role=get_header_role)
        _check_pair_count(len(table), max_pairs)
        return _build_pairs(*_split_table(table, roles, ratios))
    if len(source) != 2 or roles or ratios is not None or sheet is not None:
        raise InputError(
            "A tuple of pairs is (originals, replications). To name their columns or sheets, read "
            "each with read_studies first."
        )
    originals = _read_side("originals", lambda: as_studies(source[0]))
    _check_pair_count(len(originals), max_pairs)
    return _build_pairs(originals, _read_side("replications", lambda: as_studies(source[1])))


def _split_table(
    table: pd.DataFrame, roles: Mapping[str, Hashable], ratios: bool | None
) -> tuple[Studies, Studies]:
    """Read each side with its affix removed from the column names, so that roles are detected."""
    if not roles and set(_FISHER_Z.values()) <= set(table.columns):
        roles = _FISHER_Z  # as the R package ReplicationSuccess names them
    roles = {role: find_column(table, column) for role, column in roles.items()}
    first, second = _strip_affixes(table.columns)
    for role, column in roles.items():
        own, other = (second, first) if role.startswith("rep_") else (first, second)
        own.setdefault(column, column)
        other.pop(column, None)
    if not second:
        raise InputError(
            f"Found no replication results among {format_names(table.columns)}. Name them with "
            "rep_estimate= and rep_se=, and the originals' with estimate= and se=."
        )
    assigned = {*first, *first.values(), *second}
    first |= {column: column for column in table.columns if column not in assigned}

    def read_columns(stems: _Names, prefix: str) -> Studies:
        side = table[list(stems)].rename(columns=stems)
        estimate, se = (stems.get(roles.get(prefix + role)) for role in ("estimate", "se"))
        try:
            return read_studies(side, ratios=ratios, estimate=estimate, se=se)
        except InputError as error:
            options = f"{prefix}estimate= and {prefix}se="
            raise InputError(f"{error} For these pairs, the options are {options}.") from None

    originals = _read_side("originals", lambda: read_columns(first, ""))
    measure = originals.columns.get("measure")
    if measure not in second.values():  # one measure column applies to both sides
        second |= {column: stem for column, stem in first.items() if stem == measure}
    replications = _read_side("replications", lambda: read_columns(second, "rep_"))
    # Group and cluster columns must stay reachable by their names in `table`.
    renamed = table.drop(columns=originals.source.columns, errors="ignore")
    return replace(originals, source=pd.concat([originals.source, renamed], axis=1)), replications


def _strip_affixes(columns: pd.Index) -> tuple[_Names, _Names]:
    """For the originals and the replications, each column with their affix, mapped to its stem."""

    def match_affix(affixes: str) -> _Names:
        affix = re.compile(rf"^(?:{affixes})[\W_]+(?=\w)|(?<=\w)[\s(_.-]+(?:{affixes})\)?$", re.I)
        return {name: affix.sub("", str(name), 1) for name in columns if affix.search(str(name))}

    # A lone r may mean a correlation, so it counts as an affix only if the stem also has an o.
    o, r = map(match_affix, "or")
    both = set(o.values()) & set(r.values())
    o, r = ({name: stem for name, stem in side.items() if stem in both} for side in (o, r))
    return o | match_affix(_ORIGINAL_AFFIXES), r | match_affix(_REPLICATION_AFFIXES)


def _read_side(side: str, read: Callable[[], Studies]) -> Studies:
    """Call `read`, and prefix its errors and warnings with `side`."""
    try:
        with capture_warnings() as messages:
            studies = read()
    except InputError as error:
        raise InputError(f"In the {side}: {error}") from None
    for message in messages:
        warn(f"In the {side}: {message}")
    return studies


def _build_pairs(originals: Studies, replications: Studies) -> Pairs:
    if len(originals) != len(replications):
        raise InputError(
            f"There are {len(originals):,} originals but {len(replications):,} replications. "
            "Give one of each for every pair, in the same order."
        )
    parsed = originals.usable & replications.usable
    if (originals.is_ratio != replications.is_ratio)[parsed].any():
        raise InputError(
            "One side of a pair was read as a ratio, and the other wasn't. Say ratios=True if both "
            "are ratios, or ratios=False if both are logs or neither is a ratio."
        )
    problems = Problems(len(originals))
    for side, studies in (("original", originals), ("replication", replications)):
        complete = studies.table[["estimate", "se", "z"]].notna().all(axis=1) & studies.signed
        problems.flag(parsed & ~complete.to_numpy(), f"the {side} lacks a signed estimate or se")
        out_of_range = studies.table["z"].abs().to_numpy() > MAX_Z
        problems.flag(parsed & out_of_range, f"the {side}'s |z| is above {MAX_Z:.0e}")
    log_se, log_rep_se = np.log10([originals.table["se"], replications.table["se"]])
    problems.flag(parsed & (abs(log_se - log_rep_se) > 6), "one se is over 1e6 times the other")
    problems.report()
    usable = parsed & problems.clear
    if not usable.any():
        raise InputError("No pair has both a usable original and a usable replication.")
    return Pairs(originals, replications, usable)


def _check_pair_count(pair_count: int, max_pairs: int) -> None:
    if pair_count > max_pairs:
        raise InputError(f"The limit is {max_pairs:,} pairs, not {pair_count:,}. Give a sample.")
