"""Accuracy of `estimate_total_effect` and `plan_experiment`.

python benchmarks/experiments.py [halves] [simulated] [coverage]

`halves` and `simulated` need the real corpora, in ZSHRINK_DATA. REPEATS sets the number of splits
(40), of simulated archives of each kind (6) or of simulated programs of each size (100).
"""

import os

import numpy as np
import pandas as pd
from scipy import special, stats
from timing import get_corpus_path, run_parts

import zshrink as zs
from zshrink.utils.progress import track_progress

CUTOFF = stats.norm.isf(0.025)
PLANNED_TESTS = 60  # at evenly spaced ranks of the click rate
COUNT_COLUMNS = ["control_events", "treatment_events", "control_size", "treatment_size"]


def list_seeds(default_count: int) -> range:
    return range(1, 1 + int(os.environ.get("REPEATS", default_count)))


def read_tests() -> np.ndarray:
    """Clicks and views, each with a row for arm b (control) and one for arm a."""
    tests = pd.read_csv(get_corpus_path("ab_tests.csv"))
    columns = ["clicks_b", "clicks_a", "impressions_b", "impressions_a"]
    return tests[columns].to_numpy().T.reshape(2, 2, -1)


def split_counts(counts: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Assign each arm's views to two random halves, so the second replicates the first exactly."""
    clicks, views = counts
    first_clicks = np.random.default_rng(seed).hypergeometric(clicks, views - clicks, views // 2)
    first = np.array([first_clicks, views // 2])
    return first, counts - first


def tabulate_counts(counts: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(counts.reshape(4, -1).T, columns=COUNT_COLUMNS)


def estimate_log_odds_ratios(counts: np.ndarray) -> pd.DataFrame:
    """With Woolf's standard error, and 0.5 added to a table that has an empty cell."""
    cells = np.array([counts[0], counts[1] - counts[0]], dtype=float)
    cells += 0.5 * (cells == 0).any(axis=(0, 1))
    control, treatment = np.log(cells[0] / cells[1])
    se = np.sqrt((1 / cells).sum(axis=(0, 1)))
    return pd.DataFrame({"estimate": treatment - control, "se": se})


def select_wins(tests: pd.DataFrame) -> np.ndarray:
    return (tests["estimate"] > CUTOFF * tests["se"]).to_numpy()


def compute_significant_rate(counts: np.ndarray) -> float:
    tests = estimate_log_odds_ratios(counts)
    return (tests["estimate"].abs() > CUTOFF * tests["se"]).mean()


def shrink_by_peers(tests: pd.DataFrame) -> dict[str, pd.Series]:
    """Posterior means under the best normal prior on the effect, and James-Stein's estimates."""
    estimate, se = tests["estimate"], tests["se"]
    variances = np.geomspace(1e-5, 10, 2000)
    log_likelihoods = stats.norm.logpdf(estimate, 0, np.sqrt(variances[:, None] + se.values**2))
    variance = variances[log_likelihoods.sum(axis=1).argmax()]
    james_stein = max(1 - (len(tests) - 2) / ((estimate / se) ** 2).sum(), 0)
    return {
        "normal prior": estimate * variance / (variance + se**2),
        "James-Stein": estimate * james_stein,
    }


def predict_significant_rates(
    fits: dict[str, zs.CorpusFit], counts: np.ndarray
) -> dict[str, float]:
    """The planned rate of significance for the tests of `counts`, with twice the views."""
    clicks, views = counts.sum(axis=1)  # both arms' views are one arm's at full traffic
    rates = np.maximum(clicks, 1) / views
    order = np.lexsort([views, rates])
    sample = order[np.linspace(0, order.size, 2 * PLANNED_TESTS + 1)[1::2].astype(int)]

    def plan_tests(prior: object, is_usual_known: bool = False) -> float:
        plans = [
            zs.plan_experiment(
                prior, baseline_rate=rate, n=n, usual_n=n / 2 if is_usual_known else None
            )
            for rate, n in zip(rates[sample], views[sample], strict=True)
        ]
        return pd.concat(plans)["prob_significant"].mean()

    typical = {"baseline_rate": np.median(rates), "n": np.median(views)}
    return {
        "counts, each test": plan_tests(fits["counts"]),
        "counts, the median test": zs.plan_experiment(fits["counts"], **typical).loc[
            0, "prob_significant"
        ],
        "estimates with usual_n, each test": plan_tests(fits["estimates"], is_usual_known=True),
        "estimates, each test": plan_tests(fits["estimates"].to_effect_prior()),
    }


def sum_wins(counts: np.ndarray, seed: int) -> tuple[dict[str, float], dict[str, zs.CorpusFit]]:
    """The default total of the significant wins, and the fit, from each form of the results."""
    tables = {"counts": tabulate_counts(counts), "estimates": estimate_log_odds_ratios(counts)}
    fits = {name: zs.fit_corpus(table, seed=seed) for name, table in tables.items()}
    wins = select_wins(tables["estimates"])
    totals = {
        f"zshrink, from {name}": zs.estimate_total_effect(table, snr_prior=fits[name], rows=wins)
        for name, table in tables.items()
    }
    return {name: total["mean"] for name, total in totals.items()}, fits


def halves() -> None:
    counts = read_tests()
    totals, rates = [], []
    for seed in track_progress(list_seeds(40), "Splits"):
        first, second = split_counts(counts, seed)
        estimates = estimate_log_odds_ratios(first)
        effects = {
            "second halves": estimate_log_odds_ratios(second)["estimate"],
            "raw": estimates["estimate"],
            **shrink_by_peers(estimates),
        }
        ours, fits = sum_wins(first, seed)
        totals.append(pd.DataFrame(effects)[select_wins(estimates)].sum().to_dict() | ours)
        rates.append(predict_significant_rates(fits, first))
    table = pd.DataFrame(totals)
    rmse = np.sqrt((table.sub(table["second halves"], axis=0) ** 2).mean())
    scores = pd.DataFrame({"mean": table.mean(), "rmse": rmse, "relative": rmse / rmse["raw"]})
    print(f"Sums over the first halves' significant wins, {len(table)} splits\n{scores.round(3)}")
    observed = compute_significant_rate(counts)
    print(f"\nSignificant at full traffic: {observed:.3f}. As planned at half traffic, for")
    print(pd.DataFrame(rates).agg(["mean", "min", "max"]).T.round(3))


def simulated() -> None:
    """The same comparisons where effects are known, at the archive's sizes and click rates."""
    clicks, views = read_tests()
    rate = clicks.sum(axis=0) / views.sum(axis=0)
    se = np.sqrt(8 / (views.sum(axis=0) * rate * (1 - rate)))  # at half traffic
    scales = {"independent of se": 0.24, "proportional to se": 0.75 * se}
    for kind, scale in scales.items():
        rows = []
        for seed in track_progress(list_seeds(6), f"Effects {kind}"):
            rng = np.random.default_rng(seed)
            effects = scale * rng.standard_t(5, rate.size)
            rates = special.expit(special.logit(rate) + np.outer([-0.5, 0.5], effects))
            counts = np.array([rng.binomial(views, rates), views])
            first, second = split_counts(counts, seed)
            wins = select_wins(estimate_log_odds_ratios(first))
            totals, fits = sum_wins(first, seed)
            totals["second halves"] = estimate_log_odds_ratios(second)["estimate"][wins].sum()
            row = {name: total / effects[wins].sum() for name, total in totals.items()}
            normal = pd.DataFrame({"estimate": rng.normal(effects, se), "se": se})
            wins = select_wins(normal)
            fit = zs.fit_corpus(normal, seed=seed)
            total = zs.estimate_total_effect(normal, snr_prior=fit, rows=wins)
            row["zshrink, from normal estimates"] = total["mean"] / effects[wins].sum()
            row["significant at full traffic"] = compute_significant_rate(counts)
            rows.append(row | predict_significant_rates(fits, first))
        print(f"Effects {kind}: totals over the true total, then rates of significance")
        print(pd.DataFrame(rows).agg(["mean", "sem"]).T.round(3), flush=True)


def simulate_program(size: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Tests of varied precision. The seed picks one of four distributions of the true effects."""
    rng = np.random.default_rng(seed)
    se = rng.lognormal(np.log(0.02), 0.5, size)
    effects = [
        0.015 * rng.standard_t(3, size),
        rng.normal(0, 0.05, size) * (rng.random(size) < 0.3),
        rng.normal(-0.005, 0.025, size),
        se * zs.as_prior("cochrane").rvs(size, rng),
    ][seed % 4]
    return pd.DataFrame({"estimate": rng.normal(effects, se), "se": se}), effects


def coverage() -> None:
    print("Coverage of the 95% interval of the significant wins' total")
    for size in (100, 2000):
        rows = []
        for seed in track_progress(list_seeds(100), f"Programs of {size}"):
            tests, effects = simulate_program(size, seed)
            wins = select_wins(tests)
            fit = zs.fit_corpus(tests, seed=seed)
            row = {"effects": ("t", "70% null", "shifted", "cochrane")[seed % 4]}
            for name, prior in {"fit": fit, "fit.prior": fit.prior}.items():
                total = zs.estimate_total_effect(tests, snr_prior=prior, rows=wins)
                row[name] = total["lower"] <= effects[wins].sum() <= total["upper"]
            rows.append(row)
        table = pd.DataFrame(rows).pivot_table(index="effects", margins=True)
        print(f"{size} tests\n{table.round(3)}", flush=True)


if __name__ == "__main__":
    run_parts(halves, simulated, coverage)
