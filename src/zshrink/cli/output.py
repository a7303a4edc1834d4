"""How commands print: tables and sentences for people, JSON for programs."""

import json
import math
import shutil
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MAX_TEXT_WIDTH = 100


def print_table(table: pd.DataFrame | pd.Series, *, index: bool = True, missing: str = "") -> None:
    """Print every row and column, to 3 significant figures; a wide table continues below."""
    from zshrink.utils.formatting import format_limit, format_number

    is_series = table.ndim == 1
    frame = table.to_frame() if is_series else table
    if frame.empty:
        print("(no rows)")
        return
    cells = frame.astype(object).where(frame.notna(), missing)
    for position, name in enumerate(frame.columns):
        format_float = format_limit if str(name).endswith(("lower", "upper")) else format_number
        column = cells.iloc[:, position]
        cells.isetitem(position, [format_float(x) if isinstance(x, float) else x for x in column])
    print(cells.to_string(index=index, header=not is_series, line_width=_get_terminal_width()))


def print_text(*paragraphs: str, indent: str = "") -> None:
    """Print paragraphs wrapped to the terminal, with an empty line between them."""
    wrapper = textwrap.TextWrapper(
        min(_get_terminal_width(), MAX_TEXT_WIDTH),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,  # paths and names must stay copyable
        break_on_hyphens=False,
    )
    print("\n\n".join(wrapper.fill(paragraph) for paragraph in paragraphs))


def print_json(result: object) -> None:
    """Print `result` as strict JSON, with every digit.

    A DataFrame becomes a list of rows, without its index (`to_dict("index")` keeps that), and a
    Series an object. Missing values become null; infinities become "Infinity" and "-Infinity".
    """
    print(json.dumps(_to_json_value(result), indent=2, allow_nan=False))


def _to_json_value(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    import numpy as np
    import pandas as pd

    if isinstance(value, Mapping | pd.Series):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return _to_json_value(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return _to_json_value(value.tolist())
    return None if value is pd.NA or value is pd.NaT else str(value)


def _get_terminal_width() -> int:
    return shutil.get_terminal_size(fallback=(MAX_TEXT_WIDTH, 24)).columns
