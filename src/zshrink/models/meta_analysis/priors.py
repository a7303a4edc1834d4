"""The priors on mu and tau: published ones, the defaults, and the user's."""

import os
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from zshrink.errors import InputError
from zshrink.fits.loading import PriorLike, as_prior, load
from zshrink.fits.location_prior import check_mean_prior
from zshrink.models.meta_analysis.meta_prior_result import MetaPriorFit
from zshrink.priors.base import Distribution
from zshrink.priors.families import (
    Flat,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    LogNormal,
    LogStudentT,
    StudentT,
)
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import get_prior_label
from zshrink.tables.names import normalize_name
from zshrink.utils.formatting import format_names

type MetaPriorLike = str | os.PathLike[str] | MetaPriorFit


class PriorPair(NamedTuple):
    """Priors for one measure. A source that gives no prior on `mu` leaves the default."""

    mu: Distribution | None
    tau: Distribution


@dataclass(frozen=True)
class PriorSet:
    """Priors by measure, from one source. The key None stands for an unknown measure."""

    source: str
    pairs: dict[str | None, PriorPair]

    def get_pair(self, measure: str | None) -> PriorPair:
        if measure in self.pairs:
            return self.pairs[measure]
        if len(self.pairs) == 1 and (measure is None or None in self.pairs):
            return next(iter(self.pairs.values()))
        remedy = "Name the measure with read_studies(measure=) (--measure)."
        raise InputError(
            f"The priors of {self.source} are for the measures {format_names(list(self.pairs))}, "
            + (f"and this table's is unknown. {remedy}" if measure is None else f"not {measure!r}.")
        )


PUBLISHED = {
    "bartos": PriorSet(
        "Bartoš et al. 2021, 2023",
        {
            "SMD": PriorPair(StudentT(5, 0, 0.43), InverseGamma(1.71, 0.40)),
            "OR": PriorPair(StudentT(4, 0, 0.58), InverseGamma(1.77, 0.55)),
            "RR": PriorPair(StudentT(3, 0, 0.32), InverseGamma(1.51, 0.23)),
            "HR": PriorPair(StudentT(2, 0, 0.13), InverseGamma(2.42, 0.30)),
            "RD": PriorPair(StudentT(1, 0, 0.034), HalfNormal(0.099)),
        },
    ),
    # The next two were published for log tau², whose location and scale are twice these.
    "turner": PriorSet("Turner et al. 2015", {"OR": PriorPair(None, LogNormal(-1.28, 0.87))}),
    "rhodes": PriorSet(
        "Rhodes et al. 2015", {"SMD": PriorPair(None, LogStudentT(5, -1.72, 1.295))}
    ),
    "van-zwet": PriorSet(
        "van Zwet, Więcek and Gelman",
        {"SMD": PriorPair(StudentT(5.175, 0, 0.3726), LogNormal(-1.825, 0.898))},
    ),
}
# At its published scale, the prior on mu pulls two precise trials of HR 0.70 to no clear effect.
DEFAULT_SCALE_FACTOR = 2
_DEFAULT_SET = PUBLISHED["bartos"]


class LabeledPrior(NamedTuple):
    """A prior, and its text for the printout. A `prior` of None fixes tau at zero."""

    prior: Distribution | None
    label: str


@dataclass(frozen=True)
class PriorOptions:
    """The user's choices, each None for the default."""

    mu: LabeledPrior | None
    tau: LabeledPrior | None
    prior_set: PriorSet | None

    def choose_priors(
        self, measure: str | None, estimate: np.ndarray, se: np.ndarray, study_count: int
    ) -> tuple[LabeledPrior, LabeledPrior]:
        """The priors on `mu` and `tau` for results of this measure."""
        priors = build_default_priors(measure, estimate, se, study_count)
        if self.prior_set is not None:
            for name, prior in self.prior_set.get_pair(measure)._asdict().items():
                if prior is not None:
                    priors[name] = _label_prior(prior, self.prior_set.source)
        return self.mu or priors["mu"], self.tau or priors["tau"]


def check_prior_options(
    mu: PriorLike | None, tau: PriorLike | float | None, prior: MetaPriorLike | None
) -> PriorOptions:
    mu_prior = None if mu is None else check_mean_prior(mu)
    if isinstance(mu_prior, NormalMixture) and not mu_prior.sds[mu_prior.weights > 0].all():
        raise InputError("The prior on mu has a point mass. Give that component an SD above 0.")
    return PriorOptions(
        mu=None if mu_prior is None else _label_prior(mu_prior),
        tau=None if tau is None else _check_tau_prior(tau),
        prior_set=None if prior is None else _resolve_prior_set(prior),
    )


def build_default_priors(
    measure: str | None, estimate: np.ndarray, se: np.ndarray, study_count: int
) -> dict[str, LabeledPrior]:
    # Risk differences beyond 1 are percentages or rates, to which the published priors don't apply.
    has_other_units = measure == "RD" and max(np.abs(estimate).max(), se.max()) > 1
    # A rate ratio has no published priors, and equals the risk ratio where events are rare.
    listed_measure = "RR" if measure == "IRR" else measure
    if listed_measure not in _DEFAULT_SET.pairs or has_other_units:
        tau_prior = _scale_tau_prior(estimate, se, study_count)
        return {
            "mu": _label_prior(Flat(), "default"),
            "tau": _label_prior(tau_prior, "default: scaled to the data"),
        }
    mu, tau = _DEFAULT_SET.pairs[listed_measure]
    assert isinstance(mu, StudentT)
    source = f"default for {listed_measure}: {_DEFAULT_SET.source}"
    widened = StudentT(mu.df, 0, DEFAULT_SCALE_FACTOR * mu.scale)
    return {
        "mu": _label_prior(widened, f'{source}, at twice the scale; mu="flat" removes it'),
        "tau": _label_prior(tau, source),
    }


def _scale_tau_prior(estimate: np.ndarray, se: np.ndarray, study_count: int) -> Distribution:
    """A prior that is nearly flat in log tau about the scale of the data.

    Two or three studies often agree by chance, and a prior with a lighter tail then gives intervals
    that are too short. One study would leave so wide a prior unchanged, and its interval useless.
    """
    median_se = np.median(se)
    variance = 0.0
    if se.size > 1:
        # Weighted, so that an uninformative study's wild estimate doesn't inflate tau.
        weight = 1 / (1 + (se / median_se) ** 2)
        variance = float(np.cov(estimate, aweights=weight))
    scale = float(f"{np.sqrt(median_se**2 + variance):.3g}")
    if study_count == 1:
        return HalfStudentT(3, scale)
    return LogNormal(round(float(np.log(2 * scale)), 4), 2)


def compute_data_scale(estimate: np.ndarray, se: np.ndarray) -> float:
    """The estimates' SD and their median standard error, added in quadrature."""
    return float(np.hypot(np.median(se), estimate.std(ddof=min(se.size - 1, 1))))


def _label_prior(prior: Distribution, source: str = "") -> LabeledPrior:
    return LabeledPrior(prior, f"{get_prior_label(prior)} ({source})".removesuffix(" ()"))


def _check_tau_prior(tau: PriorLike | float) -> LabeledPrior:
    if isinstance(tau, Real | str) and str(tau).strip() in ("0", "0.0"):
        return LabeledPrior(None, "fixed at 0")
    prior = None if isinstance(tau, Real | float) else as_prior(tau)
    if prior is None or not prior.proper or prior.support[0] < 0:
        raise InputError(
            'tau must be a proper prior on positive values, such as "half-normal(0.5)" or '
            f'"log-normal(-1.3, 0.9)", or 0 for a common effect; got {str(tau)[:60]}.'
        )
    return _label_prior(prior)


def _resolve_prior_set(prior: MetaPriorLike) -> PriorSet:
    if isinstance(prior, str):
        for name, prior_set in PUBLISHED.items():
            if normalize_name(prior.lower().replace("š", "s")) == normalize_name(name):
                return prior_set
    is_path = isinstance(prior, os.PathLike) or str(prior).lower().endswith(".nc")
    fit = load(str(prior)) if is_path or os.path.exists(str(prior)) else prior  # noqa: PTH110
    if not isinstance(fit, MetaPriorFit):
        raise InputError(
            f"prior must be one of {format_names(PUBLISHED)}, or a fit from fit_meta_prior, or "
            f"its path; got {str(prior)[:60]!r}. For a single distribution, use mu= or tau=."
        )
    pairs = {measure: PriorPair(**fit.get_priors(measure)) for measure in fit.measures}
    return PriorSet("fit_meta_prior", pairs)
