"""Derive `replication="independent"`, and test it on projects that it wasn't fitted to.

python benchmarks/independent_replication.py     (needs the real corpora, in ZSHRINK_DATA)
"""

import warnings

import numpy as np
import pandas as pd
from scipy import stats
from timing import get_corpus_path

import zshrink as zs

PRIOR = "cauchy"  # the default prior
COCHRANE = "Cochrane trials"
COLUMNS = ["estimate", "se", "rep_estimate", "rep_se"]
SCORES = ["pairs", "coverage", "log_score", "forecast_rate", "seen_rate"]


def pair_cochrane_trials(seed: int = 1) -> pd.DataFrame:
    """Pair each review's trials at random; either trial is an original if it is significant.

    Only ratio measures are used, since differences in means vary with each trial's instrument.
    """
    trials = pd.read_csv(get_corpus_path("cochrane_first_outcome.csv"))
    trials = trials[trials["measure"].str.startswith("log")].sample(frac=1, random_state=seed)
    pair, position = divmod(trials.groupby(["review", "measure"]).cumcount(), 2)
    trials = trials.assign(pair=pair, position=position)
    partners = trials.assign(position=1 - position).rename(
        columns={"estimate": "rep_estimate", "se": "rep_se"}
    )
    pairs = trials.merge(partners, on=["review", "measure", "pair", "position"])
    return pairs.loc[(pairs["estimate"] / pairs["se"]).abs() > stats.norm.isf(0.025), COLUMNS]


def combine_sources(fits: list[zs.FittedReplication]) -> zs.FittedReplication:
    """The distribution of a new source's factor, with t intervals over the sources.

    Sources differ by far more than their standard errors, so they get equal weights. The variance
    of the factor is the mean variance within a source plus the predictive variance of the slope.
    """
    slopes = np.array([fit.slope for fit in fits])
    within = np.array([fit.heterogeneity for fit in fits]) ** 2
    count = len(fits)
    variances = within + (slopes - slopes.mean()) ** 2 * (count + 1) / (count - 1)
    slope_interval, variance_interval = (
        stats.t.interval(0.95, count - 1, values.mean(), stats.sem(values))
        for values in (slopes, variances)
    )
    return zs.FittedReplication(
        slopes.mean(),
        np.sqrt(variances.mean()),
        slope_interval=slope_interval,
        heterogeneity_interval=tuple(np.sqrt(np.maximum(variance_interval, 0))),
        pairs=sum(fit.pairs for fit in fits),
    )


def main() -> None:
    pairs = pd.read_csv(get_corpus_path("replication_pairs.csv"))
    projects = {str(name): rows[COLUMNS] for name, rows in pairs.groupby("project")}
    sources = projects | {COCHRANE: pair_cochrane_trials()}
    fits = {name: zs.fit_replication(rows, PRIOR) for name, rows in sources.items()}
    for name, fit in fits.items():
        print(f"{name}: {fit!r}")
    print(f"The four projects together: {zs.fit_replication(pairs, PRIOR)!r}")
    print(f"independent: {combine_sources(list(fits.values()))!r}")

    scores = {}
    for name, rows in sources.items():
        held_out = combine_sources([fit for other, fit in fits.items() if other != name])
        for model, replication in {"exact": None, "independent": held_out}.items():
            table = zs.evaluate(rows, [PRIOR, "cochrane", "psychology"], replication=replication)
            scores[name, model] = table[SCORES]
    table = pd.concat(scores, names=["source", "model"])
    print("\nLeaving out one source at a time")
    print(table.xs(table.index[0][-1], level="prior").round(3).to_string())
    table = table.drop(COCHRANE, level="source")
    totals = table.mul(table.pop("pairs"), axis=0).groupby(["model", "prior"]).sum()
    print(f"\nOver the {len(pairs)} pairs of the four projects")
    print((totals / len(pairs)).round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore", zs.ZshrinkWarning)  # a few pairs conflict with each prior
    main()
