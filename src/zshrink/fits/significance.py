"""The significance level that goes with a prior."""

from zshrink.fits.fitted_field import FittedField
from zshrink.inference.power import ALPHA
from zshrink.utils.validation import check_proportion


def resolve_alpha(alpha: float | None, prior_source: object) -> float:
    """`alpha` if it is given; else the level that a corpus fit was made with; else 0.05."""
    if alpha is None:
        return prior_source.alpha if isinstance(prior_source, FittedField) else ALPHA
    return check_proportion("alpha", alpha)
