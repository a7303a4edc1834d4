"""A meta-analysis's findings, as sentences."""

from collections.abc import Mapping

import numpy as np

from zshrink.fits.sentences import describe_direction
from zshrink.models.meta_analysis.bias import NULL_VALUES
from zshrink.models.meta_analysis.predictive import compute_information
from zshrink.models.meta_analysis.review import TEST_LEVEL, Review, get_probabilities
from zshrink.utils.formatting import format_interval, format_number, format_percent

_FEW_STUDIES = 5  # with fewer, the data say little about tau
_MAX_DESCRIBED_COEFFICIENTS = 8
_PROBABILITIES = get_probabilities(0.95)
_BIAS_NAMES = {
    "gamma": "small-study effects",
    "omega": "selection for significance",
    "hacking": "p-hacking",
}


def describe_findings(review: Review) -> list[str]:
    model = review.model
    subject = f"The pooled {review.measure_name}"
    if model.moderators is not None:
        subject += " at the moderators' average values"
    if model.bias is not None:
        subject += ", adjusted for bias,"
    sentences = [
        f"{subject} is {_describe_effect(review, 'mu')}.",
        *_describe_correlation(review),
        describe_direction(review.draws["mu"], review.details.is_ratio),
        *_describe_moderators(review),
        *_describe_heterogeneity(review),
        *_describe_cochrans_q(review),
        *(_describe_adjustment(review) if model.bias else _describe_small_study_effects(review)),
    ]
    if model.sd_names and review.analysis.study_count < _FEW_STUDIES:
        sentences.append(
            f"With fewer than {_FEW_STUDIES} studies, tau rests largely on its prior, and so do "
            "the widths of these intervals."
        )
    return sentences


def _describe_effect(review: Review, name: str) -> str:
    values = review.to_reported_scale(review.compute_quantiles(name, _PROBABILITIES))
    return _describe_interval(values, review.details.is_ratio)


def _describe_correlation(review: Review) -> list[str]:
    if review.details.measure != "Fisher's z":
        return []
    values = np.tanh(review.compute_quantiles("mu", _PROBABILITIES))
    return [f"As a correlation, that is {_describe_interval(values)}."]


def _describe_interval(values: np.ndarray, is_ratio: bool = False) -> str:
    return format_interval(*values, is_ratio=is_ratio).replace("(", "(median; ")


def _format_p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _format_chi_squared(test: Mapping[str, float]) -> str:
    return f"{format_number(test['statistic'])} on {test['df']:,} df ({_format_p_value(test['p'])})"


def _describe_moderators(review: Review) -> list[str]:
    if review.moderator_test is None:
        return []
    analysis = review.analysis
    subgroups = analysis.labels.get("subgroup", [])
    sentences = [
        f"In the subgroup {label!r} it is {_describe_effect(review, f'subgroup_mean[{label}]')}."
        for label in subgroups[:_MAX_DESCRIBED_COEFFICIENTS]
    ]
    reference = "the reference level"
    if subgroups:
        reference = repr(subgroups[np.abs(analysis.subgroup_contrasts).sum(axis=1).argmin()])
    verb = "multiplies it by" if review.details.is_ratio else "changes it by"
    for label in analysis.labels["coefficient"][1:][:_MAX_DESCRIBED_COEFFICIENTS]:
        is_level = label.endswith("]")
        change = f"Against {reference}, {label}" if is_level else f"One unit of {label}"
        sentences.append(f"{change} {verb} {_describe_effect(review, f'beta[{label}]')}.")
    subject = "subgroup differences" if subgroups else "the moderators"
    test = _format_chi_squared(review.moderator_test)
    return [*sentences, f"Wald's test of {subject} gives a chi-squared of {test}."]


def _describe_heterogeneity(review: Review) -> list[str]:
    model = review.model
    if not model.sd_names:
        return []
    prediction = _describe_effect(review, "theta_new").replace("credible", "prediction")
    sentences = [f"The true {review.measure_name} in a new study would be {prediction}."]
    effects = "log ratios" if review.details.is_ratio else "effects"
    sd = "SD" if model.moderators is None else "residual SD"
    unit = "studies" if review.details.cluster_column is None else "clusters"
    for name, relation in zip(model.sd_names, ("between", "within"), strict=False):
        interval = _describe_interval(review.compute_quantiles(name, _PROBABILITIES))
        sentences.append(
            f"The {sd} of the true {effects} {relation} {unit}, {name}, is {interval}."
        )
    i_squared = review.compute_i_squared(_PROBABILITIES)
    if not np.isnan(i_squared[0]):
        median, lower, upper = map(format_percent, i_squared)
        sentences.append(
            f"I², the proportion of the variance that is not sampling error, is {median} "
            f"(median; 95% credible interval {lower} to {upper})."
        )
    information = compute_information(review.effect_prior)
    size = f"{format_number(information * np.median(review.working_se) ** 2, 2)} typical studies"
    if review.unit_sd is not None:
        size = f"{information * review.unit_sd**2:,.0f} participants"
    return [*sentences, f"As a prior for a new study, its effective sample size is {size}."]


def _describe_cochrans_q(review: Review) -> list[str]:
    test = review.cochrans_q
    if test is None or review.model.bias is not None:
        return []
    name = "Cochran's Q" if review.model.moderators is None else "Cochran's residual Q"
    return [
        f"{name} is {_format_chi_squared(test)}, which with no prior gives an I² of "
        f"{test['i_squared']:.0%}."
    ]


def _describe_adjustment(review: Review) -> list[str]:
    bias = review.model.bias
    assert bias is not None
    sentences = []
    for name in bias.free_masks:
        frequency = np.mean(review.draws[name] != NULL_VALUES[name])
        # A few thousand draws don't resolve a probability within 1% of 0 or 1.
        text = "over 99%" if frequency > 0.99 else f"{frequency:.0%}"
        sentences.append(
            f"The probability of {_BIAS_NAMES[name]} is {'under 1%' if frequency < 0.01 else text}"
            f", from {bias.compute_prior_probability(name):.0%} before the data."
        )
    return sentences


def _describe_small_study_effects(review: Review) -> list[str]:
    result = review.small_study_effects
    if result is None:
        return []
    test = f"Egger's test: t = {result['t']:z.1f}, {_format_p_value(result['p'])}"
    if review.model.moderators is not None:
        test += ", ignoring the moderators"
    if result["p"] >= TEST_LEVEL:
        return [f"There is no clear sign of small-study effects ({test})."]
    finding = f"There are small-study effects ({test}), which publication bias can cause."
    if not result["exaggerates"]:
        finding = f"There are small-study effects ({test}), but they weaken the pooled effect."
    if result["adjusted"] is not None:
        adjusted = _describe_interval(result["adjusted"], review.details.is_ratio)
        unadjusted = _describe_effect(review, "mu").partition(" (")[0]
        finding += (
            f" Adjusted for them (adjust_bias=True), the pooled {review.measure_name} is "
            f"{adjusted}, against {unadjusted} unadjusted."
        )
    return [finding]
