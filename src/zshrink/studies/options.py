"""The options that say how to read results, in tables and in arguments alike."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal

from zshrink.errors import InputError
from zshrink.utils.validation import check_choice

type SeScale = Literal["log", "ratio"]
type Tails = Literal[1, 2]


@dataclass(frozen=True)
class Options:
    """Keywords of `read_studies`; `named` holds the roles whose columns the user chose."""

    ratios: bool | None = None
    ci_level: float | None = None
    se_scale: SeScale | None = None
    tails: Tails | None = None
    measure: str | None = None
    named: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        if not isinstance(self.ratios, bool | None):
            raise InputError(f"ratios must be True, False or None, not {str(self.ratios)[:40]!r}.")
        level = self.ci_level
        if level is not None and not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"ci_level must be between 0 and 1, such as 0.9, not {level!r}.")
        if self.se_scale is not None:
            check_choice("se_scale", self.se_scale, SeScale)
        if self.tails is not None:
            check_choice("tails", self.tails, Tails)
