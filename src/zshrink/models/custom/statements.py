"""The statements of a model block, each classified as prior or likelihood."""

import re
from dataclasses import dataclass

from zshrink.engine.syntax import blank_comments, inspect_program, read_block
from zshrink.errors import InputError
from zshrink.priors.base import Distribution
from zshrink.priors.parsing import parse_prior

_BALANCED = r"[^()]*"
for _ in range(6):
    _BALANCED = rf"(?:[^()]|\({_BALANCED}\))*+"
# The braces and control-flow headers that may precede a simple statement.
_PREFIX = re.compile(rf"(?:\s*(?:[{{}}]|else\b|(?:for|if|while)\s*\({_BALANCED}\)))*\s*")
_TILDE = re.compile(rf"(?P<left>[^~]+?)\s*~\s*(?P<name>\w+)\s*\((?P<arguments>{_BALANCED})\)")
_INCREMENT = re.compile(r"target\s*\+=\s*(?P<term>.+)", re.DOTALL)
_DENSITY_CALL = re.compile(rf"(?P<name>\w+)_lu?p[dm]f\s*\((?P<arguments>{_BALANCED})\)")
_VARIABLE = r"(?P<variable>\w+)\s*(?:\[(?P<index>[^\]]+)\])?"
_DISCRETE = re.compile(
    "bernoulli|(beta_)?(neg_)?binomial|poisson|categorical|ordered|hypergeom|discrete|multinomial"
)
_FAMILY_BY_STAN_NAME = {
    "student_t": "student-t",
    "lognormal": "log-normal",
    "inv_gamma": "inverse-gamma",
    "double_exponential": "laplace",
}


@dataclass(frozen=True)
class Statement:
    """A statement of the model block, after the braces and headers in `prefix`.

    `term` is what it adds to the log density, or "" if nothing. A likelihood has an `outcome`,
    which is a data variable, and the `index` of its element unless it is vectorized. `left`,
    `distribution` and `arguments` are set if it has the form `left ~ distribution(arguments)`.
    """

    prefix: str
    text: str
    term: str = ""
    outcome: str = ""
    index: str = ""
    left: str = ""
    distribution: str = ""
    arguments: tuple[str, ...] = ()


def parse_model(code: str) -> list[Statement] | None:
    """The model block's statements, or None if a term is neither clearly prior nor likelihood."""
    if re.search(r"_lp\s*\(", blank_comments(code)):  # such a function may add any term
        return None
    statements = []
    for chunk in read_block(code, "model").split(";"):
        prefix = _PREFIX.findall(chunk)[0]
        statement = _parse_statement(prefix, chunk[len(prefix) :], code)
        if statement is None:
            return None
        statements.append(statement)
    return statements if any(statement.outcome for statement in statements) else None


def format_density(distribution: str, left: str, arguments: tuple[str, ...], code: str) -> str:
    """The call of the normalized log density or log mass function."""
    is_discrete = _DISCRETE.match(distribution) or f"{distribution}_lpmf" in code
    return f"{distribution}_{'lpmf' if is_discrete else 'lpdf'}({left} | {', '.join(arguments)})"


def read_priors(statements: list[Statement], code: str) -> dict[str, Distribution]:
    """The priors of scalar parameters that have one unconditional statement, of a known family."""
    priors = {}
    declarations = re.findall(r"\breal\s*(<[^>]*>)?\s*(\w+)\s*;", read_block(code, "parameters"))
    for bounds, name in declarations:
        own = [statement for statement in statements if statement.left == name]
        if len(own) != 1 or own[0].prefix.strip():
            continue
        family = _FAMILY_BY_STAN_NAME.get(own[0].distribution, own[0].distribution)
        arguments = list(own[0].arguments)
        try:
            limits = {key: float(x) for key, x in re.findall(r"(lower|upper)\s*=([^,>]+)", bounds)}
            if limits == {"lower": 0} and family in ("normal", "cauchy", "student-t"):
                family = f"half-{family}" if float(arguments.pop(-2)) == 0 else "truncated"
            prior = parse_prior(f"{family}({', '.join(arguments)})")
        except InputError, ValueError:  # another family, or arguments that are not numbers
            continue
        if prior.support == (limits.get("lower", -float("inf")), limits.get("upper", float("inf"))):
            priors[name] = prior
    return priors


def _parse_statement(prefix: str, text: str, code: str) -> Statement | None:
    program = inspect_program(code)
    if tilde := _TILDE.fullmatch(text.strip()):
        left, distribution, listed = tilde.group("left", "name", "arguments")
    elif not (increment := _INCREMENT.fullmatch(text.strip())):
        changes_density = re.search(r"~|\btarget\b", text)
        return None if changes_density else Statement(prefix, text)
    elif call := _DENSITY_CALL.fullmatch(increment["term"]):
        distribution = call["name"]
        left, _, listed = call["arguments"].partition("|")
    else:
        # Any other term, such as a mixture, is one observation's if its densities are all of it.
        term = increment["term"]
        elements = set(re.findall(rf"_lp[dm]f\s*\(\s*{_VARIABLE}\s*\|", term))
        outcome, index = elements.pop() if len(elements) == 1 else ("", "")
        is_likelihood = index and outcome in program["inputs"]
        return Statement(prefix, text, term, outcome, index) if is_likelihood else None
    left = left.strip()
    arguments = _split_arguments(listed)
    term = format_density(distribution, left, arguments, code)
    if (element := re.fullmatch(_VARIABLE, left)) and element["variable"] in program["inputs"]:
        outcome, index = element["variable"], element["index"] or ""
        return Statement(prefix, text, term, outcome, index, left, distribution, arguments)
    names = set(re.findall(r"\w+", left))
    data_names = {*program["inputs"], *re.findall(r"\w+", read_block(code, "transformed data"))}
    if names & data_names and not names & {
        *program["parameters"],
        *program["transformed parameters"],
    }:
        return None  # the likelihood of transformed data
    return Statement(prefix, text, term, "", "", left, distribution, arguments)


def _split_arguments(text: str) -> tuple[str, ...]:
    arguments = [""]
    depth = 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += character
    return tuple(argument.strip() for argument in arguments if argument.strip())
