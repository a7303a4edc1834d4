"""The accuracy of `pool`: predictions on real reviews, and simulations.

Parts: prediction and sampler (both need ZSHRINK_DATA), coverage, rare_events, bias and calibration.
Except in sampler, quadrature stands in for Stan wherever it gives the same posterior.
"""

import numpy as np
import pandas as pd
from publication_bias import (
    simulate_outcome_switching,
    simulate_practices,
    simulate_small_study_effects,
)
from scipy import special, stats
from timing import get_corpus_path, run_parts

import zshrink as zs
from zshrink.models.meta_analysis.bias import SUBMODELS
from zshrink.models.meta_analysis.classical import run_egger_test
from zshrink.models.meta_analysis.exact import compute_exact_posterior
from zshrink.models.meta_analysis.influence import compute_left_out_density
from zshrink.models.meta_analysis.model import MetaModel
from zshrink.models.meta_analysis.priors import build_default_priors, compute_data_scale

MEASURES = {"logRR": "RR", "logOR": "OR", "SMD": "SMD", "MD": "MD"}
PROBABILITIES = np.array([0.025, 0.5, 0.975])


def score_prediction(estimate: np.ndarray, se: np.ndarray, mu, tau) -> tuple[float, bool]:
    """The log score of the third study given the first two, and whether 95% limits hold it."""
    model = MetaModel(estimate, se, mu, tau)
    points = compute_exact_posterior(model.select_rows(np.arange(2))).points
    tail = special.ndtr((estimate[2] - points["mu"]) / np.hypot(points["tau"], se[2])).mean()
    return compute_left_out_density(model, 2), 0.025 < tail < 0.975


def prediction() -> None:
    rng = np.random.default_rng(1)
    table = pd.read_csv(get_corpus_path("cochrane_all_outcomes.csv.gz"))
    table = table[table["measure"].isin(MEASURES)].drop_duplicates(["meta_id", "study"])
    reviews = table["review"].unique()
    is_training = table["review"].isin(rng.choice(reviews, reviews.size // 2, replace=False))
    learned = zs.fit_meta_prior(table[is_training & (table["measure"] != "MD")], seed=1)
    print(*learned.findings(), sep="\n")
    rows = []
    for label, part in table[~is_training].groupby("measure"):
        measure = MEASURES[label]
        sizes = part["meta_id"].value_counts(sort=False)
        chosen = rng.permutation(sizes.index[sizes >= 3].to_numpy())[:500]
        for _, studies in part[part["meta_id"].isin(chosen)].groupby("meta_id"):
            estimate, se = rng.permutation(studies[["estimate", "se"]].to_numpy())[:3].T
            scale = 2 * compute_data_scale(estimate[:2], se[:2])
            defaults = build_default_priors(measure, estimate[:2], se[:2], 2)
            unknown = build_default_priors(None, estimate[:2], se[:2], 2)
            priors = {
                "first release": [zs.Flat(), zs.HalfNormal(max(scale, 0.5 * ("log" in label)))],
                "measure unknown": [entry.prior for entry in unknown.values()],
            }
            if measure != "MD":
                priors["default"] = [entry.prior for entry in defaults.values()]
                priors["learned"] = learned.get_priors(measure).values()
            scores = {name: score_prediction(estimate, se, *x) for name, x in priors.items()}
            baseline = scores["first release"][0]
            rows += [(measure, name, x - baseline, covers) for name, (x, covers) in scores.items()]
    results = pd.DataFrame(rows, columns=["measure", "priors", "gain", "covers"])
    known = results[results["measure"] != "MD"].assign(measure="RR, OR and SMD")
    statistics = {"gain": ["size", "mean", "sem"], "covers": "mean"}
    print(pd.concat([results, known]).groupby(["measure", "priors"]).agg(statistics).round(3))


def sampler() -> None:
    """Stan at the defaults against quadrature, on Cochrane meta-analyses drawn at random."""
    table = pd.read_csv(get_corpus_path("cochrane_all_outcomes.csv.gz"))
    chosen = np.random.default_rng(2027).choice(table["meta_id"].unique(), 200, replace=False)
    rows = []
    for seed, (_, studies) in enumerate(table[table["meta_id"].isin(chosen)].groupby("meta_id")):
        fit = zs.pool(studies, seed=seed)
        check = fit.check()
        rows.append(
            {
                "studies": len(studies),
                "retried": "thin" in fit.record.sampler,
                "check failed": not check["ok"].all(),
                "maximum gap": check["gap"].abs().max(),
                "minimum bulk ESS": fit.diagnostics["ess_bulk"].min(),
            }
        )
    print(pd.DataFrame(rows).astype(float).agg(["min", "median", "max", "sum"]).T.round(3))


def coverage() -> None:
    """Of the interval for mu, where the measure is unknown."""
    rng = np.random.default_rng(1)

    def is_covered(size: int, tau: float) -> bool:
        se = rng.uniform(0.1, 0.5, size)
        estimate = rng.normal(0, np.hypot(se, tau))
        priors = [entry.prior for entry in build_default_priors(None, estimate, se, size).values()]
        posterior = compute_exact_posterior(MetaModel(estimate, se, *priors)).marginals["mu"]
        return np.prod(posterior.ppf(np.array([0.025, 0.975]))) < 0

    rates = {
        tau: {k: np.mean([is_covered(k, tau) for _ in range(1000)]) for k in (2, 3, 5, 20)}
        for tau in (0, 0.3, 1.5, 15)
    }
    print(pd.DataFrame(rates).rename_axis(index="studies", columns="true tau").round(3))


def rare_events() -> None:
    """20 studies of 100 against 1,000 patients, with an event rate of 0.2% and no effect."""
    rng = np.random.default_rng(1)
    rows = []
    for _ in range(200):
        table = pd.DataFrame({"treatment_total": [100] * 20, "control_total": 1000})
        for arm in ("treatment", "control"):
            table[f"{arm}_events"] = rng.binomial(table[f"{arm}_total"], 0.002)
        for measure, likelihood in (("OR", None), ("OR", "normal"), ("RD", None), ("RD", "normal")):
            studies = table.assign(measure=measure)
            fit = zs.pool(studies, likelihood=likelihood, method="exact", chains=1, draws=10)
            lower, median, upper = fit.review.compute_quantiles("mu", PROBABILITIES)
            rows.append((measure, likelihood or "default", median, lower < 0 < upper))
    results = pd.DataFrame(rows, columns=["measure", "likelihood", "mu", "covers"])
    print(results.groupby(["measure", "likelihood"]).agg({"mu": "median", "covers": "mean"}))


def bias() -> None:
    switching = [0, 0.2, 0.4], simulate_outcome_switching
    practices = [0, 0.2, 0.5], simulate_practices
    scenarios = {
        "no bias": (*switching, 1, 1),
        "selection": (*switching, 0.1, 1),
        "p-hacking": (*switching, 1, 5),
        "both": (*switching, 0.2, 5),
        "both, small studies": (*switching, 0.05, 3, (20, 200)),
        "Carter: no bias": (*practices, "none", "none"),
        "Carter: medium censoring": (*practices, "medium", "none"),
        "Carter: high p-hacking": (*practices, "none", "high"),
        "Carter: both medium": (*practices, "medium", "medium"),
        "Carter: both high": (*practices, "high", "high"),
        "small-study effects": ([0, 0.1, 0.3], simulate_small_study_effects),
    }
    rng = np.random.default_rng(2)
    rows = []
    for name, (means, simulate, *settings) in scenarios.items():
        for mu in np.repeat(means, 100):
            studies = zs.read_studies(simulate(rng, mu, *settings))
            plain = zs.pool(studies, method="exact", chains=1, draws=10)
            fits = {"plain": plain, "adjusted": zs.pool(studies, adjust_bias=True, chains=1)}
            is_flagged = run_egger_test(fits["adjusted"].model).p < 0.05
            for kind, fit in fits.items():
                lower, median, upper = fit.review.compute_quantiles("mu", PROBABILITIES)
                rows.append((name, kind, median - mu, lower < mu < upper, is_flagged))
    results = pd.DataFrame(rows, columns=["scenario", "fit", "bias", "covers", "flagged"])
    means = (
        results.assign(rmse=results["bias"] ** 2).groupby(["scenario", "fit"], sort=False).mean()
    )
    print(means.assign(rmse=np.sqrt(means["rmse"])).round(3).to_string())


def simulate_adjusted(rng: np.random.Generator) -> tuple[zs.Fit, dict[str, float]]:
    mu, tau = rng.normal(0, 0.3), abs(rng.normal(0, 0.2))
    free = rng.choice(list(SUBMODELS), p=list(SUBMODELS.values())).split()
    gamma = abs(rng.standard_cauchy()) if "gamma" in free else 0
    omega = rng.random() if "omega" in free else 1
    hacking = rng.uniform(0.5, 1) if "hacking" in free else 0
    se = rng.uniform(0.05, 0.4, 12)
    estimate = np.full(se.size, np.nan)
    while np.isnan(estimate).any():
        mean = mu / se + gamma
        z = rng.normal(mean, np.hypot(1, tau / se))
        is_hacked = (z < 1.96) & (rng.exponential(5, se.size) > 1.96 - z)
        is_hacked &= rng.random(se.size) < hacking
        z = np.where(is_hacked, stats.truncnorm.rvs(1.96 - mean, np.inf, mean, random_state=rng), z)
        is_published = (z > 1.96) | (rng.random(se.size) < omega)
        estimate = np.where(np.isnan(estimate) & is_published, z * se, estimate)
    options = {"mu": "normal(0, 0.3)", "tau": "half-normal(0.2)", "direction": "positive"}
    table = pd.DataFrame({"estimate": estimate, "se": se})
    return zs.pool(table, adjust_bias=True, chains=1, **options), {"mu": mu, "tau": tau}


def simulate_nested_counts(rng: np.random.Generator) -> tuple[zs.Fit, dict[str, float]]:
    truth = {"mu": rng.normal(0, 0.5), "tau": abs(rng.normal(0, 0.4))}
    truth["tau_within"] = abs(rng.normal(0, 0.4))
    study = np.arange(10) // 2
    theta = rng.normal(rng.normal(truth["mu"], truth["tau"], 5)[study], truth["tau_within"])
    total = rng.integers(1, 15, 10)
    events = stats.nchypergeom_fisher.rvs(200, 80, total, np.exp(theta), random_state=rng)
    table = pd.DataFrame({"study": study, "treatment_events": events, "treatment_total": 80})
    table = table.assign(control_events=total - events, control_total=120)
    options = {"mu": "normal(0, 0.5)", "tau": "half-normal(0.4)", "chains": 2, "draws": 500}
    return zs.pool(table, seed=int(rng.integers(10**6)), **options), truth


def simulate_reviews(rng: np.random.Generator) -> tuple[zs.Fit, dict[str, float]]:
    log_unit = np.log(0.2).round(2)
    truth = {
        "mu_df": rng.lognormal(1.61, 0.7),
        "mu_scale": rng.lognormal(log_unit, 2),
        "log_tau_mean": rng.normal(log_unit - 0.5, 2),
        "log_tau_sd": 0.25 + rng.lognormal(-0.51, 0.7),
    }
    df, scale, mean, sd = truth.values()
    review = np.arange(120) // 3
    se = np.tile([0.1, 0.2, 0.4], 40)
    mu, tau = scale * rng.standard_t(df, 40), rng.lognormal(mean, sd, 40)
    estimate = rng.normal(mu[review], np.hypot(se, tau[review]))
    table = pd.DataFrame({"review": review, "estimate": estimate, "se": se})
    seed = int(rng.integers(10**6))
    return zs.fit_meta_prior(table, by="review", chains=2, draws=500, seed=seed), truth


def calibration() -> None:
    """Simulation-based calibration of the models that have no exact check."""
    rng = np.random.default_rng(1)
    for simulate, runs in (
        (simulate_adjusted, 200),
        (simulate_nested_counts, 80),
        (simulate_reviews, 50),
    ):
        ranks = []
        for _ in range(runs):
            fit, truth = simulate(rng)
            ranks.append({name: np.mean(fit.get_draws(name) < x) for name, x in truth.items()})
        for name, values in pd.DataFrame(ranks).items():
            p_value = stats.kstest(values, "uniform").pvalue
            rate = values.between(0.025, 0.975).mean()
            print(f"{simulate.__name__}, {runs} runs, {name}: p = {p_value:.3f}, covers {rate:.3f}")


if __name__ == "__main__":
    run_parts(prediction, sampler, coverage, rare_events, bias, calibration)
