"""The table from which a corpus report's calculator answers.

Under one normal component, the log density of z is a quadratic in z, the posterior mean is a line
and its SD is constant. So a row for each component is exact at every z, and serves every group
and standard error: those only change the weights with which the page averages the rows.
"""

from typing import Any

import numpy as np

from zshrink.inference.conjugate import MixturePosteriors
from zshrink.inference.observations import MAX_Z
from zshrink.inference.power import ALPHA, CUTOFF, compute_cutoff
from zshrink.inference.replication_model import INDEPENDENT
from zshrink.models.corpus.components import Components
from zshrink.priors.families import Normal
from zshrink.priors.mixture import NormalMixture

_NORMAL_STEP = 0.005  # straight lines between values this close are good to 1e-6
_MIN_SD = 1e-12  # stands for a point mass, so that the page need not divide by zero


def build_calculator_table(
    prior: NormalMixture, entries: list[dict[str, Any]], alpha: float = ALPHA
) -> dict[str, Any]:
    """What `template/calculator.js` reads."""
    components = Components(prior.means, prior.sds)
    at_minus_one, at_zero, at_one = components.compute_log_density(np.array([-1.0, 0.0, 1.0]))
    quadratic = [(at_one + at_minus_one) / 2 - at_zero, (at_one - at_minus_one) / 2, at_zero]
    alone = np.ones((1, components.sds.size)), components.means[None], components.sds[None]
    given_zero, given_one = (MixturePosteriors(*alone, z=np.array([z])) for z in (0.0, 1.0))
    tail = Normal(0, 1).sf(np.arange(0, 6.5, _NORMAL_STEP))
    return {
        "log_density": np.transpose(quadratic).tolist(),
        "mean": np.transpose([given_one.mean - given_zero.mean, given_zero.mean]).tolist(),
        "sd": np.maximum(given_zero.sd, _MIN_SD).tolist(),
        "repeat_sd": np.hypot(1, given_zero.sd).tolist(),
        "normal": {"step": _NORMAL_STEP, "tail": tail.round(9).tolist()},
        "interval_z": CUTOFF,
        "alpha": alpha,
        "cutoff": compute_cutoff(alpha),
        "independent": {"slope": INDEPENDENT.slope, "heterogeneity": INDEPENDENT.heterogeneity},
        "largest_z": MAX_Z,
        "priors": entries,
    }


def build_calculator_entry(
    label: object, priors: list[NormalMixture], se_range: list[float] | None
) -> dict[str, Any]:
    """A group's weights at some `steps` of log se, which are `width` apart and 0 at `origin`."""
    weights = [[float(f"{weight:.6g}") for weight in prior.weights] for prior in priors]
    default_grid = {"steps": [0], "origin": 0, "width": 1}
    return {"label": label, "weights": weights, "se_range": se_range, **default_grid}
