"""Finding the row, or the two rows, that name a table's columns."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from statistics import median_low

from zshrink.errors import InputError
from zshrink.tables.layout import HEAD_ROWS, Header, is_numeric, is_result

type Row = Sequence[object]
# The caller's vocabulary: what a column of a given name would hold, or None for an unknown name.
type RoleGetter = Callable[[str], str | None]

_TITLE = re.compile(r"^[#`]|\s|:")
_COLUMN_NUMBER = re.compile(r"\(\d+\)|(19|20)\d\d")  # a model's, or a year


def find_header(rows: Sequence[Row], get_role: RoleGetter) -> Header:
    """The header among the first rows. A table that starts with data gets no names."""
    rows = rows[:HEAD_ROWS]
    sizes = {index: size for index, row in enumerate(rows) if (size := len(_drop_blanks(row)))}
    if not sizes:
        raise InputError("it is empty")
    numeric = [index for index in sizes if any(map(is_numeric, rows[index]))]
    later_sizes = [sizes[index] for index in numeric[len(numeric) // 2 :]]
    typical_size = median_low(later_sizes or [max(sizes.values())])
    min_size = max(0.7 * typical_size, min(typical_size, 2))
    wide = [index for index in sizes if sizes[index] >= min_size]
    scores = {index: count_roles(rows[index], get_role) for index in sizes}
    first_data = next((index for index in wide if index in numeric and scores[index] < 2), -1)
    # A title may have one word that names a column, but a narrow row needs two to be the header.
    candidates = [i for i in sizes if i < first_data and scores[i] >= (1 if i in wide else 2)]
    # The first numbers may be details of an export.
    candidates = candidates or [i for i in wide[:20] if scores[i] >= 2 + (i in numeric)]
    if not candidates and typical_size == 1:
        # Above a single column, titles and comments are told from its name by what follows them.
        text = list(takewhile(lambda i: not any(map(is_result, rows[i])), sizes))
        names = [i for i in text if not _TITLE.search(" ".join(map(str, rows[i])).strip())]
        candidates = (
            names[:1] or [i for i in text if not str(rows[i][0]).startswith(("#", "`"))][-1:]
        )
        candidates = candidates or [i for i in sizes if i not in text][:1]
    index = max(candidates, key=scores.__getitem__, default=wide[0])
    if typical_size == 1 and all(map(is_result, _drop_blanks(rows[index]))):
        return Header([], index, sum(i < index for i in sizes))
    if index == first_data:
        above = [i for i in sizes if i < index and sizes[i] > 1]
        following = next((i for i in sizes if i > index), index)
        if above:
            index = above[-1]  # a header with many unnamed columns
        elif _is_data(rows[index], rows[following]):
            return Header([], index, sum(i < index for i in sizes))
    for top in range(max(index - 1, 0), min(index + 1, len(rows) - 1)):
        width = max(map(len, rows[top : top + 2]))
        upper, lower = (_read_names(row) + [""] * (width - len(row)) for row in rows[top : top + 2])
        if _has_groups(upper, lower) if top < index else _has_subheadings(upper, lower, get_role):
            return Header(_join_names(upper, lower, get_role), top + 2, sum(i < top for i in sizes))
    return Header(_read_names(rows[index]), index + 1, sum(i < index for i in sizes))


def count_roles(row: Row, get_role: RoleGetter) -> int:
    """How many different roles the cells of `row` would name as a header."""
    names = [cell for cell in row[:200] if isinstance(cell, str)]
    return len(set(map(get_role, names)) - {None})


def _drop_blanks(row: Row) -> list[object]:
    return [cell for cell in row if not isinstance(cell, str) or cell.strip()]


def _read_names(row: Row) -> list[str]:
    return [" ".join(str(cell).removesuffix(".0").split()) for cell in row]


def _is_data(row: Row, following: Row) -> bool:
    """Whether a first row that has numbers is a row like the next, and no header."""
    names = _read_names(row)
    if len(names) > 1 and names == ["", *map(str, range(len(names) - 1))]:  # as pandas numbers them
        return False
    kinds = list(map(is_numeric, _drop_blanks(row)))
    is_numbered = all(_COLUMN_NUMBER.fullmatch(name) for name in names if is_numeric(name))
    is_like_next = kinds == list(map(is_numeric, _drop_blanks(following)))
    return all(kinds) or (is_like_next and not is_numbered)


def _has_groups(upper: list[str], header: list[str]) -> bool:
    """Whether the row above a header supplies names that it lacks or repeats."""
    names = _drop_blanks(header)
    has_gaps = any(top and not name for top, name in zip(upper, header, strict=True))
    is_setting = upper[0].endswith(":")  # as in "Covariance type:, robust"
    return (
        len(_drop_blanks(upper)) > 1
        and not is_setting
        and (has_gaps or len(set(names)) < len(names))
    )


def _has_subheadings(header: list[str], lower: list[str], get_role: RoleGetter) -> bool:
    """Whether the row below a header names columns that one of its headings spans."""
    is_spanned = any(name and not top for top, name in zip(header[1:], lower[1:], strict=True))
    return is_spanned and count_roles(lower, get_role) > 1 and not any(map(is_numeric, lower))


def _join_names(upper: list[str], lower: list[str], get_role: RoleGetter) -> list[str]:
    """Each lower name, after its group's where it would otherwise be repeated or lose a level."""
    names = []
    group = ""
    counts = Counter(lower)
    for top, name in zip(upper, lower, strict=True):
        group = top or group
        is_limit = get_role(name) in ("lower", "upper")
        needs_group = counts[name] > 1 or (is_limit and get_role(group) in ("interval", "estimate"))
        names.append(f"{group} {name}".strip() if name and needs_group else name or top)
    return names
