"""The parametric families, always by SD or scale and never by precision."""

from zshrink.priors.families.log_f import LogF
from zshrink.priors.families.logarithmic import LogNormal, LogStudentT
from zshrink.priors.families.positive import (
    Exponential,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
)
from zshrink.priors.families.symmetric import Cauchy, Flat, Laplace, Normal, StudentT, Uniform

REAL_FAMILIES = (Normal, Cauchy, StudentT, Laplace, LogF, Uniform, Flat)
POSITIVE_FAMILIES = (
    HalfNormal,
    HalfCauchy,
    HalfStudentT,
    Exponential,
    Gamma,
    InverseGamma,
    LogNormal,
    LogStudentT,
)
