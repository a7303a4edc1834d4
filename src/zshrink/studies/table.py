"""`Studies`: results in one form, beside the rows they were read from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.studies.problems import VALID_COUNTS
from zshrink.utils.formatting import format_count


@dataclass(frozen=True, eq=False, repr=False)
class Studies:
    """Reported results, one row each, in the order and on the index of the input.

    `read_studies` makes it, and every function that takes a table of results accepts it.

    Attributes
    ----------
    table : DataFrame
        `estimate`, `se` and `z` (a ratio's on the log scale), `z_min` and `z_max` (bounds on
        abs(z), equal on an exact row), `weight`, `problem`, and the user's other columns. A row
        known only by its bounds has no `z`. A row whose `se` rests on a rounded number has a `z`
        and also bounds, which are what a corpus fit uses.
    source : DataFrame
        The user's own rows and columns.
    signed : ndarray of bool
        Whether each row's sign is known.
    is_ratio : ndarray of bool
        Whether each row's estimate is the log of a ratio.
    df : ndarray of float
        Each row's degrees of freedom; inf where they are unknown. Where they are finite, `se` is
        as reported, and `z` has the p-value of the t statistic.
    measure : Series or None
        Each row's effect measure, such as "HR" or "SMD", where the input names or implies one.
    labels : Series or None
        Each row's label, where there is a column of them.
    study : Series or None
        The study that each row belongs to, where there is a study column.
    study_codes : ndarray of int or None
        A number from 0 for each study. A row with no study has a number of its own.
    meta_analysis : Series or None
        The meta-analysis that each row belongs to, where there is a column of them.
    counts, person_time, means : DataFrame or None
        Each arm's events and size, events and time, or mean, SD and size, in columns such as
        `control_events`; NaN on a row whose result is not theirs. A row without events has a
        problem, since it has no estimate, but keeps its counts.
    reported_arms : DataFrame or None
        The arms as read, even where they don't give the estimates beside them.
    columns : dict
        The column that was read for each role.
    notes : tuple of str
        What else was decided in reading, as sentences.

    Examples
    --------
    >>> zs.read_studies({"beta": [0.4, -0.1], "se": [0.2, 0.1]})
    Used 2 of 2 rows, reading 'beta' as estimate, 'se' as se.
    """

    table: pd.DataFrame
    source: pd.DataFrame
    signed: np.ndarray
    is_ratio: np.ndarray
    df: np.ndarray
    _t: np.ndarray
    measure: pd.Series | None = None
    labels: pd.Series | None = None
    study: pd.Series | None = None
    study_codes: np.ndarray | None = None
    meta_analysis: pd.Series | None = None
    counts: pd.DataFrame | None = None
    person_time: pd.DataFrame | None = None
    means: pd.DataFrame | None = None
    reported_arms: pd.DataFrame | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return self.describe()

    @property
    def usable(self) -> np.ndarray:
        """Whether each row is free of problems."""
        return self.table["problem"].isna().to_numpy()

    @property
    def t(self) -> np.ndarray:
        """Each row's t statistic, which is z where the degrees of freedom are unknown."""
        return np.where(np.isfinite(self.df), self._t, self.table["z"].to_numpy(float))

    def describe(self) -> str:
        """Which columns were read as what, and how many rows were used."""
        text = f"Used {self.usable.sum():,} of {format_count(len(self), 'row')}"
        if count := self.table["problem"].isin(VALID_COUNTS).sum():
            text += f", and kept the counts of {count:,} more"
        roles = [f"{name!r} as {role.replace('_', ' ')}" for role, name in self.columns.items()]
        reading = f", reading {', '.join(roles)}" if roles else ""
        return " ".join([f"{text}{reading}.", *self.notes])

    def require_one_measure(self, purpose: str) -> None:
        """Refuse `purpose`, such as "a threshold", if the usable rows differ in their units."""
        usable = self.usable
        kinds = [] if self.measure is None else sorted(self.measure[usable].dropna().unique())
        if len(kinds) < 2 and len(np.unique(self.is_ratio[usable])) > 1:
            kinds = ["ratios", "other estimates"]
        if len(kinds) > 1:
            raise InputError(
                f"{purpose[:1].upper()}{purpose[1:]} needs one effect measure, but the rows mix "
                f"{', '.join(kinds)}. Give the rows of one measure at a time."
            )

    def subset(self, rows: Any) -> Studies:
        """The rows picked by a mask or by positions, with the study weights counted again."""
        picked = np.arange(len(self))[rows if isinstance(rows, slice) else np.asarray(rows)]
        parts: dict[str, Any] = {
            name: part.take(picked)
            for name, part in vars(self).items()
            if isinstance(part, np.ndarray | pd.Series | pd.DataFrame)
        }
        parts["table"]["weight"] = compute_study_weights(
            parts.get("study_codes"), self.usable[picked]
        )
        return replace(self, **parts)

    def replace_z(self, z: np.ndarray) -> Studies:
        return replace(self, table=self.table.assign(z=z))


def compute_study_weights(study_codes: np.ndarray | None, usable: np.ndarray) -> np.ndarray:
    """1 / the usable rows of each row's study."""
    if study_codes is None:
        return usable.astype(float)
    return usable / np.bincount(study_codes, usable, minlength=1).clip(1)[study_codes]


@dataclass(frozen=True)
class Export:
    """A program's export, rearranged to a row for each result, with its columns by role.

    `zeros` masks the rows in which zeros stand for an estimate that was not computed.
    """

    frame: pd.DataFrame
    columns: dict[str, Any]
    notes: tuple[str, ...]
    zeros: np.ndarray | None = None


def append_columns(source: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """As `join_source_columns`, but with the user's columns first."""
    theirs = join_source_columns(ours, source).iloc[:, ours.shape[1] :]
    return pd.concat([theirs, ours], axis=1) if theirs.shape[1] else ours


def join_source_columns(ours: pd.DataFrame, source: pd.DataFrame) -> pd.DataFrame:
    """Our columns, then the user's; one of theirs that has a name of ours gains `_input`."""
    theirs = source
    for name in ours.columns.intersection(source.columns):
        if ours[name].equals(source[name]):
            theirs = theirs.drop(columns=name)
            continue
        free = f"{name}_input"
        while free in theirs.columns:
            free += "_input"
        theirs = theirs.rename(columns={name: free})
    return pd.concat([ours, theirs], axis=1) if len(theirs.columns) else ours
