"""Data, starting points and the prior of stan/mixture.stan: components whose scales are free."""

from typing import Any

import numpy as np

from zshrink.engine.loader import ensure_executable
from zshrink.engine.processes import map_in_threads
from zshrink.engine.programs import read_program
from zshrink.engine.run import run_optimizer
from zshrink.models.corpus.components import Components
from zshrink.models.corpus.compression import WeightedCorpus
from zshrink.models.corpus.options import CorpusOptions

_START_COUNT = 8
# The priors, as in stan/mixture.stan
_CONCENTRATION = 2.0
_LOG_SD_MEAN = 0.5
_LOG_SD_SD = 1.25
_MEAN_SD = 2.5


def build_free_data(corpus: WeightedCorpus, options: CorpusOptions) -> dict[str, Any]:
    below, above = corpus.split_intervals()
    return {
        "K": options.components,
        "J": corpus.nodes.size,
        "node": corpus.nodes,
        "node_count": corpus.node_counts,
        "B": corpus.interval_counts.size,
        "below_part": below,
        "above_part": above,
        "interval_count": corpus.interval_counts,
        "count_below": corpus.count_below,
        "cutoff": corpus.cutoff,
        "free_means": int(bool(options.signed)),
        "selection": options.term_count,
        "use_prior": int(options.method == "nuts"),
    }


def find_best_optimum(data: dict[str, Any], seed: int) -> dict[str, np.ndarray]:
    """The highest optimum from several starts, since a mixture's likelihood has several."""
    code = read_program("mixture")
    ensure_executable(code)  # before the threads, which would queue for it
    rng = np.random.default_rng(seed)

    def optimize_from(start: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        # With a prior, the Jacobian keeps the mode where the posterior's mass is.
        return run_optimizer(code, data, inits=start, jacobian=bool(data["use_prior"]))

    starts = [_draw_start(data, rng, attempt) for attempt in range(_START_COUNT)]
    return max(map_in_threads(optimize_from, starts, 2), key=lambda optimum: float(optimum["lp"]))


def _draw_start(
    data: dict[str, Any], rng: np.random.Generator, attempt: int
) -> dict[str, np.ndarray]:
    """Components of increasing SD. With free means, every other start also separates those."""
    size = data["K"]
    levels = (np.arange(size) + rng.uniform(0.1, 0.9, size)) / size
    tau = 0.4 * 20**levels
    means = np.zeros(size)
    if data["free_means"] and data["J"] and attempt % 2:
        means = np.quantile(data["node"], levels, weights=data["node_count"], method="inverted_cdf")
        tau = rng.permutation(tau) / 2
    return {
        "weights": rng.dirichlet(np.full(size, 5)),
        "tau": tau,
        "free_mu": means[: size * data["free_means"]],
        "log_ratio": np.zeros(data["selection"]),
    }


def build_free_tuning(data: dict[str, Any], seed: int) -> dict[str, Any]:
    """Chains start at the best mode, so that none stays in a far lower one."""
    mode = find_best_optimum(data, seed)
    names = ("weights", "tau", "free_mu", "log_ratio")
    inits = {name: mode[name] for name in names if name in mode}
    return {"metric": "dense_e", "adapt_delta": 0.97, "iter_warmup": 700, "inits": inits}


def compute_free_log_prior(weights: np.ndarray, components: Components) -> np.ndarray:
    """The log prior density, up to a constant."""
    log_sds = np.log(components.sds)
    terms = (_CONCENTRATION - 1) * np.log(weights) - 0.5 * (components.means / _MEAN_SD) ** 2
    terms -= log_sds + 0.5 * ((log_sds - _LOG_SD_MEAN) / _LOG_SD_SD) ** 2
    return terms.sum(axis=-1)


def draw_free_mixtures(
    count: int, size: int, signed: bool, rng: np.random.Generator
) -> tuple[np.ndarray, Components]:
    """`count` mixtures of `size` components, from the prior."""
    means = rng.normal(0, _MEAN_SD if signed else 0, (count, size))
    sds = rng.lognormal(_LOG_SD_MEAN, _LOG_SD_SD, (count, size))
    return rng.dirichlet(np.full(size, _CONCENTRATION), count), Components(means, sds)
