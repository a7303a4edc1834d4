"""Priors as `~` statements, for the standalone programs that fits show to the user."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from string import Template
from textwrap import indent

from zshrink.priors.base import Distribution
from zshrink.priors.stan_export import (
    STAN_DISTRIBUTIONS,
    format_stan_arguments,
    format_stan_literal,
)

_MAX_INLINE_LENGTH = 80  # characters of a mixture's arguments; a longer one is passed as data


@dataclass(frozen=True)
class StanPrior:
    """The prior of a Stan `variable`, such as "mu", "beta[2]" or "beta / se".

    `vector` says that the variable is one. `lower` is a bound that it has under any prior.
    """

    prior: Distribution
    variable: str
    vector: bool = False
    lower: float = -math.inf

    @property
    def bounds(self) -> str:
        """The bounds for the variable's declaration, such as "<lower=0>", or "" if it has none."""
        limits = {"lower": max(self.lower, self.prior.support[0]), "upper": self.prior.support[1]}
        texts = [f"{key}={format_stan_literal(x)}" for key, x in limits.items() if math.isfinite(x)]
        return f"<{', '.join(texts)}>" if texts else ""

    @property
    def statement(self) -> str:
        """One line for the model block."""
        if not self.prior.proper:
            return f"// {self.variable} has a flat prior"
        family = self.prior.family
        name, body = STAN_DISTRIBUTIONS[family]
        call = f"{name}({', '.join(self.data) or self._arguments})"
        if self.vector and body:
            return f"for (element in {self.variable}) element ~ {call};"
        comment = f"  // {family}" if family.startswith("half-") or family == "laplace" else ""
        return f"{self.variable} ~ {call};{comment}"

    @property
    def function(self) -> str:
        """The definition of the distribution, or "" if Stan has it."""
        name, body = STAN_DISTRIBUTIONS[self.prior.family]
        if not body or not self.prior.proper:
            return ""
        arguments = ", ".join(
            f"{'row_vector' if isinstance(value, list) else 'real'} {key}"
            for key, value in self.prior.stan_parameters.items()
        )
        return f"real {name}_lpdf(real x, {arguments}) {{\n{indent(body, '  ')}\n}}\n"

    @property
    def data(self) -> dict[str, list[float]]:
        """The vectors of a mixture that is too long to write out, by their names in Stan."""
        if len(self._arguments) <= _MAX_INLINE_LENGTH:
            return {}
        prefix = re.sub(r"\W+", "_", self.variable).strip("_")
        parameters = self.prior.stan_parameters.items()
        return {f"{prefix}_{key}": value for key, value in parameters if isinstance(value, list)}

    @property
    def _arguments(self) -> str:
        return format_stan_arguments(self.prior.family, self.prior.stan_parameters)


def build_stan_program(
    template: str, data: Mapping[str, object], /, **priors: StanPrior
) -> tuple[str, dict[str, object]]:
    """A program and its data, with the functions and data that `priors` need.

    For each keyword NAME, `$NAME_prior` in `template` becomes the prior's statement, and
    `$NAME_bounds` its bounds. The line that opens a block must end with the brace.
    """
    substitutions = {f"{name}_prior": prior.statement for name, prior in priors.items()}
    substitutions |= {f"{name}_bounds": prior.bounds for name, prior in priors.items()}
    code = Template(template).safe_substitute(substitutions)
    data = dict(data)
    for prior in priors.values():
        if vectors := prior.data:
            size = len(next(iter(vectors.values())))
            code = _insert_in_block(code, "data", f"row_vector[{size}] {', '.join(vectors)};\n")
            data |= vectors
    if functions := "".join(dict.fromkeys(prior.function for prior in priors.values())):
        if not re.search("^functions {$", code, re.MULTILINE):
            code = re.sub("^(?=data {$)", "functions {\n}\n", code, count=1, flags=re.MULTILINE)
        code = _insert_in_block(code, "functions", functions)
    return code, data


def _insert_in_block(code: str, block: str, lines: str) -> str:
    before, opening, after = re.split(f"^({block} {{\n)", code, maxsplit=1, flags=re.MULTILINE)
    return before + opening + indent(lines, "  ") + after
