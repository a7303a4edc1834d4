"""`Reported`: the numbers in a table's columns, by role, and the problems found in its rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from copy import copy

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from zshrink.errors import InputError
from zshrink.studies import compound
from zshrink.studies.names import (
    ONE_SIDED_NAME,
    Measure,
    get_arm_unit,
    is_adjusted_p,
    is_log_se,
    parse_measure,
    parse_name,
)
from zshrink.studies.options import Options
from zshrink.studies.problems import Problems
from zshrink.studies.qualifiers import parse_qualifier
from zshrink.tables.cells import CAUSES, DecimalMark, Numbers
from zshrink.tables.column import Column

SAMPLE_SIZE = 2000  # rows that are enough to tell how a table's columns relate

type Columns = dict[str, Hashable]
# Some of the arrays estimate, se, z, z_min, z_max and signed, each with a value for every row.
type Results = dict[str, np.ndarray]


class Reported:
    """What each row reports.

    Attributes
    ----------
    numbers
        By role, with compound cells split. A role that no column has is empty on every row.
    sides
        For `z`, `t` and `p`: -1 where the number is an upper bound, 1 a lower, 0 exact.
    measures, measure_codes
        The measures that rows name, and each row's index among them.
    is_ratio, needs_log, has_ratio_se
        The rows whose measure is a ratio, those of them that are not yet logarithms, and those
        whose standard error is that of the ratio itself.
    level, tails, df
        Each row's confidence level, tails of p, and degrees of freedom (inf if unknown).
    is_adjusted
        The rows whose p-value is adjusted for multiple testing.
    rests_on_arms
        The rows whose result is that of their arms.
    stated
        Which of "level", "tails", "df" and "measure" the user or a column has given.
    """

    def __init__(
        self, frame: pd.DataFrame, columns: Columns, mark: DecimalMark, options: Options
    ) -> None:
        size = len(frame)
        self.positions = np.arange(size)
        self.columns = dict(columns)
        self.options = options
        self.problems = Problems(size)
        self.notes: list[str] = []
        self.stated = (columns.keys() & {"tails", "measure"}) | (options.named & {"df"})
        self.sides: dict[str, np.ndarray] = {}
        self._set_numbers({})
        self.measures = [Measure("", None)]
        self.measure_codes = np.zeros(size, np.intp)
        self.is_ratio, self.needs_log, self.has_ratio_se, self.rests_on_arms = np.zeros(
            (4, size), bool
        )
        p_name = str(columns.get("p", columns.get("log_p")))
        is_one_sided = re.search(ONE_SIDED_NAME, p_name)
        self.tails = np.full(size, float(options.tails or (1 if is_one_sided else 2)))
        self.is_adjusted = np.full(size, is_adjusted_p(p_name, str(columns.get("estimate"))))
        # Numbers within compound cells, and operators, are read last since they take precedence.
        last = ("t", "interval", "estimate", "log_estimate", "operator", "z_operator")
        for role in sorted(columns, key=last.__contains__):
            self._read_column(role, Column(frame[columns[role]], mark))
        if options.tails or is_one_sided:
            self.stated.add("tails")
        if options.measure:
            self.stated.add("measure")
            self.set_measure(self.positions, parse_measure(options.measure))
        self.is_adjusted &= options.named.isdisjoint({"p", "log_p"})
        self.df = np.where(self.numbers["df"].is_given, self.get_values("df"), np.inf)
        self.level = self._read_levels(options.ci_level)
        self.se_scale = options.se_scale or (
            "log" if is_log_se(columns.get(self.se_role)) else None
        )

    def _set_numbers(self, numbers: dict[str, Numbers]) -> None:
        self.empty = empty = Numbers.from_floats(np.broadcast_to(np.nan, self.positions.size))
        self.numbers = defaultdict(lambda: empty, numbers)

    def _read_column(self, role: str, column: Column) -> None:
        numbers: dict[str, Numbers] = {}
        if role in ("z", "t", "p", "log_p"):
            numbers, self.sides[role] = compound.parse_statistics(column, role)
        elif role in ("se", "variance", "lower", "upper", "df", "level", "correlation"):
            numbers = {role: column.read_numbers(strip="ci " if role == "level" else "()[], ")}
        elif role.startswith(("treatment", "control")) or role == "n":
            is_measured = role.endswith(("mean", "sd", "time")) or get_arm_unit(column.cells.name)
            numbers = {role: column.read_numbers(are_counts=not is_measured)}
        elif role == "interval":
            numbers = compound.parse_intervals(column)
        elif role == "estimate":
            numbers, measures = compound.parse_results(column)
            if measures is not None and "measure" not in self.columns:
                self._read_measures(pd.Series(measures, dtype="str"))
        elif role == "log_estimate":  # more precise than the ratio, on the rows that have it
            numbers = {"estimate": Numbers.from_floats(np.exp(column.read_numbers().value))}
        elif role == "measure":
            self._read_measures(column.cells)
        elif role == "tails":
            self.tails = parse_qualifier(column, role)
        elif role == "interval_sides":
            numbers = {role: Numbers.from_floats(parse_qualifier(column, "tails"))}
        elif role == "adjustment":
            self.is_adjusted |= parse_qualifier(column, role) == 1
        elif role.endswith("operator"):
            targets = ("p", "log_p", "z", "t") if role == "operator" else ()
            target = next(filter(self.sides.__contains__, targets), "z")
            side = self.sides.get(target, 0)
            self.sides[target] = np.where(side, side, parse_qualifier(column, "operator"))
        for name, new in numbers.items():
            if self.has_role(name):
                new = new.merge_rows(new.is_given, self.numbers[name])
            self.numbers[name] = new

    def _read_measures(self, cells: pd.Series) -> None:
        codes, names = pd.factorize(cells.mask(cells.isin(["NA"])))
        self.measures += [parse_measure(str(name), strict=True) for name in names]
        self.measure_codes = codes + 1

    def _read_levels(self, ci_level: float | None) -> np.ndarray:
        roles = list(filter(self.columns.__contains__, ("lower", "upper", "interval", "estimate")))
        stated = [ci_level, *(parse_name(str(self.columns[role])).level for role in roles[:2])]
        levels = sorted(set(filter(None, stated))) or [0.95]
        if len(levels) > 1 and self.has_role("lower"):
            raise InputError(
                f"The intervals' level is given as {' and as '.join(map(str, levels))}, by "
                "ci_level or in the columns' names. Make them agree."
            )
        if any(stated) or self.has_role("level"):
            self.stated.add("level")
        if not self.has_role("level"):
            return np.full(self.positions.size, levels[0])
        own = self.numbers["level"]
        proportion = np.where(own.value > 1, own.value / 100, own.value)
        # Two one-sided limits at 97.5% make an interval at 95%.
        proportion = np.where(
            self.get_values("interval_sides") == 1, 2 * proportion - 1, proportion
        )
        return np.where(own.is_given, proportion, levels[0])

    @property
    def se_role(self) -> str:
        return "se" if self.has_role("se") else "variance"

    @property
    def routes(self) -> list[str]:
        """The routes to z that can be compared with each other, most exact first."""
        roles = (self.se_role, "lower", "z", "t", "p")
        return [role for role in roles if self.has_role(role) and self.numbers[role].is_given.any()]

    def take_rows(self, rows: np.ndarray | slice) -> Reported:
        """A copy of some rows, on which a reading can be tried."""
        taken = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                setattr(taken, name, value[rows].copy())
        taken.sides = {role: side[rows] for role, side in self.sides.items()}
        roles = filter(self.has_role, list(self.numbers))
        taken._set_numbers({role: self.numbers[role].take_rows(rows) for role in roles})
        return taken

    def sample_rows(self, rows: np.ndarray) -> Reported:
        """Evenly spaced rows among the masked ones that have no problem."""
        positions = np.flatnonzero(rows & self.problems.clear)
        return self.take_rows(positions[:: 1 + positions.size // SAMPLE_SIZE])

    def split_by_measure(self) -> Iterator[np.ndarray]:
        """A mask for each known measure, and one for all rows whose measure is unknown."""
        keys = [m if m.scale or "ratio" in m.name.lower() else None for m in self.measures]
        codes = self.measure_codes.copy()
        for key in dict.fromkeys(keys):
            rows = np.array([other == key for other in keys])[codes]
            if (rows & self.problems.clear).any():
                yield rows

    def apply_reading(self, rows: np.ndarray | slice, reading: dict[str, float]) -> None:
        for name, value in reading.items():
            getattr(self, name)[rows] = value

    def compute_multiplier(self, level: float | None = None) -> np.ndarray:
        """Each interval's half-width in standard errors, at `level` or at the row's own."""
        levels = self.level if level is None else np.full(self.df.size, level)
        if np.isfinite(self.df).any():
            return stdtrit(self.df, 0.5 + levels / 2)
        is_constant = (levels == levels[:1]).all()
        return np.broadcast_to(
            ndtri(0.5 + (levels[:1] if is_constant else levels) / 2), levels.size
        )

    def drop_roles(self, *roles: str) -> None:
        """Stop reading the columns that have these roles."""
        for role in self.columns.keys() & roles:
            del self.columns[role]
            for name in ("lower", "upper") if role == "interval" else (role,):
                self.numbers[name] = self.empty
                self.sides.pop(name, None)

    def has_role(self, role: str) -> bool:
        return self.numbers[role] is not self.empty

    def get_values(self, role: str, logged: np.ndarray | bool = False) -> np.ndarray:
        """The numbers of `role`; their logarithms on the rows that are `logged`."""
        value = self.numbers[role].value
        return np.log(value, where=logged, out=value.copy()) if np.any(logged) else value

    def has_measure(self, names: Collection[str]) -> np.ndarray:
        return np.array([measure.name in names for measure in self.measures])[self.measure_codes]

    def set_measure(self, rows: np.ndarray, measure: Measure) -> None:
        self.measure_codes[rows] = len(self.measures)
        self.measures.append(measure)

    def clear_cells(self, rows: np.ndarray, *roles: str) -> None:
        """Treat the masked cells of these roles as empty."""
        for role in filter(self.has_role, roles):
            self.numbers[role] = self.numbers[role].merge_rows(~rows, self.empty)

    def describe_role(self, role: str) -> str:
        """How a message refers to the column that has this role."""
        within = "interval" if role in ("lower", "upper") else "estimate"
        column = next(filter(None, map(self.columns.get, (role, within, "estimate"))), role)
        label = role.replace("_", " ")
        return label if column == role else f"{label} ({str(column)[:60]!r})"

    def flag_rows(self, rows: np.ndarray, role: str, cause: str) -> None:
        self.problems.flag(rows, f"{self.describe_role(role)} {cause}")

    def require_numbers(self, rows: np.ndarray, role: str) -> np.ndarray:
        """The numbers of `role`. The masked rows that have none are flagged."""
        numbers = self.numbers[role]
        for error, cause in CAUSES.items():
            self.flag_rows(rows & (numbers.error == error.value), role, cause)
        if role != "df":
            self.flag_rows(rows & np.isinf(numbers.value), role, "is infinite")
        return numbers.value
