"""The parts of a report that all models share: diagnostics, settings and tables as text."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from zshrink.errors import InputError
from zshrink.fits.base import Fit
from zshrink.fits.specs import FigureSpec, ReportSection, TableSpec
from zshrink.fits.summary import MAX_R_HAT, MIN_ESS
from zshrink.utils.formatting import build_table_formatter, format_cell

_MAX_CHECKED_QUANTITIES = 30  # the exact posteriors of more would slow the report
_MAX_TABLE_ROWS = 1000
_MAX_EXPANDED_ROWS = 30
_DIAGNOSTIC_CAPTIONS = {
    "trace": "The chains should overlap, with no drift.",
    "rank": "Chains that agree stay near zero.",
    "energy": "Each chain should lie to the right of the dashed line.",
    "pairs": "A red cross would be a divergent transition.",
}


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]
    note: str
    is_open: bool


def format_table(table: TableSpec) -> TextTable:
    """The table as text. A long one is collapsed, and a very long one is truncated."""
    frame = table.frame.dropna(axis=1, how="all").head(_MAX_TABLE_ROWS)
    formatter = build_table_formatter(frame, table.digits)
    rows = []
    for key, *values in frame.itertuples(name=None):
        label = ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        rows.append([label, *(format_cell(value, formatter) for value in values)])
    note = table.note
    if len(table.frame) > _MAX_TABLE_ROWS:
        note += f" These are the first {_MAX_TABLE_ROWS:,} of {len(table.frame):,} rows."
    header = ["", *(str(name).replace("_", " ") for name in frame.columns)]
    return TextTable(header, rows, note, not table.collapsed and len(rows) <= _MAX_EXPANDED_ROWS)


def build_diagnostics(fits: Mapping[str, Fit[Any]]) -> ReportSection:
    """Each fit's convergence verdict, and for a lone fit its diagnostic figures and tables."""
    section = ReportSection()
    for name, fit in fits.items():
        verdicts = section.warnings if fit.convergence_errors else section.findings
        verdicts.append(f"{name}: {fit.verdict()}" if name else fit.verdict())
    if "" not in fits or not (fit := fits[""]).has_draws:
        return section
    if len(fit.diagnostics) <= _MAX_CHECKED_QUANTITIES:
        with suppress(InputError):  # most models have no exact posterior
            check = fit.check()
            verdicts = section.findings if check["ok"].all() else section.warnings
            verdicts.append(
                f"This model can also be solved exactly. Stan agrees with that answer, to within "
                f"Monte Carlo error, on {check['ok'].sum()} of {len(check)} statistics."
            )
            section.tables.append(TableSpec("Stan beside the exact answer", check, collapsed=True))
    section.figures = [
        FigureSpec(plot.title(), caption, plot, fit)
        for plot, caption in _DIAGNOSTIC_CAPTIONS.items()
        if plot != "energy" or "energy" in fit.tree["sample_stats"].data_vars
    ]
    if len(fit.diagnostics) > 4:
        trace = section.figures[0]
        caption = f"{trace.caption} These are the four quantities that mixed worst."
        section.figures[0] = replace(trace, caption=caption)
    note = f"r_hat must be at most {MAX_R_HAT}, and ess_bulk at least {MIN_ESS}."
    section.tables.append(
        TableSpec("Every quantity's diagnostics", fit.summary(), note, collapsed=True)
    )
    return section


def describe_run(fit: Fit[Any]) -> dict[str, str]:
    """What is needed to repeat the fit."""
    record = fit.record
    names_by_prior = defaultdict(list)
    for name, prior in record.priors.items():
        names_by_prior[prior].append(name)
    settings = [
        f"{name} = {value}"
        for name, value in record.sampler.items()
        if isinstance(value, str | int | float)
    ]
    facts = {
        "Model": record.model,
        "Priors": "; ".join(f"{p} for {', '.join(names)}" for p, names in names_by_prior.items()),
        "Data": record.data,
        "Seed": "" if fit.seed is None else str(fit.seed),
        "Sampler": ", ".join(settings),
        "Versions": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
    }
    return {name: text for name, text in facts.items() if text}
