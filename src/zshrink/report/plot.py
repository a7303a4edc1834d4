"""Figures of fits, priors and comparisons.

Each function returns a Matplotlib `Figure` that pyplot doesn't know of: it shows in Jupyter, is
saved with `.savefig(path)`, and needs no closing. Those with one panel take `ax=` to draw on.
"""

from zshrink.report.plots.cdfs import cdfs
from zshrink.report.plots.comparison import intervals, predicted_data, priors_and_posteriors
from zshrink.report.plots.corpus import predictive_check, selection_function, z_histogram
from zshrink.report.plots.experiments import experiment_plan, total_effect
from zshrink.report.plots.field import (
    densities,
    exaggeration,
    power,
    replication,
    right_sign,
    shrinkage,
)
from zshrink.report.plots.forest import forest
from zshrink.report.plots.groups import fields, shrinkage_by_group, shrinkage_by_precision
from zshrink.report.plots.posterior import posterior
from zshrink.report.plots.predictive import calibration, sample
from zshrink.report.plots.review import bubble, funnel
from zshrink.report.plots.sampling import calibration_ranks, energy, pairs, rank, trace
from zshrink.report.plots.sensitivity import prior_sensitivity

__all__ = [
    "bubble",
    "calibration",
    "calibration_ranks",
    "cdfs",
    "densities",
    "energy",
    "exaggeration",
    "experiment_plan",
    "fields",
    "forest",
    "funnel",
    "intervals",
    "pairs",
    "posterior",
    "power",
    "predicted_data",
    "predictive_check",
    "prior_sensitivity",
    "priors_and_posteriors",
    "rank",
    "replication",
    "right_sign",
    "sample",
    "selection_function",
    "shrinkage",
    "shrinkage_by_group",
    "shrinkage_by_precision",
    "total_effect",
    "trace",
    "z_histogram",
]
