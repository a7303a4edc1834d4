"""Numbers from Arrow arrays of text, as people and programs write them.

Arrow's regular expressions (RE2) never backtrack, so no cell can make them slow.
"""

import re
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_CELL_LENGTH = 200

# What a spreadsheet or a statistics program writes where there is no number.
BLANK = r"|na|n/a|nan|#n/a|null|\."
_SPREADSHEET_ERROR = r"#[^ ]{1,15}[!?]|#n/?[abdv]|#{3,}|err:\d+"  # in any language
_NOT_REPORTED = r"n\.a\.?|none|-+|\?|nr|n\.r\.?|missing|not (reported|estimable)"
MISSING_NUMBER = f"^({BLANK}|{_NOT_REPORTED}|{_SPREADSHEET_ERROR})$"
_DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ t].*)?|\d\d?[-.] ?[a-zä]{3}|[a-zä]{3}-\d\d)$"

_EXPONENT = r"(?:e[+-]?\d{1,4})?"
_WITH_POINT = rf"(?:[1-9]\d{{0,2}}(?:[, ']\d{{3}})+(?:\.\d+)?|(?:\d+\.?\d*|\.\d+){_EXPONENT})"
_WITH_COMMA = rf"(?:[1-9]\d{{0,2}}(?:[. ']\d{{3}})+(?:,\d+)?|(?:\d+|\d*,\d+){_EXPONENT})"
NUMBER = rf"[+-]?(?:{_WITH_POINT}|{_WITH_COMMA})"

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺"
_TO_ASCII: dict[int, int | str] = {
    **{full_width: full_width - 0xFEE0 for full_width in range(0xFF01, 0xFF5F)},
    **str.maketrans(f"{_SUPERSCRIPTS}≤⩽≦≥⩾≧×’⁎∗†‡", "0123456789-+<<<>>>x'****"),
    **dict.fromkeys(map(ord, "−–—‐‑‒―﹣"), "-"),
    **dict.fromkeys(map(ord, "·∙⋅"), "."),
    **dict.fromkeys(map(ord, "\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"), ""),
}


class CellError(IntEnum):
    """Why a cell has no number."""

    NONE = 0
    EMPTY = 1
    TEXT = 2
    AMBIGUOUS = 3
    BRACKETS = 4
    DATE = 5


CAUSES = {
    CellError.EMPTY: "is empty",
    CellError.TEXT: "is not a number",
    CellError.AMBIGUOUS: "has a mark that could be for decimals or thousands; set decimal=",
    CellError.BRACKETS: "is in brackets, which could mean a negative number or a standard error",
    CellError.DATE: "is a date, which a spreadsheet may have made of a number",
}


@dataclass(frozen=True)
class DecimalMark:
    """The decimal mark of the table around a column, and whether the user stated it."""

    symbol: str | None = None
    is_stated: bool = False


@dataclass(frozen=True)
class Numbers:
    """A number or a `CellError` for each cell; for text, also its decimals and any % sign."""

    value: np.ndarray
    error: np.ndarray
    decimals: np.ndarray | None = None
    is_percent: np.ndarray | bool = False

    @classmethod
    def from_floats(cls, value: np.ndarray) -> Numbers:
        return cls(value, np.isnan(value) * np.int8(CellError.EMPTY))

    @property
    def is_given(self) -> np.ndarray:
        return self.error != CellError.EMPTY.value

    def take_rows(self, rows: np.ndarray | slice) -> Numbers:
        return Numbers(*(part[rows] if np.ndim(part) else part for part in vars(self).values()))

    def merge_rows(self, rows: np.ndarray, other: Numbers) -> Numbers:
        """These numbers on the masked rows, and `other` elsewhere."""
        own, others = ((n.value, n.error, n.count_decimals(), n.is_percent) for n in (self, other))
        return Numbers(*(np.where(rows, *pair) for pair in zip(own, others, strict=True)))

    def count_decimals(self, maximum: int = 8) -> np.ndarray:
        """Decimals as typed, or those of a stored number's shortest form, up to `maximum`."""
        if self.decimals is not None:
            return self.decimals
        decimals = np.full(self.value.shape, maximum)
        with np.errstate(all="ignore"):
            for count in reversed(range(maximum)):
                decimals[np.round(self.value, count) == self.value] = count
        return decimals


def get_rounding_error(decimals: np.ndarray) -> np.ndarray:
    """The largest change that rounding to so many decimals makes to a number."""
    return (0.5 / 10.0 ** np.arange(301)).take(decimals, mode="clip")


def match_cells(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(text, pattern).fill_null(False))


def replace_in_cells(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace `pattern`. Searching is faster than replacing, and most columns don't have it."""
    if not match_cells(text, pattern).any():
        return text
    return pc.replace_substring_regex(text, pattern, replacement)


def nullify_cells(text: pa.ChunkedArray, value: str) -> pa.ChunkedArray:
    is_equal = pc.equal(text, value)
    return pc.if_else(is_equal, None, text) if pc.any(is_equal).as_py() else text


def cast_to_floats(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """The numbers, if each cell is one as a program would write it, or is empty or "NA"."""
    try:
        numbers = pc.cast(nullify_cells(nullify_cells(text, ""), "NA"), pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.require(numbers, requirements="W")  # Arrow's own memory is read-only


def clean_cells(text: pa.Array) -> pa.Array:
    """Cells in lower case, with one ASCII spelling for each sign, space and power of ten."""
    text = pc.utf8_trim_whitespace(text.fill_null(""))
    text = pc.if_else(pc.greater(pc.binary_length(text), MAX_CELL_LENGTH), "too long", text)
    is_unicode = pc.invert(pc.string_is_ascii(text))
    # The caret keeps a footnote's superscript from joining the number before it.
    translated = [
        re.sub(f"[{_SUPERSCRIPTS}]+", r"^\g<0>", cell).translate(_TO_ASCII).strip()
        for cell in text.filter(is_unicode).to_pylist()
    ]
    if translated:
        text = pc.replace_with_mask(text, is_unicode, pa.array(translated, text.type))
    text = pc.ascii_lower(text)
    if not match_cells(text, r"\s\s|[\t\n\f\rx*]|^[-+] ").any():
        return text
    text = pc.replace_substring_regex(text, r"\s\s+|[\t\n\f\r]", " ")
    text = pc.replace_substring_regex(text, r"^([-+]) ", r"\1")
    return pc.replace_substring_regex(text, r"(\d) ?[x*] ?10(?:\^([+-]?\d+)|(-\d+))", r"\1e\2\3")


def detect_decimal_mark(text: pa.Array) -> DecimalMark:
    """The mark that the majority of these cleaned cells can only be using for decimals."""
    fits_point, fits_comma = _match_conventions(text)
    if fits_point.sum() == fits_comma.sum():
        return DecimalMark()
    return DecimalMark("." if fits_point.sum() > fits_comma.sum() else ",")


def parse_numbers(text: pa.Array, mark: DecimalMark, *, are_counts: bool = False) -> Numbers:
    """The number in each cleaned cell."""
    if are_counts and not mark.is_stated and match_cells(text, r"^\d+$|\.0*[1-9]").any():
        # In counts, 1.234 has grouped thousands, unless all were printed with decimals, as 12.000.
        text = replace_in_cells(text, r"^([1-9]\d{0,2})\.(\d{3})$", r"\1\2")
    if mark.symbol != "," and (value := cast_to_floats(text)) is not None:
        return replace(Numbers.from_floats(value), decimals=_count_typed_decimals(text))
    is_percent = np.asarray(pc.ends_with(pc.ascii_rtrim(text, "* "), "%"))
    digits, error = _normalize_digits(pc.ascii_rtrim(text, "*%\\ "), mark, are_counts)
    if error.any():
        error[match_cells(digits, r"^[+-]?inf(inity)?$")] = CellError.NONE
        error[match_cells(text, rf"^\({NUMBER}\)$")] = CellError.BRACKETS
        error[match_cells(text, _DATE) & (error == CellError.TEXT)] = CellError.DATE
        error[match_cells(text, MISSING_NUMBER)] = CellError.EMPTY
        digits = pc.if_else(error == CellError.NONE, digits, "nan")
    value = np.asarray(pc.cast(digits, pa.float64())) / np.where(is_percent, 100, 1)
    return Numbers(value, error, _count_typed_decimals(digits) + 2 * is_percent, is_percent)


def _match_conventions(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    return match_cells(text, f"^[+-]?{_WITH_POINT}$"), match_cells(text, f"^[+-]?{_WITH_COMMA}$")


def _normalize_digits(
    text: pa.Array, mark: DecimalMark, are_counts: bool
) -> tuple[pa.Array, np.ndarray]:
    """Each cell without thousands marks and with a point for decimals, and the cells' errors."""
    fits_point, fits_comma = _match_conventions(text)
    error = ~(fits_point | fits_comma) * np.int8(CellError.TEXT)
    uses_comma = fits_comma & ~fits_point
    fits_both = fits_point & fits_comma & match_cells(text, "[.,]")  # as 1,234 and 1.234 do
    if fits_both.any():
        symbol, is_grouped = _infer_convention(text, fits_point, fits_comma, mark)
        if not (is_grouped or are_counts):
            error[fits_both & ~match_cells(text, f"[{symbol}]")] = CellError.AMBIGUOUS
        uses_comma |= fits_both & (symbol == ",")
    if uses_comma.any():
        swapped = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
        text = pc.if_else(uses_comma, swapped, text)
    return replace_in_cells(text, "[, ']", ""), error


def _infer_convention(
    text: pa.Array, fits_point: np.ndarray, fits_comma: np.ndarray, mark: DecimalMark
) -> tuple[str, bool]:
    """A column's decimal mark, and whether the other mark is known to group its thousands."""
    if mark.is_stated and mark.symbol:
        return mark.symbol, True
    shows_point = (fits_point & ~fits_comma).any()
    shows_comma = (fits_comma & ~fits_point).any()
    if not (shows_point or shows_comma):
        return mark.symbol or ".", bool(mark.symbol or match_cells(text, r"^[+-]?\d{3}$").any())
    if shows_point and shows_comma:
        return ".", False
    is_grouped = match_cells(text, r"[.,]\d{3}[.,]")[fits_point | fits_comma].any()
    return "." if shows_point else ",", bool(is_grouped)


def _count_typed_decimals(digits: pa.Array) -> np.ndarray:
    point = np.asarray(pc.find_substring(digits, "."))
    exponent = np.asarray(pc.find_substring(digits, "e"))
    end = np.where(exponent < 0, pc.binary_length(digits), exponent)
    decimals = np.where(point < 0, 0, end - point - 1)
    powers = pc.list_element(pc.split_pattern(digits.filter(exponent >= 0), "e"), 1)
    decimals[exponent >= 0] -= np.asarray(pc.cast(powers, pa.float64())).clip(-999, 999).astype(int)
    return decimals
