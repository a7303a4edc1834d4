"""A random-effects fit for each group of a table."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from zshrink.errors import InputError
from zshrink.fits.base import Report, Reportable
from zshrink.fits.forest import ForestRows
from zshrink.fits.printout import Block
from zshrink.fits.record import Record
from zshrink.fits.specs import ReportSection, TableSpec
from zshrink.fits.storage import Storable
from zshrink.fits.summary import Interval
from zshrink.models.meta_analysis.analysis import PoolDetails
from zshrink.models.meta_analysis.result import PoolFit

_MAX_FOREST_PLOTS = 30
_OVERVIEW_NOTE = "Medians, with 95% credible intervals and prediction intervals."


@dataclass(frozen=True)
class PoolGroupDetails:
    """The grouping columns, and each group's values in them and its fit's record."""

    by: list[str]
    groups: list[list[Any]]
    records: list[dict[str, Any]]


class PoolFits(Storable[PoolGroupDetails], Reportable, Mapping[Any, PoolFit]):
    """The result of `pool(by=...)`: a mapping from each group to its `PoolFit`.

    A key is a value in the column `by`, or a tuple of values if there are several columns.
    """

    kind = "pools"
    details_class = PoolGroupDetails

    @classmethod
    def from_fits(cls, fits: Mapping[tuple[Any, ...], PoolFit], by: list[Any], data: str) -> Self:
        """Gather `fits`, whose keys have a value for each of `by`: a number, or else its text."""
        details = PoolGroupDetails(
            by=list(map(str, by)),
            groups=[[x if isinstance(x, Number) else str(x) for x in key] for key in fits],
            records=[json.loads(fit.record.to_json()) for fit in fits.values()],
        )
        result = cls.__new__(cls)
        result.record = Record("a meta-analysis for each group", {}, data, [], details)
        result._fits = dict(zip(result._keys, fits.values(), strict=True))
        return result

    @cached_property
    def tree(self) -> xr.DataTree:  # type: ignore[override]  # __init__ assigns it
        """Built on first use, like an exact fit's own."""
        return xr.DataTree(children={str(i): fit.tree for i, fit in enumerate(self.values())})

    @cached_property
    def idata(self) -> xr.DataTree:
        """Each group's `idata`, under its position as text."""
        return xr.DataTree(children={str(i): fit.idata for i, fit in enumerate(self.values())})

    @property
    def by(self) -> list[str]:
        return self.record.details.by

    @property
    def _keys(self) -> list[Any]:
        return [tuple(key) if len(key) > 1 else key[0] for key in self.record.details.groups]

    @property
    def _fits_by_name(self) -> dict[str, PoolFit]:
        names = (", ".join(map(str, key)) for key in self.record.details.groups)
        return dict(zip(names, self.values(), strict=True))

    @cached_property
    def _fits(self) -> dict[Any, PoolFit]:
        entries = zip(self._keys, self.record.details.records, strict=True)
        return {
            key: PoolFit(self.tree.children[str(i)].copy(), Record.from_dict(fields, PoolDetails))
            for i, (key, fields) in enumerate(entries)
        }

    def __getitem__(self, group: Any) -> PoolFit:
        return self._fits[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def overview(self, level: float = 0.95) -> pd.DataFrame:
        """A row of `PoolFit.overview()` for each group."""
        rows = [fit.review.build_overview(level) for fit in self.values()]
        return pd.DataFrame(rows, pd.Index(list(self)).set_names(self.by))

    def summary(self, level: float = 0.95, interval: Interval = "eti") -> pd.DataFrame:
        """Every fit's summary, indexed by group and quantity."""
        return self._concatenate_tables([fit.summary(level, interval) for fit in self.values()])

    def forest(self, level: float = 0.95) -> pd.DataFrame:
        """Every fit's `forest()`, indexed by group and study."""
        return self._concatenate_tables([fit.forest(level) for fit in self.values()])

    def check(self) -> pd.DataFrame:
        """Every fit's `check()`, each judged on its own."""
        return self._concatenate_tables([fit.check() for fit in self.values()])

    def _concatenate_tables(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(tables, keys=list(self), names=self.by)

    def build_forest_rows(self, level: float) -> ForestRows:
        """The rows of every group, as the subgroups of one forest plot."""
        if len(self) > _MAX_FOREST_PLOTS or len({x.review.axis_label for x in self.values()}) > 1:
            raise InputError(
                f"One forest plot shows at most {_MAX_FOREST_PLOTS} groups, of one measure. Plot "
                f"each group's own fit, such as fits[{next(iter(self))!r}]."
            )
        parts = {name: fit.build_forest_rows(level) for name, fit in self._fits_by_name.items()}
        headings = max((part.columns for part in parts.values()), key=len)
        return replace(
            next(iter(parts.values())),
            labels=[label for part in parts.values() for label in part.labels],
            values=np.vstack([part.values for part in parts.values()]),
            raw=np.vstack([part.raw for part in parts.values() if part.raw is not None]),
            kinds=[kind for part in parts.values() for kind in part.get_kinds()],
            subgroups=[name for name, part in parts.items() for _ in part.labels],
            columns={
                heading: [
                    text
                    for part in parts.values()
                    for text in part.columns.get(heading, [""] * len(part.labels))
                ]
                for heading in headings
            },
        )

    def build_printout(self) -> list[Block]:
        hint = (
            f"{_OVERVIEW_NOTE} Each group's own fit, as in fits[{next(iter(self))!r}], has its "
            "priors, studies and warnings."
        )
        return [TableSpec("", self.overview(), digits=3), [hint]]

    def build_report(self) -> Report:
        fits = self._fits_by_name
        lead = f"A separate meta-analysis for each {' and '.join(self.by)}. {self.record.data}"
        if len(fits) > _MAX_FOREST_PLOTS:
            lead += f" The first {_MAX_FOREST_PLOTS} of the {len(fits):,} have a forest plot."
        results = ReportSection(
            tables=[TableSpec("Every group", self.overview(), _OVERVIEW_NOTE, digits=3)]
        )
        sections = {}
        for index, (name, fit) in enumerate(fits.items()):
            figures = [fit.build_forest_figure()] if index < _MAX_FOREST_PLOTS else []
            sections[name] = ReportSection(figures, findings=fit.findings(), warnings=fit.warnings)
            results.findings.append(f"{name}: {sections[name].findings[0]}")
        return Report(PoolFit.report_title, lead, results, fits, sections)
