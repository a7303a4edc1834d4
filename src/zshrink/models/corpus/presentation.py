"""The titles, captions and sentences with which a corpus fit is presented."""

import numpy as np
import pandas as pd

from zshrink.fits.specs import ESTIMATE_COLUMNS
from zshrink.models.corpus.components import Components

FIELD_TITLES = {
    "median_power": "Median power",
    "mean_power": "Mean power",
    "power_q25": "Power, lower quartile",
    "power_q75": "Power, upper quartile",
    "share_power_80": "Proportion of studies with 80% power",
    "median_exaggeration": "Median exaggeration",
    "shrinkage_at_2": "Shrinkage factor at z = 2",
    "exaggeration_significant": "Median exaggeration, if significant",
    "prob_sign_significant": "Probability of the right sign, if significant",
    "prob_replicate_significant": "Probability of an exact replication, if significant",
    "prob_replicate_significant_independent": "The same, for an independent replication",
    "false_discovery_risk": "False discovery risk",
}
QUANTITY_TITLES = FIELD_TITLES | {"selection_ratio": "Selection ratio"}
FIGURE_TEXTS = {
    "z_histogram": (
        "The results, and the fit",
        "z is an estimate divided by its standard error. A step at the dotted line suggests that "
        "non-significant results go unreported.",
    ),
    "predictive_check": (
        "Does the model fit?",
        "Each dot compares one bar of the histogram with the model. If the model is right, about "
        "one in twenty falls outside the band.",
    ),
    "selection_function": (
        "Selection",
        "The probability of publication, relative to that of a highly significant result. Only "
        "the step at the dotted line is identified; the band shows what else is plausible.",
    ),
    "shrinkage": (
        "Shrinkage",
        "The best estimate of the true effect is the reported one times this factor.",
    ),
    "right_sign": (
        "Is the direction right?",
        "The probability that the true effect points the same way as the estimate.",
    ),
    "replication": (
        "Would it replicate?",
        "The probability that a new study of the same size would be significant in the same "
        "direction: an exact replication, or (thin line) an independent one by another team.",
    ),
    "power": (
        "Power across the field",
        "Power is a study's probability of a significant result, given its true effect.",
    ),
    "exaggeration": (
        "Exaggeration across the field",
        "To the right of the dotted line, an estimate overstates the true effect.",
    ),
    "densities": (
        "The prior",
        "The SNR is a true effect divided by its standard error. The standard Cauchy is the "
        "default where no field's prior is known.",
    ),
}


def describe_summary(summary: pd.DataFrame) -> list[str]:
    """The main rows of a corpus fit's summary, in sentences."""

    def format_row(name: str, style: str = ".0%") -> str:
        mean, lower, upper = summary.loc[name, ESTIMATE_COLUMNS]
        interval = "" if np.isnan(lower) else f" ({lower:{style}} to {upper:{style}})"
        return f"{mean:{style}}{interval}"

    sentences = [
        f"The median study has {format_row('median_power')} power, and "
        f"{format_row('share_power_80')} of studies reach 80%.",
        f"The median significant estimate is {format_row('exaggeration_significant', '.2f')} "
        "times the true effect, and an exact replication is significant again with probability "
        f"{format_row('prob_replicate_significant')}.",
    ]
    if "prob_replicate_significant_independent" in summary.index:
        sentences.append(
            "For an independent replication, by another team, that probability is "
            f"{format_row('prob_replicate_significant_independent')}."
        )
    sentences.append(
        f"An estimate with z = 2 should be multiplied by {format_row('shrinkage_at_2', '.2f')}."
    )
    if "selection_ratio" in summary.index:
        ratio = (
            "result just short of significance is published "
            f"{format_row('selection_ratio', '.2f')} times as often as one that just reaches it"
        )
        if summary["upper"]["selection_ratio"] >= 1:
            sentences.append(f"There is no clear evidence of selection at the cut-off: a {ratio}.")
        else:
            sentences.append(f"A {ratio}; the other figures describe the field before selection.")
    if summary["lower"].notna().any():
        sentences.append("These are posterior means, with 95% credible intervals.")
    return sentences


def describe_components(weights: np.ndarray, components: Components, signed: bool) -> str:
    """Draws of free components, by their means."""
    parts = {"weights": weights, "SDs": components.sds}
    if signed:
        parts["means"] = components.means
    listed = [
        f"{name} {', '.join(f'{value:.3g}' for value in draws.mean(axis=0))}"
        for name, draws in parts.items()
    ]
    return f"From narrowest to widest, the components of the SNR have {'; '.join(listed)}."
