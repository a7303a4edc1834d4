"""Finding a table's estimates, and the columns that belong with them."""

import re
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.studies.compound import has_compound_cells, parse_results
from zshrink.studies.names import (
    ONE_SIDED_NAME,
    Name,
    is_adjusted_p,
    is_coefficient,
    is_estimate_name,
    parse_measure,
    parse_name,
)
from zshrink.studies.reported import Columns
from zshrink.tables.cells import DecimalMark
from zshrink.tables.column import SAMPLE_SIZE, Column
from zshrink.tables.names import normalize_name
from zshrink.utils.formatting import format_names

LIMITS = ("lower", "upper", "interval")
UNCERTAINTIES = ("se", "variance", *LIMITS)
STATISTICS = ("z", "t", "p", "log_p")

# Columns of metafor, meta, Stata, Metapsy, BEAR, `shrink` and limma; the first is the estimate.
_PROGRAMS = ["yi vi", "yi sei", "te sete", "metaes metase", "g gse conditionarm1", "b se zoperator"]
_PROGRAMS += ["estimate se postmean", "logfc aveexpr"]
# Names that may hold anything, and so count only beside a standard error or an interval.
_WEAK = ("d", "g", "mean", "value", "median", "r", "y")
# Qualifiers that tie a column to no estimate in particular, and those of an estimate's versions.
_ROBUST = (
    r"hc\d?|hac|robust|cluster(ed|robust)?|boot(strap)?|sandwich|jackknife|neweywest|(huber)?white|"
    "corrected|empirical"
)
_GENERIC = re.compile(
    rf"\d*|log|ln|(one|two|[12])(tail|side)e?d?|raw|unadj(usted)?|unc(orrected)?|naive|asymp|"
    rf"wald|{_ROBUST}"
)
_VERSION = re.compile(r"(\d+|(un)?adj(usted)?|crude|raw|std|standardi[sz]ed|pooled|input)(ci)?")
_OTHER_P = re.compile(r"log|ln|het|interaction|trend|^q")


def build_ambiguity_error(role: str, columns: list[Hashable]) -> InputError:
    return InputError(
        f"The columns {format_names(columns)} could each be the {role}. Choose one with {role}= "
        f"(--{role}-column)."
    )


class Pairing:
    """The columns that the user hasn't named, with what their `names` mean."""

    def __init__(self, frame: pd.DataFrame, names: dict[Hashable, Name], mark: DecimalMark) -> None:
        self.frame = frame
        self.names = names
        self._mark = mark
        self._keys = {normalize_name(column): column for column in reversed(names)}
        self._estimates = self.list_columns("estimate")

    def list_columns(self, *roles: str | None) -> list[Hashable]:
        return [column for column, name in self.names.items() if name.role in roles]

    def read_sample(self, column: Hashable) -> np.ndarray:
        numbers, _ = parse_results(Column(self.frame[column].iloc[:SAMPLE_SIZE], self._mark))
        return numbers["estimate"].value

    def has_extra_rows(self, column: Hashable, other: Hashable) -> bool:
        """Whether `column` has a value on any row where `other` is empty."""
        return bool((self.frame[column].notna() & self.frame[other].isna()).any())

    def find_estimates(self, named: Columns) -> list[Columns]:
        """The candidates for the estimate, to go with what the user has `named`."""
        role = next((role for role in (*UNCERTAINTIES, *STATISTICS) if role in named), None)
        name = Name(None) if role is None else parse_name(str(named[role]))
        possible_owners = self.list_columns("estimate", None)
        owners = [c for c in possible_owners if name.subject in _list_subjects(c)]
        if len(owners) == 1:
            return [{"estimate": owners[0]}]
        if role in STATISTICS and name != Name(role):
            return []
        found = self._list_candidates(has_uncertainty=role in UNCERTAINTIES)
        for log, ratio in (found, found[::-1]) if len(found) == 2 else ():
            if self._is_log_of(log, ratio):
                if self.has_extra_rows(ratio, log):
                    return [{"estimate": ratio, "log_estimate": log}]
                has_own = self._has_companion(log, ("se", "variance")) or self._has_own(log)
                return [{"estimate": log, "ratio": ratio} if has_own else {"estimate": ratio}]
        for keys in map(str.split, _PROGRAMS):
            if self._keys.keys() >= set(keys) and self._keys[keys[0]] in self._estimates:
                return [{"estimate": self._keys[keys[0]]}]
        return [] if len(found) > 1 and role in STATISTICS else [{"estimate": c} for c in found]

    def find_companions(
        self, role: str, estimate: Hashable, only_own: bool = False
    ) -> list[Hashable]:
        """The candidates for `role` beside `estimate`: its own, or else the generic ones."""
        columns = self.list_columns(role)
        if estimate is not None:
            own = [c for c in columns if self.names[c].subject in _list_subjects(estimate)]
            if own and role == "se":  # `robust se` is an alternative to `se(coef)`
                own += [c for c in columns if re.search(_ROBUST, self.names[c].subject)]
            is_qualified = set(self._estimates) - {estimate} and parse_name(str(estimate)).subject
            if own or only_own or (is_qualified and self._has_own(estimate)):
                return self._drop_copies(own)
        if role == "p":
            columns = [c for c in columns if not _OTHER_P.search(self.names[c].subject)]
            columns = [c for c in columns if not is_adjusted_p(str(c), "")] or columns
            columns = [c for c in columns if not re.search(ONE_SIDED_NAME, str(c))] or columns
        generic = [c for c in columns if self._is_generic(self.names[c].subject)]
        if role == "t" and not self.list_columns("se", "lower"):  # it may be an F or a chi-square
            generic = [c for c in generic if normalize_name(c) != "statistic"]
        if role == "p" and estimate is None:
            generic = generic or columns
        return self._drop_copies([c for c in generic if normalize_name(c) != "sig"] or generic)

    def _is_generic(self, subject: str) -> bool:
        is_absent_estimate = is_estimate_name(subject) and subject not in self._keys
        return is_absent_estimate or bool(_GENERIC.fullmatch(subject))

    def _list_candidates(self, has_uncertainty: bool) -> list[Hashable]:
        qualified = [c for c in self._estimates if self.names[c].subject]
        bare = [c for c in self._estimates if c not in qualified and normalize_name(c) not in _WEAK]
        is_checkable = "sig" not in self._keys and self.list_columns(*STATISTICS)
        if self._keys.keys() >= {"b", "beta"} and not is_checkable:  # β is the standardized B
            bare = [c for c in bare if normalize_name(c) != "beta"]
        # `adjusted OR` is a version of the estimate; `sex_ratio` is not.
        versions = [c for c in qualified if _VERSION.fullmatch(self.names[c].subject)]
        versions += [c for c in qualified if re.search("(?i)estimate|coef", str(c))]
        if bare:  # `rep_estimate` is no alternative if it has a `rep_se` of its own
            return self._drop_copies(bare + [c for c in versions if not self._has_own(c)])
        weak = [self._keys[key] for key in _WEAK if key in self._keys]
        weak = [c for c in weak if has_uncertainty or self._has_companion(c, UNCERTAINTIES)]
        if self.list_columns("n") and not self.list_columns("se", "variance"):
            # n gives the precision of r better than its asymmetric limits do.
            weak = [c for c in weak if has_uncertainty or self.names[c].role != "correlation"]
        likely = [c for c in weak if c in self._estimates]
        possible = []
        for column in qualified:
            needed = LIMITS if parse_measure(str(column)).scale == "ratio" else UNCERTAINTIES
            is_paired = self._has_own(column) or has_compound_cells(self.frame[column])
            if is_paired or column in versions:
                likely.append(column)
            elif has_uncertainty or self._has_companion(column, needed):
                possible.append(column)
        unknown = [column for column in self.list_columns(None) if column not in weak]
        owners = [column for column in unknown if self._has_own(column, UNCERTAINTIES)]
        return likely or owners or weak[:1] or possible

    def _is_log_of(self, log: Hashable, ratio: Hashable) -> bool:
        """The same results as logs and as ratios, as with B and Exp(B), are no ambiguity."""
        is_generic = is_coefficient(log) or normalize_name(log) == "estimate"
        may_be_log = is_generic or parse_measure(str(log)).scale == "log"
        if not may_be_log or parse_measure(str(ratio)).scale != "ratio":
            return False
        expected = np.exp(self.read_sample(log).clip(-50, 50))
        ratios = self.read_sample(ratio)
        agree_count = np.isclose(expected, ratios, rtol=0.02, atol=0.006).sum()
        return agree_count >= max(is_generic, 0.8 * np.isfinite(expected + ratios).sum())

    def _has_companion(self, estimate: Hashable, roles: Iterable[str]) -> bool:
        return any(self.find_companions(role, estimate) for role in roles)

    def _has_own(
        self, estimate: Hashable, roles: Iterable[str] = (*UNCERTAINTIES, *STATISTICS)
    ) -> bool:
        subjects = {self.names[column].subject for column in self.list_columns(*roles)}
        return bool(subjects & _list_subjects(estimate))

    def _drop_copies(self, columns: list[Hashable]) -> list[Hashable]:
        others = [c for c in columns[1:] if not self.frame[c].equals(self.frame[columns[0]])]
        return list(dict.fromkeys(columns[:1] + others))


def _list_subjects(estimate: Hashable) -> set[str]:
    """The ways in which another column's name may refer to this one."""
    key = normalize_name(estimate)
    prefixes = re.findall(r"^(?:un)?adj(?:usted)?|^crude", key)
    return {key, f"log{key}", f"ln{key}", parse_name(str(estimate)).subject, *prefixes} - {""}
