"""The cost and accuracy of the exact likelihood for counts, and how `fit_study` scales."""

from functools import partial

import numpy as np
from timing import measure_seconds, run_parts, simulate_z

import zshrink as zs

SIZE = 1_000_000
PRIORS = ({}, {"snr_prior": "cochrane"}, {"effect_prior": "normal(0, 0.3)"})


def simulate_arms(size: int) -> dict[str, np.ndarray]:
    """Simulated A/B tests. A tenth expect 1 to 6 events in an arm; the rest have 2% to 50%."""
    rng = np.random.default_rng(1)
    control_size = np.exp(rng.uniform(np.log(500), np.log(100_000), size))
    sizes = np.array([control_size * rng.lognormal(0, 0.3, size), control_size]).astype(int)
    rate = np.exp(rng.uniform(np.log(0.02), np.log(0.5), size))
    rate = np.where(rng.random(size) < 0.1, rng.uniform(1, 6, size) / control_size, rate)
    events = rng.binomial(sizes, [rate * rng.lognormal(0, 0.1, size), rate])
    events[1] += events.sum(axis=0) == 0
    treatment, control = np.stack([events, sizes], axis=1)
    return {"treatment": treatment, "control": control}


def speed() -> None:
    arms = simulate_arms(SIZE)
    table = zs.shrink(**arms, effect_prior="normal(0, 1)")
    se = table["se"].to_numpy()
    estimate = se * table["z"].fillna(0).to_numpy()
    for prior in PRIORS:
        normal = measure_seconds(partial(zs.shrink, estimate, se, **prior))
        exact = measure_seconds(partial(zs.shrink, **arms, **prior))
        print(f"{prior}: counts {exact:.2f} s, estimates {normal:.2f} s, {exact / normal:.1f}x")


def accuracy() -> None:
    """The largest difference between a large table's rows and the same rows, 40 at a time."""
    arms = simulate_arms(SIZE)
    quantiles = ["post_median", "post_lower", "post_upper"]
    probabilities = ["prob_sign", "prob_replicate", "power"]
    for prior in PRIORS:
        table = zs.shrink(**arms, **prior)
        errors = []
        for rows in np.arange(4000).reshape(-1, 40):
            direct = zs.shrink(**{name: arm[:, rows] for name, arm in arms.items()}, **prior)
            error = table.iloc[rows][quantiles + probabilities].to_numpy()
            error = np.abs(error - direct[quantiles + probabilities].to_numpy())
            errors.append([(error[:, :3].T / direct["se"].to_numpy()).max(), error[:, 3:].max()])
        in_se, in_probability = np.max(errors, axis=0)
        print(f"{prior}: quantiles within {in_se:.1e} se, probabilities {in_probability:.1e}")


def sampling() -> None:
    zs.fit_study(z=2, seed=1)  # compiles the program, if need be
    for prior in ("cauchy", "cochrane"):
        small, large = (
            measure_seconds(partial(zs.fit_study, z=simulate_z(n), snr_prior=prior, seed=1), 1) / n
            for n in (20, 200)
        )
        print(f"{prior}: {small:.3f} s a study at 20, {large:.3f} s at 200, {large / small:.2f}x")


if __name__ == "__main__":
    run_parts(speed, accuracy, sampling)
