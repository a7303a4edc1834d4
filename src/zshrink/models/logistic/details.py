"""What a saved logistic regression records besides its arrays, and the earlier format of both."""

import re
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from zshrink.tables.design_matrix import INTERCEPT, Encoding
from zshrink.tables.formula import Variable


@dataclass(frozen=True)
class LogisticDetails:
    """Each coefficient's independent prior and its term, by name.

    `unbounded` names the coefficients that the data alone don't bound. `mode` and `sd` are the
    normal approximation of a fit without draws. `encoding` is an `Encoding` as plain data.
    `is_exact` says that the draws are from rejection sampling, and not from Stan.
    """

    priors: dict[str, str]
    columns: dict[str, str]
    unbounded: str | None = None
    mode: list[float] | None = None
    sd: list[float] | None = None
    encoding: dict[str, Any] = field(default_factory=dict)
    is_exact: bool = False


def migrate_format_1(
    tree: xr.DataTree, record: dict[str, Any]
) -> tuple[xr.DataTree, dict[str, Any]]:
    """Format 1 has no offsets, weights or encoding. Its names and text give the levels."""
    data = tree["observed_data"].to_dataset()
    zeros = xr.zeros_like(data["events"], float)
    tree["observed_data"] = data[["events"]]
    tree["constant_data"] = data[["x", "trials"]].assign(offsets=zeros, weights=zeros + 1)
    encoding = Encoding({}, {}, [])
    for name, column in record["details"]["columns"].items():
        level = None if name == column else name[len(column) + 1 : -1]
        encoding.coefficients[name] = {} if name == INTERCEPT else {column: level}
        if name != INTERCEPT:
            variable = Variable(column, "x", {"x": column})
            variable = encoding.variables.setdefault(column, variable)
        if level is not None:
            pattern = rf"level of {re.escape(column)} is (.*?)\.(?: The ref| [\d,]+ of |$)"
            variable.levels = [*(variable.levels or re.findall(pattern, record["data"])), level]
    record["details"]["encoding"] = encoding.to_dict()
    return tree, record
