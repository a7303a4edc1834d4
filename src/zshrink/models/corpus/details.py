"""The saved description of a corpus and its model."""

from dataclasses import dataclass, field

from zshrink.inference.power import ALPHA
from zshrink.models.corpus.selection import TERM_COUNTS
from zshrink.models.corpus.shapes import ShapeName


@dataclass(frozen=True)
class CorpusDetails:
    """What a corpus fit stores besides arrays.

    Attributes
    ----------
    rows, effective_size
        The number of results used, and the same with each study counted once.
    se_range
        The smallest and largest standard error, if there are any.
    signed, selection, is_graded, by, by_precision, alpha
        The model that was fitted, whether the user or the data chose it.
    shapes : dict of str to float
        Each candidate shape's posterior probability, in the order of its components. It is empty
        for free components, whose number is `component_count`.
    is_ordered : bool
        Whether the groups follow numbers, dates or ordered categories.
    log_scale_sd : float
        The SD over studies of the predicted log scale of the SNR.
    decisions : list of str
        What was decided from the data, and why.
    log_likelihood : float or None
        The maximized log likelihood, or the posterior mean that a file of format 1 implies.
    """

    rows: int
    effective_size: float
    se_range: list[float] | None
    signed: bool
    selection: bool
    by: str | list[str] | None = None
    by_precision: bool | None = None
    is_graded: bool = False
    alpha: float = ALPHA
    shapes: dict[ShapeName, float] = field(default_factory=dict)
    component_count: int | None = None
    is_ordered: bool = False
    log_scale_sd: float = 0.0
    decisions: list[str] = field(default_factory=list)
    log_likelihood: float | None = None

    @property
    def term_count(self) -> int:
        if not self.selection:
            return TERM_COUNTS["none"]
        return TERM_COUNTS["graded" if self.is_graded else "step"]

    @property
    def columns(self) -> list[str]:
        """The columns that define the groups."""
        if self.by is None:
            return []
        return self.by if isinstance(self.by, list) else [self.by]
