"""A sample's model as a short standalone Stan program."""

import numpy as np

from zshrink.models.sample.likelihood import SampleModel
from zshrink.priors.stan_export import format_stan_literal
from zshrink.priors.stan_program import StanPrior, build_stan_program


def build_sample_program(model: SampleModel, values: np.ndarray) -> tuple[str, dict[str, object]]:
    """The program, with the model's priors written out, and its data."""
    mu, scale, *shape = (coordinate.prior for coordinate in model.coordinates)
    scale_name = "precision" if model.on_precision else "sigma"
    priors = {"mu": StanPrior(mu, "mu"), scale_name: StanPrior(scale, scale_name, lower=0)}
    derived = ["real sigma = inv_sqrt(precision);"] if model.on_precision else []
    offset = format_stan_literal(model.shape_offset)
    if shape:
        name = list(model.priors)[-1]
        priors[f"{name}_excess"] = StanPrior(shape[-1], f"{name}_excess")
        derived.append(f"real {name} = {offset} + {name}_excess;")
    declarations = [f"real${name}_bounds {name};" for name in priors]
    statements = [f"${name}_prior" for name in priors]
    if model.likelihood == "contaminated":
        declarations.append("real<lower=0, upper=1> outlier_share;")
        statements.append(f"outlier_share ~ {model.priors['outlier_share']};")
    blocks = {
        "functions": [model.noise.stan_function],
        "data": ["int<lower=1> N;", "vector[N] value;"],
        "transformed data": [f"real df = {offset};"] if model.has_fixed_df else [],
        "parameters": declarations,
        "transformed parameters": derived,
        "model": [*statements, model.noise.stan_statement],
    }
    template = "".join(
        f"{block} {{\n  {'\n  '.join(lines)}\n}}\n" for block, lines in blocks.items() if any(lines)
    )
    return build_stan_program(template, {"N": values.size, "value": values.copy()}, **priors)
