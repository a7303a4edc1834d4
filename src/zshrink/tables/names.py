"""Matching column names and labels, and making repeated names unique."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from difflib import get_close_matches

import numpy as np
import pandas as pd

from zshrink.errors import InputError
from zshrink.utils.formatting import format_names

MAX_NAME_LENGTH = 80
MISSING = "(missing)"


def split_words(name: Hashable) -> list[str]:
    """The words of a name, in lower case."""
    text = str(name)[:MAX_NAME_LENGTH].casefold().replace("β", "beta").replace("₁₀", "10")
    return re.findall(r"[^\W_]+", text)


def normalize_name(name: Hashable) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(split_words(name))


def is_unnamed(name: Hashable) -> bool:
    """Whether a name is the placeholder for a blank heading."""
    return bool(re.fullmatch(r"(column|Unnamed:) \d+", str(name)))


def find_column(table: pd.DataFrame, name: Hashable) -> Hashable:
    """The column that `name` means: itself, or the only one that differs in case or punctuation."""
    columns = list(table.columns)
    if isinstance(name, Hashable) and name in columns:
        return name
    similar = [column for column in columns if normalize_name(column) == normalize_name(name)]
    if len(similar) == 1:
        return similar[0]
    close = get_close_matches(str(name), list(map(str, columns)), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(f"There is no column {name!r}.{hint} The columns are {format_names(columns)}.")


def number_repeated_names[T: Hashable](names: Iterable[T]) -> list[T | str]:
    """Unique names: a repeat becomes "Smith (2)", and a blank name "column 3", by its position."""
    unique: dict[T | str, None] = {}
    repeat_counts: Counter[T | str] = Counter()
    for position, given in enumerate(names, 1):
        name = stem = f"column {position}" if given == "" else given
        while name in unique:
            repeat_counts[stem] += 1
            name = f"{stem} ({repeat_counts[stem] + 1})"
        unique[name] = None
    return list(unique)


def format_label(value: object) -> str:
    if pd.isna(value):
        return MISSING
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip() or MISSING


def normalize_label(value: object) -> str:
    return format_label(value).lower()
