"""`read_studies`: a table of reported results as `Studies`."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Literal

import pandas as pd

from zshrink.errors import InputError
from zshrink.studies.arms import build_arm_roles, split_arm_cells
from zshrink.studies.assemble import assemble_studies
from zshrink.studies.convert import convert_reported
from zshrink.studies.names import (
    get_arm_role,
    get_arm_unit,
    get_header_role,
    parse_measure,
    parse_name,
)
from zshrink.studies.options import Options, SeScale, Tails
from zshrink.studies.problems import NO_ROWS
from zshrink.studies.reconcile import choose_alternative, reconcile_columns
from zshrink.studies.reported import SAMPLE_SIZE, Columns, Reported, Results
from zshrink.studies.revman import read_revman
from zshrink.studies.roles import list_alternatives
from zshrink.studies.summary_rows import flag_pooled_rows, flag_second_table
from zshrink.studies.table import Export, Studies
from zshrink.studies.variants import read_variants
from zshrink.tables.dtypes import infer_dtypes
from zshrink.tables.files import EXTRA_FIELDS, TableSource, load_table
from zshrink.tables.layout import Table
from zshrink.tables.names import find_column, normalize_name

ROLES = ["estimate", "se", "variance", "lower", "upper", "interval", "z", "t", "df", "p"]
ROLES += ["operator", "tails", "correlation", "n", "study", "measure"]
# Turning off a role turns off those that would stand in for it.
_SYNONYMS = {"interval": ["lower", "upper"], "p": ["log_p"], "operator": ["z_operator"]}
_SYNONYMS |= {"control": ["treatment"]}
_KEEPS_DIGITS = r"^[pn]$|_(events|others|size)$"  # roles whose text says more than a float
# So many z-values without a negative one have had their signs removed.
UNSIGNED_FROM = 30


def read_studies(
    source: TableSource,
    *,
    estimate: Hashable = None,
    se: Hashable = None,
    variance: Hashable = None,
    lower: Hashable = None,
    upper: Hashable = None,
    interval: Hashable = None,
    z: Hashable = None,
    t: Hashable = None,
    df: Hashable = None,
    p: Hashable = None,
    operator: Hashable = None,
    tails: Tails | Hashable = None,
    correlation: Hashable = None,
    n: Hashable = None,
    treatment: Sequence[Hashable] | Literal[False] | None = None,
    control: Sequence[Hashable] | Literal[False] | None = None,
    study: Hashable = None,
    measure: Hashable = None,
    ratios: bool | None = None,
    se_scale: SeScale | None = None,
    ci_level: float | None = None,
    sheet: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> Studies:
    """Read a table of results, one to a row. Printing the answer shows what was read as what.

    A row that can't be used stays in the table, with the cause in `problem`. The keywords from
    `estimate` to `measure` name columns, and are needed only where the usual names aren't used.
    A named column always wins, and False says that no column has that role.

    Parameters
    ----------
    source : path, DataFrame, dict or stream
        A CSV, TSV, workbook, Parquet, dta or rds file, or a table; "-" is standard input.
    estimate : column name, optional
        Estimates, or cells such as "0.75 (0.55, 1.02)".
    se, variance : column name, optional
        The estimates' standard errors or sampling variances.
    lower, upper, interval : column name, optional
        Confidence limits, in two columns or in one.
    z, t, df, p : column name, optional
        Test statistics, degrees of freedom and p-values.
    operator : column name, optional
        <, = or > for each p-value.
    tails : {1, 2} or column name, optional
        Whether the p-values are one-sided or two-sided. The default is 2.
    correlation, n : column name, optional
        Correlations and their sample sizes, which are put on the scale of Fisher's z.
    treatment, control : sequence of column names, optional
        Each arm's (events, size), (events, person-time) or (mean, sd, size).
    study : column name, optional
        The study of each row. A study's rows have a total weight of 1, unless False.
    measure : column name or str, optional
        Each row's effect measure, or that of all rows, such as "RR" or "SMD".
    ratios : bool, optional
        True if the estimates are ratios; False if they are not, or are logs already.
    se_scale : {"log", "ratio"}, optional
        Whether a standard error beside a ratio is that of its log or of the ratio itself. It is
        needed where no interval, z, p or heading shows which.
    ci_level : float, optional
        The level of the intervals, where the table doesn't state it. The default is 0.95.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0.
    decimal : {".", ","}, optional
        The decimal mark, where a number such as 1,234 could be read both ways.
    encoding : str, optional
        A text file's encoding, such as "cp1251", if it is not detected.

    Returns
    -------
    Studies
        The results on one scale, beside the user's own columns.

    Raises
    ------
    InputError
        If the file can't be read, no row is usable, or the columns allow two readings. The
        message names the keyword that settles it.

    Examples
    --------
    >>> studies = zs.read_studies({"HR": [0.75], "lower": [0.55], "upper": [1.02]})
    >>> studies.table["z"].round(2).tolist()
    [-1.83]
    """
    arguments = locals()
    disabled = {role for role in (*ROLES, "treatment", "control") if arguments[role] is False}
    disabled |= {other for role in disabled for other in _SYNONYMS.get(role, [])}
    given = {role: arguments[role] for role in ROLES if role not in disabled}
    if "treatment" not in disabled:
        given |= build_arm_roles(treatment, control)
    options = Options(ratios, ci_level, se_scale)
    table = load_table(source, sheet, encoding, decimal, get_header_role)
    if not len(table.frame):
        raise InputError(NO_ROWS)
    if isinstance(tails, int) and tails is not False:
        options = replace(options, tails=given.pop("tails"))
        disabled.add("tails")
    is_column = normalize_name(measure) in map(normalize_name, table.frame)
    if isinstance(measure, str) and not is_column and parse_measure(measure).scale:
        options = replace(options, measure=given.pop("measure"))
        disabled.add("measure")
    named = _find_named_columns(table.frame, given)
    options = replace(options, named=frozenset(named))
    export = _arrange_table(table, named, disabled, options)
    frame = export.frame
    columns = {role: column for role, column in export.columns.items() if role not in disabled}
    if study is False and "study" in export.columns:
        columns.setdefault("label", export.columns["study"])
    reported = Reported(frame, columns, table.mark, options)
    reported.notes += [*table.notes, *export.notes]
    if table.has_extra_fields is not None:
        reported.problems.flag(table.has_extra_fields[frame.index], f"the row has {EXTRA_FIELDS}")
    if export.zeros is not None:
        reported.se_scale = se_scale or "log"
        reported.clear_cells(export.zeros, "estimate", "lower", "upper")
        reported.clear_cells(reported.get_values("se") == 0, "se")
    flag_second_table(reported, frame)
    flag_pooled_rows(reported, frame)
    reconcile_columns(reported)
    results = convert_reported(reported)
    _detect_absolute_values(reported, results)
    if export.notes and not isinstance(source, pd.DataFrame):
        frame = frame.reset_index(drop=True)
    return assemble_studies(reported, results, frame, reported.columns)


def _find_named_columns(frame: pd.DataFrame, given: Columns) -> Columns:
    named: Columns = {}
    for role, name in given.items():
        if name is None:
            continue
        column = find_column(frame, name)
        # Two arms may have one column of sizes or SDs.
        if column in named.values() and not role.endswith(("size", "sd")):
            other = next(key for key, value in named.items() if value == column)
            raise InputError(f"The column {column!r} can't be both {other} and {role}.")
        if role == "p" and re.search(r"(?i)log(?!.?rank|it|is|y|ic)|(\b|_)ln|^lp$", str(column)):
            role = "log_p"
        if role.endswith("size") and "control_events" in given and get_arm_unit(column) == "time":
            role = role.replace("size", "time")
        named[role] = column
    return named


def _arrange_table(table: Table, named: Columns, disabled: set[str], options: Options) -> Export:
    """The table with a row for each result, and its columns by role."""
    frame = table.frame if named.keys() - {"study", "measure"} else split_arm_cells(table.frame)
    if table.has_text_numbers:
        roles = [(parse_name(str(name)).role or "", name) for name in frame]
        for name in frame:  # in a table with a row for each variant, a heading names no arm
            arm_name = f"control {name}" if len(str(name)) > 3 else name
            roles.append((get_arm_role(name) or get_arm_role(arm_name) or "", name))
        exact = [name for role, name in [*roles, *named.items()] if re.search(_KEEPS_DIGITS, role)]
        frame = infer_dtypes(frame, table.mark, keep_digits=exact)
    export = read_revman(frame, table.mark)
    if export is None and named.keys() <= {"study", "measure"} and "treatment" not in disabled:
        export = read_variants(frame)
    if export is None:
        export = Export(frame, {}, ())
    elif all(
        role in ("study", "measure") or export.columns.get(role) == named[role] for role in named
    ):
        return replace(export, columns=export.columns | named)
    else:
        named = {role: export.columns[role] for role in ("study", "measure")} | named
    alternatives = list_alternatives(export.frame, named, disabled - {"study"}, table.mark)
    index = 0
    if len(alternatives) > 1:
        head = export.frame.iloc[:SAMPLE_SIZE]
        index = choose_alternative([Reported(head, c, table.mark, options) for c in alternatives])
    return replace(export, columns=alternatives[index])


def _detect_absolute_values(reported: Reported, results: Results) -> None:
    role = next((role for role in ("z", "t") if role in reported.columns), None)
    if role is None or "estimate" in reported.columns or (results["z"] < 0).any():
        return
    is_named = re.search(r"(?i)abs|\|", str(reported.columns[role]))
    if is_named or (results["z"] >= 0).sum() >= UNSIGNED_FROM:
        results["signed"][:] = False
        reported.notes.append(f"No {role} is negative, so the signs are taken as unknown.")
