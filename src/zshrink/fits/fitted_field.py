"""What the code that takes a prior may also use, if that prior was fitted to a field."""

from typing import Protocol, runtime_checkable

import numpy as np

from zshrink.priors.base import Distribution


@runtime_checkable
class FittedField(Protocol):
    """A fit of a field's SNRs. `CorpusFit` documents the members."""

    @property
    def alpha(self) -> float: ...

    @property
    def has_draws(self) -> bool: ...

    @property
    def overall_prior(self) -> Distribution: ...

    def mixture_draws(
        self, max_count: int | None = None
    ) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray], np.ndarray]: ...
