"""Tables that keep their types: Parquet, Stata's dta and R's rds and rda."""

import io
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.tables.layout import check_size
from zshrink.utils.formatting import format_names


def read_binary(data: bytes, name: str, sheet: str | int | None) -> pd.DataFrame | None:
    """The table in a file of this name and content, or None if it has none of these formats."""
    if data.startswith(b"PAR1"):
        return _convert_row_names(_read_parquet(data))
    if name.endswith(".dta") or data.startswith(b"<stata_dta>"):
        return pd.read_stata(io.BytesIO(data), convert_categoricals=False).replace("", np.nan)
    if name.endswith((".rds", ".rda", ".rdata")) or data.startswith((b"X\n\0\0\0", b"RDX")):
        return _convert_row_names(_read_r_data(data, sheet))
    return None


def _read_parquet(data: bytes) -> pd.DataFrame:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    check_size(file.metadata.num_rows, file.metadata.num_columns)
    return file.read().to_pandas()


def _read_r_data(data: bytes, sheet: str | int | None) -> pd.DataFrame:
    import rdata

    classes: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(days, unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s"),
    }
    # It warns of each class, such as a tibble, that it reads as the data frame beneath.
    with warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(data)
        convert = partial(rdata.conversion.convert, parsed, constructor_dict=classes)
        try:  # text is often UTF-8 even where the file names another native encoding
            content = convert(default_encoding="utf-8")
        except UnicodeError:
            content = convert(default_encoding=parsed.extra.encoding or "cp1252")
        except AssertionError, NotImplementedError:
            raise InputError(
                "it holds an object, such as a function, that only R can read. In R, save the "
                "data frame alone"
            ) from None
    if isinstance(content, dict):
        frames = {name: one for name, one in content.items() if isinstance(one, pd.DataFrame)}
        if sheet is None and len(frames) == 1:
            sheet = next(iter(frames))
        if frames and sheet not in frames:
            raise InputError(f"it holds {format_names(frames)}. Choose with sheet= (--sheet).")
        content = frames.get(sheet)
    if getattr(content, "ndim", 0) == 2 and hasattr(content, "to_pandas"):
        content = content.to_pandas().rename_axis(None)  # a matrix, as from coef(summary(fit))
    if isinstance(content, np.ndarray) and content.ndim == 1:
        content = pd.DataFrame({"column 1": content})
    if not isinstance(content, pd.DataFrame):
        raise InputError("it holds no data frame. In R, save as.data.frame(x)")
    return content.rename(columns=str)


def _convert_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Row names become a column, so that they reach the output; row numbers are dropped."""
    index = frame.index
    if index.names == [None] and index.astype(str).str.fullmatch(r"-?\d+").all():
        return frame.reset_index(drop=True)
    return frame.reset_index(names=[name or "name" for name in index.names], allow_duplicates=True)
