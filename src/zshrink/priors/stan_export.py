"""A distribution as Stan functions, for use in another program."""

import re
import textwrap
from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize

from zshrink.errors import InputError

type StanParameters = Mapping[str, float | list[float]]


class StanDistribution(NamedTuple):
    """A family's name in Stan and, if Stan lacks it, the body of its log density at `x`."""

    name: str
    body: str = ""


# The order gives the codes in stan/functions/priors.stan.
STAN_DISTRIBUTIONS = {
    "flat": StanDistribution("flat", "return 0;"),
    "normal": StanDistribution("normal"),
    "cauchy": StanDistribution("cauchy"),
    "student-t": StanDistribution("student_t"),
    "log-f": StanDistribution(
        "log_f",
        "real t = (x - loc) / scale;  // the logit of a beta(m / 2, n / 2)\n"
        "return -(m * log1p_exp(-t) + n * log1p_exp(t)) / 2 - lbeta(m / 2, n / 2) - log(scale);",
    ),
    "normal-mixture": StanDistribution(
        "normal_mixture",
        "return log_sum_exp(log(weights ./ sds) - square((x - means) ./ sds) / 2)"
        " - log(2 * pi()) / 2;",
    ),
    "half-normal": StanDistribution("normal"),
    "half-cauchy": StanDistribution("cauchy"),
    "gamma": StanDistribution("gamma"),
    "exponential": StanDistribution("exponential"),
    "laplace": StanDistribution("double_exponential"),
    "uniform": StanDistribution("uniform"),
    "half-student-t": StanDistribution("student_t"),
    "inverse-gamma": StanDistribution("inv_gamma"),
    "log-normal": StanDistribution("lognormal"),
    "log-student-t": StanDistribution(
        "log_student_t", "return student_t_lpdf(log(x) | df, mu, sigma) - log(x);"
    ),
}

_FUNCTIONS = """\
// A prior from zshrink: {title}.
// Put these in the functions block. `x ~ {name}();` gives x the prior.
real {name}_lpdf(real x) {{
{body}
}}

// `beta ~ {name}(se);` gives it to the signal-to-noise ratio, beta / se.
real {name}_lpdf(real beta, real se) {{
  return {name}_lpdf(beta / se) - log(se);
}}

real {name}_lpdf(vector beta, vector se) {{
  real total = 0;
  for (i in 1:rows(beta)) total += {name}_lpdf(beta[i] | se[i]);
  return total;
}}

real {name}_lpdf(vector x) {{
  return {name}_lpdf(x | rep_vector(1, rows(x)));
}}
"""


def format_stan_functions(
    name: str,
    family: str,
    parameters: StanParameters,
    support: tuple[float, float],
    title: str,
) -> str:
    """Overloads of `<name>_lpdf`, the normalized log density of a member of `family`."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", name):
        raise InputError(
            f"A Stan name is a letter, then letters, digits or underscores, not {str(name)[:60]!r}."
        )
    stan_name, body = STAN_DISTRIBUTIONS[family]
    lines = []
    if support[0] == 0:
        lines.append("if (x < 0) return negative_infinity();  // declare x with <lower=0>")
    if body:
        for key, value in parameters.items():
            stan_type = f"row_vector[{len(value)}]" if isinstance(value, list) else "real"
            lines.append(f"{stan_type} {key} = {format_stan_literal(value)};")
        lines += body.splitlines()
    else:
        folding = " + log(2)" if family.startswith("half-") else ""
        arguments = format_stan_arguments(family, parameters)
        lines.append(f"return {stan_name}_lpdf(x | {arguments}){folding};")
    wrapper = textwrap.TextWrapper(100, initial_indent="  ", subsequent_indent="    ")
    code = _FUNCTIONS.format(title=title, name=name, body="\n".join(map(wrapper.fill, lines)))
    # Stan reads only ASCII, even in comments.
    return normalize("NFKD", code).encode("ascii", "ignore").decode()


def format_stan_arguments(family: str, parameters: StanParameters) -> str:
    """The arguments of the family's distribution in Stan."""
    values = list(parameters.values())
    if family.startswith("half-"):
        values.insert(-1, 0.0)  # the location, which precedes the scale
    return ", ".join(map(format_stan_literal, values))


def format_stan_literal(value: float | list[float]) -> str:
    """A real or a row vector, exactly."""
    if isinstance(value, list):
        return f"[{', '.join(map(format_stan_literal, value))}]"
    text = repr(float(value))
    return text.removesuffix(".0") if abs(value) < 1e9 else text  # Stan's integers have 32 bits
