"""Adding to a user's program what ArviZ and `compare` need, without changing its posterior.

The model block is copied into `generated quantities`, with each term redirected: the priors' to
`lprior`, and the likelihood's to `log_lik` and to replicates. A data flag switches the likelihood
off, for sampling the prior. Nothing is added that the Stan compiler rejects.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from zshrink.engine.syntax import blank_comments, find_blocks, inspect_program
from zshrink.errors import InputError
from zshrink.models.custom.statements import Statement, format_density

PRIOR_FLAG = "zshrink_prior_only"
LOG_PRIOR = "lprior"
LOG_LIKELIHOOD = "log_lik"

_INDEX = "zshrink_index"
_BROADCAST = " ".join(
    f"vector zshrink_broadcast({kind} x, int n) {{ return {value}; }}"
    for kind, value in {
        "real": "rep_vector(x, n)",
        "vector": "x",
        "row_vector": "x'",
        "array[] real": "to_vector(x)",
    }.items()
)


def instrument_program(code: str, statements: list[Statement], outcome: str | None) -> str:
    """`code` with the additions. Those for each observation need an `outcome`."""
    switched = _rewrite_model(
        statements, lambda x: f"{{ if (!{PRIOR_FLAG}) {x.text}; }}" if x.outcome else f"{x.text};"
    )
    # No line is added before the generated quantities, so Stan's messages cite the user's lines.
    blocks = find_blocks(code)
    result = code[: blocks["model"].start] + switched + code[blocks["model"].stop :]
    result = _prepend_to_block(result, "data", f" int {PRIOR_FLAG};")
    result = _prepend_to_block(result, "functions", _BROADCAST)
    log_prior = _rewrite_model(
        statements, lambda x: "{}" if x.outcome else f"{LOG_PRIOR} += {x.term};"
    )
    additions = {LOG_PRIOR: f"real {LOG_PRIOR} = 0;\n{{{log_prior}}}"}
    if outcome:
        size = f"size({outcome})"
        log_likelihood = _rewrite_model(statements, lambda x: _write_log_likelihood(x, code))
        additions[LOG_LIKELIHOOD] = (
            f"vector[{size}] {LOG_LIKELIHOOD} = rep_vector(0, {size});\n{{{log_likelihood}}}"
        )
        replicates = _rewrite_model(statements, lambda x: _write_replicate(x, code))
        additions[f"{outcome}_rep"] = f"vector[{size}] {outcome}_rep;\n{{{replicates}}}"
    for name, addition in additions.items():
        if not re.search(rf"\b{name}\b", blank_comments(code)):
            with suppress(InputError):
                extended = _prepend_to_block(result, "generated quantities", f"\n{addition}\n")
                inspect_program(extended)
                result = extended
    return result


def _rewrite_model(statements: list[Statement], rewrite_term: Callable[[Statement], str]) -> str:
    """The model block, with each statement that changes the log density rewritten."""
    *complete, last = statements
    texts = [x.prefix + (rewrite_term(x) if x.term else f"{x.text};") for x in complete]
    return "".join(texts) + last.prefix


def _prepend_to_block(code: str, name: str, text: str) -> str:
    if body := find_blocks(code).get(name):
        return code[: body.start] + text + code[body.start :]
    block = f"{name} {{{text}}}"
    return f"{block} {code}" if name == "functions" else f"{code}\n{block}\n"


def _write_log_likelihood(statement: Statement, code: str) -> str:
    def write_assignment(element: Statement) -> str:
        return f"{LOG_LIKELIHOOD}[{_INDEX}] += {element.term};"

    return _write_for_each_observation(statement, write_assignment, code)


def _write_replicate(statement: Statement, code: str) -> str:
    def write_assignment(element: Statement) -> str:
        call = f"{element.distribution}_rng({', '.join(element.arguments)})"
        if element.distribution == "binomial_logit":  # which has no generator
            call = "binomial_rng({}, inv_logit({}))".format(*element.arguments)
        return f"{element.outcome}_rep[{_INDEX}] = {call};"

    return _write_for_each_observation(statement, write_assignment, code)


def _write_for_each_observation(
    statement: Statement, write_assignment: Callable[[Statement], str], code: str
) -> str:
    if not statement.outcome:
        return "{}"
    if statement.index:  # the declaration makes the compiler reject a range of indices
        return f"{{ int {_INDEX} = {statement.index}; {write_assignment(statement)} }}"
    if not inspect_program(code)["inputs"][statement.outcome]["dimensions"]:
        return f"{{ int {_INDEX} = 1; {write_assignment(statement)} }}"
    distribution, arguments = _expand_glm(statement.distribution, list(statement.arguments))
    size = f"size({statement.outcome})"
    declarations = [
        f"vector[{size}] zshrink_{i} = zshrink_broadcast({argument}, {size});"
        for i, argument in enumerate(arguments)
    ]
    elements = [f"zshrink_{i}[{_INDEX}]" for i in range(len(arguments))]
    if distribution in ("binomial", "binomial_logit", "beta_binomial"):
        elements[0] = f"to_int({elements[0]})"
    term = format_density(distribution, f"{statement.outcome}[{_INDEX}]", tuple(elements), code)
    element = replace(statement, term=term, distribution=distribution, arguments=tuple(elements))
    return f"{{ {' '.join(declarations)} for ({_INDEX} in 1:{size}) {write_assignment(element)} }}"


def _expand_glm(distribution: str, arguments: list[str]) -> tuple[str, list[str]]:
    """Replace a GLM's design matrix, intercept and coefficients with its linear predictor."""
    if not distribution.endswith("_glm"):
        return distribution, arguments
    start = int(distribution.startswith("binomial"))
    design, intercept, coefficients = arguments[start : start + 3]
    arguments[start : start + 3] = [f"({intercept}) + ({design}) * ({coefficients})"]
    return re.sub("(_id)?_glm$", "", distribution), arguments
