"""The arguments that describe studies, shared by `shrink` and the functions that mirror it."""

import inspect
import os
from collections.abc import Mapping
from typing import Protocol

import pandas as pd
from numpy.typing import ArrayLike

from zshrink.studies.observed import build_studies
from zshrink.studies.table import Studies


class RegressionResult(Protocol):
    """A fitted statsmodels result."""

    params: ArrayLike
    bse: ArrayLike


type StudySource = ArrayLike | pd.DataFrame | os.PathLike[str] | Studies | RegressionResult
type Arm = tuple[ArrayLike, ...]  # (events, size) or (mean, sd, size)

STUDY_PARAMETERS = tuple(inspect.signature(build_studies).parameters)


def build_studies_from_arguments(arguments: Mapping[str, object]) -> Studies:
    """Call `build_studies` with its parameters' values in `arguments`, a function's `locals()`."""
    return build_studies(**{name: arguments.get(name) for name in STUDY_PARAMETERS})  # type: ignore[arg-type]
