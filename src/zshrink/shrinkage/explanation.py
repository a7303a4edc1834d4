"""`explain`: one study's posterior as a paragraph."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zshrink.inference.power import ALPHA, compute_cutoff
from zshrink.inference.replication_model import ReplicationLike, as_replication
from zshrink.priors.published import PUBLISHED
from zshrink.shrinkage.analysis import (
    Measure,
    PriorList,
    StudyAnalysis,
    analyze_study,
)
from zshrink.shrinkage.arguments import Arm, StudySource
from zshrink.shrinkage.study_prior import Direction, StudyPriors
from zshrink.shrinkage.threshold import name_measure
from zshrink.studies.options import SeScale, Tails
from zshrink.utils.formatting import format_aligned, format_interval, format_number, format_percent

NO_POOLING = (
    "Shrunk estimates must not be pooled: a meta-analysis of them would count the prior once for "
    "every study. Pool the original estimates instead (zshrink pool)."
)

# The exaggeration is stated only in this range. Above it, it divides by an effect close to 0.
_MIN_EXAGGERATION = 1.05
_MAX_EXAGGERATION = 4
# A prior has a spike if |SNR| is below the half-width with at least this probability.
_SPIKE_HALF_WIDTH = 0.05
_MIN_SPIKE_PROBABILITY = 0.15


def explain(
    estimate: StudySource | None = None,
    se: ArrayLike | None = None,
    *,
    ratio: ArrayLike | None = None,
    ci: ArrayLike | None = None,
    ci_level: float | None = None,
    ratios: bool | None = None,
    se_scale: SeScale | None = None,
    z: ArrayLike | None = None,
    t: ArrayLike | None = None,
    df: ArrayLike | None = None,
    p: ArrayLike | None = None,
    tails: Tails | None = None,
    correlation: ArrayLike | None = None,
    n: ArrayLike | None = None,
    control: Arm | None = None,
    treatment: Arm | None = None,
    terms: str | Sequence[str] | None = None,
    measure: Measure | None = None,
    snr_prior: PriorList = None,
    effect_prior: PriorList = None,
    direction: Direction = "positive",
    group: object = None,
    level: float = 0.95,
    threshold: float | None = None,
    lift_threshold: float | None = None,
    replication: ReplicationLike = None,
    alpha: float | None = None,
) -> str:
    """Describe one study's posterior in the paragraph that `zshrink shrink` prints.

    Parameters
    ----------
    estimate, se, ratio, ci, z, t, df, p, correlation, n, control, treatment
        One result, in any form that `shrink` takes.
    ci_level, ratios, se_scale, tails, terms
        How to read it, as for `shrink`.
    measure : {"HR", "OR", "RR", "RD", "MD", "SMD"}, optional
        The effect measure: to compute from the arms, or else for the text to name.
    snr_prior, effect_prior : prior or list of priors, optional
        As for `shrink`. The first prior is the main one; each other adds a sentence.
    direction, group, level, threshold, lift_threshold, replication, alpha
        As for `shrink`.

    Returns
    -------
    str
        One paragraph, with no line breaks.

    Raises
    ------
    InputError
        If the arguments don't describe exactly one usable study.

    Examples
    --------
    >>> print(zs.explain(ratio=0.75, ci=(0.55, 1.02), measure="HR", snr_prior="cochrane"))
    The study's hazard ratio is 0.75 (95% confidence interval 0.55 to 1.02; z = -1.83). ...
    the posterior median of the true hazard ratio is 0.85 (95% credible interval 0.62 to 1.07). ...
    """
    return describe_analysis(analyze_study(locals()))


def describe_analysis(analysis: StudyAnalysis) -> str:
    """The paragraph for the first prior, followed by a sentence for each other prior."""
    row = analysis.rows[0]
    texts = analysis.format_row(row)
    main, *others = (
        _describe_posterior(analysis, prior, each)
        for prior, each in zip(analysis.priors, analysis.rows, strict=True)
    )
    sentences = [
        _describe_counts(analysis),
        _describe_result(analysis),
        main,
        _describe_correlation(analysis, row),
        _describe_exaggeration(analysis, row),
        _describe_sign(analysis, row, texts),
        *_describe_arms(analysis, texts),
        _describe_threshold(analysis, texts),
        _describe_replication(analysis, row, texts),
        *others,
    ]
    return " ".join(filter(None, sentences))


def describe_study_priors(priors: StudyPriors) -> str:
    """The prior's name, source and direction, for the remarks under a command's output."""
    sentences = [f"Prior: {priors}."]
    if not priors.on_effect:
        sentences.append("The SNR is the true effect divided by the standard error.")
    if priors.is_default:
        sentences.append(
            "The default is generic: the command zshrink priors lists those of several fields."
        )
    elif entry := PUBLISHED.get(priors.name):
        sentences.append(f"The prior describes {entry.corpus} ({entry.source}).")
        spike = np.diff(entry.prior.cdf([-_SPIKE_HALF_WIDTH, _SPIKE_HALF_WIDTH])).item()
        if spike > _MIN_SPIKE_PROBABILITY:
            sentences.append(
                f"It gives probability {format_percent(spike)} to almost no effect, which pulls "
                "the median of a non-significant result to no effect."
            )
    if priors.one_sided:
        side = "below" if priors.sign > 0 else "above"
        sentences.append(f"It rules out effects {side} 0 (ratios {side} 1); --direction flips it.")
    elif not priors.symmetric:
        use = "as written" if priors.sign > 0 else "mirrored"
        sentences.append(f"The prior isn't symmetric, and is used {use}; --direction flips it.")
    return " ".join(sentences)


def _describe_counts(analysis: StudyAnalysis) -> str:
    if (counts := analysis.studies.counts) is None:
        return ""
    arms = "{treatment_events:,.0f} of {treatment_size:,.0f} under treatment and "
    arms += "{control_events:,.0f} of {control_size:,.0f} under control"
    return f"The study has events in {arms.format_map(counts.iloc[0])}."


def _describe_result(analysis: StudyAnalysis) -> str:
    row = analysis.rows[0]
    has_counts = analysis.studies.counts is not None
    if has_counts and not np.isfinite(row["z"]):
        return ""
    if pd.isna(row["z"]):
        low, high = (f"{row[name]:,.2f}" for name in ("z_min", "z_max"))
        bounds = f"above {low}" if math.isinf(row["z_max"]) else f"between {low} and {high}"
        return f"The study's z-value is known only by bounds: |z| is {bounds}."
    z = f"z = {row['z']:z,.2f}" if analysis.is_signed else f"|z| = {abs(row['z']):,.2f}"
    if analysis.is_signed and math.isfinite(df := analysis.studies.df[0]):
        z = f"t({round(df, 1):g}) = {analysis.studies.t[0]:z,.2f}"
    if pd.isna(row["se"]):
        return f"The study reports {z}."
    measure = name_measure(analysis.studies)
    subject = "Its " if has_counts else "The study's "
    subject += "estimate" if measure == "effect" else measure
    if not (analysis.is_ratio or analysis.typed_interval):
        estimate, se = format_aligned([row["estimate"], row["se"]], row["se"], minus="-")
        return f"{subject} is {estimate} (standard error {se}; {z})."
    estimate, lower, upper = analysis.format_reported()
    interval = f"{100 * analysis.options.level:.10g}% confidence interval {lower} to {upper}"
    return f"{subject} is {estimate} ({interval}; {z})."


def _name_prior(analysis: StudyAnalysis, priors: StudyPriors) -> str:
    mirrored = ", mirrored," if priors.sign < 0 and not priors.symmetric else ""
    if priors.on_effect:
        scale = name_measure(analysis.studies)
        log = "log " if analysis.is_ratio else ""
        return f"{priors.name}{mirrored} as the prior on the {log}{scale}"
    if entry := PUBLISHED.get(priors.name):
        return f"the signal-to-noise prior {priors.name}{mirrored} ({entry.corpus}; {entry.source})"
    return f"{priors.name}{mirrored} as the prior on the signal-to-noise ratio"


def _describe_posterior(analysis: StudyAnalysis, priors: StudyPriors, row: pd.Series) -> str:
    columns = analysis.summary_columns
    center, lower, upper = map(analysis.format_row(row).get, columns)
    statistic = "mean" if columns[0] == "post_mean" else "median"
    return (
        f"With {_name_prior(analysis, priors)}, the posterior {statistic} of the "
        f"{analysis.quantity} is {center} ({100 * analysis.options.level:.10g}% credible interval "
        f"{lower} to {upper})."
    )


def _describe_correlation(analysis: StudyAnalysis, row: pd.Series) -> str:
    if name_measure(analysis.studies) != "Fisher's z" or not analysis.is_signed:
        return ""
    values = np.tanh(row[["post_median", "post_lower", "post_upper"]].to_numpy(float))
    interval = format_interval(*values, level=analysis.options.level)
    return f"As a correlation, the posterior median is {interval}."


def _describe_exaggeration(analysis: StudyAnalysis, row: pd.Series) -> str:
    factor = row["exaggeration"]
    if math.isinf(factor):
        return "More likely than not, there is no effect at all."
    # A non-significant result makes no claim about the effect's size.
    if not (
        factor >= _MIN_EXAGGERATION and abs(row["z"]) > compute_cutoff(row.get("alpha", ALPHA))
    ):
        return ""
    if factor > _MAX_EXAGGERATION:
        return "The true effect is probably much smaller than the estimate."
    scale = " on the log scale" if analysis.is_ratio else ""
    text = analysis.format_row(row)["exaggeration"]
    return (
        f"A significant result like this overstates the effect by a median factor of {text}{scale}."
    )


def _describe_sign(analysis: StudyAnalysis, row: pd.Series, texts: dict[str, str]) -> str:
    def format_side(sign: float) -> str:
        return f"{'above' if sign > 0 else 'below'} {int(analysis.is_ratio)}"

    priors = analysis.priors[0]
    if priors.one_sided and analysis.is_signed:
        return (
            f"That the {analysis.quantity} is {format_side(priors.sign)} is assumed by the prior."
        )
    if row["z"] == 0:
        return "The result points in neither direction."
    sign = row["estimate"] if math.isinf(row["estimate"]) else row["z"]
    if analysis.is_signed and pd.notna(sign):
        event = f"the {analysis.quantity} is {format_side(sign)}, as reported,"
    else:
        event = "the true effect has the reported direction"
    return f"The probability that {event} is {texts['prob_sign']}."


def _describe_threshold(analysis: StudyAnalysis, texts: dict[str, str]) -> str:
    if "prob_above" not in texts:
        return ""
    value = analysis.rows[0]["threshold"].split()[-1]
    quantity = analysis.quantity if analysis.options.lift_threshold is None else "true lift"
    return (
        f"The {quantity} is below {value} with probability {texts['prob_below']}, and above it "
        f"with probability {texts['prob_above']}."
    )


def _describe_arms(analysis: StudyAnalysis, texts: dict[str, str]) -> list[str]:
    if "prob_win" not in texts:
        return []
    losses = [texts["expected_loss"], texts["expected_loss_control"]]
    outcome = "mean"
    if not name_measure(analysis.studies).endswith("mean difference"):
        outcome = "event rate"
        points = [100 * float(loss) for loss in losses]
        losses = [
            f"{format_number(loss) if loss >= 0.001 else 'under 0.001'} percentage points"
            for loss in points
        ]
    sentences = [
        f"The probability that treatment has the higher {outcome} is {texts['prob_win']}.",
        f"If higher is better, choosing treatment has an expected loss of {losses[0]}, and "
        f"keeping control one of {losses[1]}.",
    ]
    if not texts.keys() >= {"lift", "lift_lower", "lift_upper"}:
        return sentences
    interval = f"{100 * analysis.options.level:.10g}% credible interval {texts['lift_lower']}"
    return [
        f"The median lift is {texts['lift']} ({interval} to {texts['lift_upper']}).",
        *sentences,
    ]


def _describe_replication(analysis: StudyAnalysis, row: pd.Series, texts: dict[str, str]) -> str:
    exact = texts.get("prob_replicate_exact", texts["prob_replicate"])
    sentence = (
        f"A study of the same size would be significant (p < {row.get('alpha', ALPHA):g}) in the "
        f"same direction with probability {exact} if it is an exact replication, and "
        f"{texts['prob_replicate_independent']} if it is an independent one by another team."
    )
    if as_replication(analysis.options.replication).name is None:
        sentence += f" With {row['replication']}, that probability is {texts['prob_replicate']}."
    return sentence
