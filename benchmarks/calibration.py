"""Simulation-based calibration: `python benchmarks/calibration.py [--runs 500] [MODEL ...]`."""

import argparse
from concurrent.futures import ProcessPoolExecutor

import zshrink as zs

SAMPLE = {"mu": "normal(0, 1)", "sigma": "half-normal(2)"}
MODELS = {
    "corpus": ("corpus", {}),
    "groups": ("corpus", {"by": "group", "by_precision": True}),
    "free": ("corpus", {"components": 2}),
    "cochrane": ("study", {"snr_prior": "cochrane"}),
    "cauchy": ("study", {"effect_prior": "cauchy(0, 0.1)"}),
    "normal": ("sample", SAMPLE),
    "contaminated": ("sample", SAMPLE | {"likelihood": "contaminated"}),
    "student-t": ("sample", SAMPLE | {"likelihood": "student-t"}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", choices=MODELS)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.workers) as executor:
        for name in args.models or MODELS:
            model, options = MODELS[name]
            result = zs.calibrate(model, runs=args.runs, seed=1, executor=executor, **options)
            print(f"{name}\n{result}\n", flush=True)
