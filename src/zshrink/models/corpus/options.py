"""The modeling options of `fit_corpus`, validated."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

import numpy as np

from zshrink.errors import InputError
from zshrink.models.corpus.selection import TERM_COUNTS, SelectionName
from zshrink.models.corpus.shapes import ShapeName
from zshrink.utils.validation import check_choice, check_finite

type CorpusShape = Literal["unimodal", "flexible"]
type CorpusMethod = Literal["nuts", "mle"]
type GroupColumns = Hashable | Sequence[Hashable]

MAX_COMPONENTS = 10
MIN_ALPHA = 1e-12
MAX_ALPHA = 0.25
_SHAPE_NAMES: dict[CorpusShape | None, tuple[ShapeName, ...]] = {
    None: ("unimodal", "smooth", "sharp"),
    "unimodal": ("unimodal",),
    "flexible": ("smooth", "sharp"),
}


@dataclass(frozen=True)
class CorpusOptions:
    """None for `signed` or `by_precision` leaves the choice to the data."""

    shape_names: tuple[ShapeName, ...]
    selection: SelectionName
    signed: bool | None
    by: list[str]
    by_precision: bool | None
    alpha: float
    components: int | None
    method: CorpusMethod

    @property
    def term_count(self) -> int:
        return TERM_COUNTS[self.selection]


def check_options(
    *,
    shape: CorpusShape | None = None,
    selection: bool | Literal["step"] = True,
    signed: bool | None = None,
    by: GroupColumns | None = None,
    by_precision: bool | None = None,
    alpha: float = 0.05,
    components: int | None = None,
    method: CorpusMethod = "nuts",
) -> CorpusOptions:
    check_choice("method", method, CorpusMethod)
    if shape is not None:
        check_choice("shape", shape, CorpusShape)
    is_step = isinstance(selection, str) and selection == "step"
    if not (is_step or isinstance(selection, bool | np.bool_)):
        raise InputError(f'selection must be True, "step" or False, not {selection!r}.')
    for name, value in (("signed", signed), ("by_precision", by_precision)):
        if not isinstance(value, bool | np.bool_ | None):
            raise InputError(f"{name} must be True, False or None, not {value!r}.")
    if not MIN_ALPHA <= check_finite("alpha", alpha) <= MAX_ALPHA:
        raise InputError(f"alpha must be from {MIN_ALPHA} to {MAX_ALPHA}, not {alpha}.")
    if components is not None:
        if not (isinstance(components, Integral) and 1 <= components <= MAX_COMPONENTS):
            raise InputError(
                f"components must be a whole number from 1 to {MAX_COMPONENTS}, or None for fixed "
                f"components; got {components!r}."
            )
        if shape is not None:
            raise InputError(
                "shape= chooses fixed components, so it can't be given with components=."
            )
    columns = _list_columns(by)

    shape_names = _SHAPE_NAMES[shape]
    if components is not None or method == "mle":
        if columns or by_precision:
            raise InputError(
                "by= and by_precision= pool fixed components through their prior, so they can't be "
                'combined with components= or method="mle".'
            )
        # Only the prior identifies graded selection, and only Laplace's method compares shapes.
        is_step = bool(selection)
        signed = bool(signed)
        by_precision = False
        shape_names = shape_names[:1]
    return CorpusOptions(
        shape_names=shape_names,
        selection="step" if is_step else "graded" if selection else "none",
        signed=None if signed is None else bool(signed),
        by=columns,
        by_precision=None if by_precision is None else bool(by_precision),
        alpha=float(alpha),
        components=None if components is None else int(components),
        method=method,
    )


def _list_columns(by: GroupColumns | None) -> list[str]:
    if by is None:
        return []
    columns = list(by) if isinstance(by, list | tuple) else [by]
    if not all(isinstance(column, str | Integral) for column in columns):
        raise InputError(f"by must be a column's name or a list of names, not {type(by).__name__}.")
    return list(dict.fromkeys(map(str, columns)))
