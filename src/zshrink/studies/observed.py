"""The one entrance for results given as arguments."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from zshrink.errors import InputError
from zshrink.studies.arguments import align_arguments, has_brackets, split_limits
from zshrink.studies.arms import build_arm_roles
from zshrink.studies.assemble import assemble_studies
from zshrink.studies.coefficients import extract_coefficients
from zshrink.studies.convert import convert_reported
from zshrink.studies.options import Options, SeScale, Tails
from zshrink.studies.read import read_studies
from zshrink.studies.reconcile import reconcile_columns
from zshrink.studies.reported import Reported
from zshrink.studies.table import Studies
from zshrink.tables.column import detect_table_mark
from zshrink.tables.files import is_table
from zshrink.tables.layout import is_numeric

_FORMS = (
    "an estimate with its se, ci or p; ratio with ci; z; t with df; p; correlation with n; "
    "control and treatment; or a table"
)


def build_studies(
    estimate: Any = None,
    se: Any = None,
    *,
    z: Any = None,
    t: Any = None,
    df: Any = None,
    p: Any = None,
    ratio: Any = None,
    ci: Any = None,
    correlation: Any = None,
    n: Any = None,
    tails: Tails | None = None,
    se_scale: SeScale | None = None,
    ci_level: float | None = None,
    ratios: bool | None = None,
    control: Any = None,
    treatment: Any = None,
    terms: str | Sequence[str] | None = None,
) -> Studies:
    """One or many results as `Studies`, on the index of any Series among them.

    `estimate` may also be a table, a path, `Studies` or a statsmodels result. With nothing to give
    its precision, it is taken for a z-value.
    """
    options = Options(ratios, ci_level, se_scale, tails)
    given = {"se": se, "z": z, "t": t, "df": df, "p": p, "ratio": ratio, "ci": ci}
    given |= {"correlation": correlation, "n": n}
    given = {name: value for name, value in given.items() if value is not None}
    given |= build_arm_roles(treatment, control)
    is_model = not isinstance(estimate, pd.Series | pd.DataFrame) and hasattr(estimate, "bse")
    if terms is not None and not is_model:
        raise InputError("terms picks coefficients, so it needs a fitted statsmodels result.")
    if is_model or isinstance(estimate, Studies) or _is_table_source(estimate):
        if given:
            raise InputError(
                f"Give a table or a model, or {next(iter(given)).split('_')[0]}=, not both. To "
                "name a table's columns, use read_studies."
            )
        if isinstance(estimate, Studies):
            if options != Options():
                raise InputError(
                    "These studies are already read: give ratios, ci_level, se_scale and tails to "
                    "read_studies."
                )
            return estimate
        if not is_model:
            return read_studies(
                estimate, ratios=ratios, ci_level=ci_level, se_scale=se_scale, tails=tails
            )
        given = extract_coefficients(estimate, terms)
        estimate = given.pop("estimate")
    if "ratio" in given:
        if estimate is not None or ratios is False:
            raise InputError("Give an estimate or a ratio, not both.")
        estimate = given.pop("ratio")
        options = replace(options, ratios=True)
    if estimate is not None:
        lone = given.keys() <= {"df"} and not options.ratios and not has_brackets(estimate)
        given[("t" if given else "z") if lone else "estimate"] = estimate
    _check_form(given)
    return _from_values(given, options)


def as_studies(source: Any) -> Studies:
    """`Studies` as they are, a path or a DataFrame as read, and bare numbers as z-values."""
    return read_studies(source) if is_table(source) else build_studies(source)


def _is_table_source(source: Any) -> bool:
    """Text is a path, unless it is a result, such as "0.75 (0.55, 1.02)", and no file's name."""
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 (never raises)
        return not is_numeric(source)
    return is_table(source)


def _check_form(given: dict[str, Any]) -> None:
    ways = [
        name for name in ("se", "ci", "z", "t", "p", "correlation", "control_size") if name in given
    ]
    shown = [name.split("_")[0] for name in ways]
    if len(ways) > 1:
        raise InputError(f"Give only one of {' and '.join(shown)}: each fixes the result.")
    if "estimate" in given and shown in (["control"], ["correlation"]):
        raise InputError(f"Give an estimate or {shown[0]}=, not both.")
    if "df" in given and (shown in (["z"], ["control"], ["correlation"]) or len(given) == 1):
        raise InputError("df goes with a t statistic, or with an estimate and its se, ci or p.")
    if ("correlation" in given) != ("n" in given):
        raise InputError("A correlation needs its sample size: give both correlation= and n=.")
    if "estimate" not in given and shown in (["se"], ["ci"]):
        raise InputError(f"{shown[0]} needs an estimate or a ratio beside it.")
    if not ways and not has_brackets(given.get("estimate")):
        start = "A ratio needs its ci or p." if given else "Give a result."
        raise InputError(f"{start} A result is {_FORMS}.")


def _from_values(given: dict[str, Any], options: Options) -> Studies:
    if "ci" in given:
        given |= split_limits(given.pop("ci"), given["estimate"])
    arrays, index = align_arguments(given)
    frame = pd.DataFrame(arrays, index=index, copy=False)
    options = replace(options, named=frozenset(arrays))
    reported = Reported(frame, {role: role for role in arrays}, detect_table_mark(frame), options)
    reconcile_columns(reported)
    return assemble_studies(reported, convert_reported(reported), pd.DataFrame(index=index), {})
