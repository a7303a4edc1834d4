"""The default corpus fit on real data: what it finds, and how well its prior predicts.

    python benchmarks/corpus_accuracy.py [corpora] [replications] [split_tests] [cross_validation]

It needs the real corpora, in ZSHRINK_DATA.
"""

import numpy as np
import pandas as pd
from timing import get_corpus_path, run_parts

import zshrink as zs

CORPORA = (
    "cochrane_first_outcome.csv",
    "cochrane_all_outcomes.csv.gz",
    "medical_abstracts_p.csv",
    "medline_ratios.csv",
    "economics.csv.gz",
    "ecology.csv.gz",
    "ab_tests.csv",
    "psychology_replications.csv",
    "replication_pairs.csv",
)
MODELS = {
    "default": {},
    "one step": {"shape": "unimodal", "selection": "step", "signed": False, "by_precision": False},
}
QUANTITIES = ["selection_ratio", "median_power", "mean_power", "shrinkage_at_2"]


def corpora() -> None:
    for name in CORPORA:
        fit = zs.fit_corpus(get_corpus_path(name), seed=1)
        rows = fit.summary().loc[QUANTITIES, ["mean", "lower", "upper"]].to_numpy()
        cells = " | ".join("{:.2f} ({:.2f} to {:.2f})".format(*row) for row in rows)
        details = fit.record.details
        print(f"{name} | {details.rows:,} | {cells} | by_precision={details.by_precision}")
        print(f"  {details.shapes}, thin={fit.record.sampler.get('thin', 1)}. {fit.verdict()}")


def score_forecasts(pairs: pd.DataFrame, fit: zs.CorpusFit) -> pd.Series:
    """Scores of the forecasts of each pair's second estimate, as an exact replication."""
    scores = zs.evaluate(pairs, {"fit": fit}, replication="exact")
    return scores.loc["fit", ["log_score", "squared_error", "coverage"]].astype(float)


def replications() -> None:
    """Fit the original studies, and forecast their replications."""
    pairs = pd.read_csv(get_corpus_path("replication_pairs.csv"))
    for name, model in MODELS.items():
        fits = (zs.fit_corpus(pairs[["estimate", "se"]], seed=seed, **model) for seed in (1, 2, 3))
        print(name, pd.DataFrame(score_forecasts(pairs, fit) for fit in fits).round(3), sep="\n")


def split_in_halves(tests: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each A/B test's log odds ratio and standard error, in two random halves of its visitors."""
    clicks = tests[["clicks_a", "clicks_b"]].to_numpy()
    sizes = tests[["impressions_a", "impressions_b"]].to_numpy()
    first = rng.hypergeometric(clicks, sizes - clicks, sizes // 2)
    columns = {}
    for prefix, events, size in (
        ("", first, sizes // 2),
        ("rep_", clicks - first, sizes - sizes // 2),
    ):
        cells = np.array([events, size - events]) + 0.5
        columns[f"{prefix}estimate"] = np.log(cells[0] / cells[1]) @ [1, -1]
        columns[f"{prefix}se"] = np.sqrt((1 / cells).sum(axis=(0, 2)))
    return pd.DataFrame(columns)


def split_tests(split_count: int = 6) -> None:
    """Fit all first halves, and forecast the second halves of the significant ones."""
    tests = pd.read_csv(get_corpus_path("ab_tests.csv"))
    scores = {}
    for seed in range(split_count):
        pairs = split_in_halves(tests, np.random.default_rng(seed))
        significant = pairs[abs(pairs["estimate"]) > 1.96 * pairs["se"]]
        for name, model in MODELS.items():
            fit = zs.fit_corpus(pairs[["estimate", "se"]], seed=seed, **model)
            scores[name, seed] = score_forecasts(significant, fit)
    print(pd.DataFrame(scores).T.groupby(level=0).mean().round(4).to_string())


def cross_validation() -> None:
    models = {"one prior": {"by_precision": False}, "default": {}, "by measure": {"by": "measure"}}
    path = get_corpus_path("cochrane_first_outcome.csv")
    print(zs.cross_validate(path, models, cluster="review", seed=1).round(4))


if __name__ == "__main__":
    run_parts(corpora, replications, split_tests, cross_validation)
