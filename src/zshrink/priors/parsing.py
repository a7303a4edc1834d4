"""Reading a prior from text such as "half-normal(2)" or "cochrane"."""

import ast
import difflib
import inspect
import re
import warnings
from collections.abc import Sequence

from zshrink.errors import InputError
from zshrink.priors.base import Distribution
from zshrink.priors.families import POSITIVE_FAMILIES, REAL_FAMILIES
from zshrink.priors.mixture import NormalMixture
from zshrink.priors.published import PUBLISHED

FAMILIES: dict[str, type[Distribution]] = {
    kind.family: kind for kind in (*REAL_FAMILIES, NormalMixture, *POSITIVE_FAMILIES)
}

_TEXT_FORM = re.compile(r"(?P<name>[A-Za-z][\w -]*)(?P<arguments>\(.*\))?", re.DOTALL)
_MINUS_SIGNS = str.maketrans("−–", "--")


def parse_prior(text: str) -> Distribution:
    """The prior that `text` names or spells out. Case, hyphens and underscores don't matter."""
    form = _TEXT_FORM.fullmatch(text.translate(_MINUS_SIGNS).strip())
    name = _normalize_name(form["name"]) if form else ""
    if form and not form["arguments"]:
        for published, entry in PUBLISHED.items():
            if name == _normalize_name(published):
                return entry.prior
    for family, kind in FAMILIES.items():
        if form and name == _normalize_name(family):
            return build_prior(kind, *_read_arguments(kind, form["arguments"] or "()"))
    raise InputError(_describe_unknown_prior(text))


def build_prior(
    kind: type[Distribution], values: Sequence[object], keywords: dict[str, object]
) -> Distribution:
    """A member of a family, with an InputError that shows its usage if the arguments don't fit."""
    try:
        inspect.signature(kind).bind(*values, **keywords)
    except TypeError as error:
        raise InputError(f"Write this prior as {format_usage(kind)}: {error}.") from None
    try:
        return kind(*values, **keywords)
    except InputError as error:
        raise InputError(f"In {format_usage(kind)}, {error}") from None


def format_usage(kind: type[Distribution]) -> str:
    """A family's text form with its parameters named, such as "normal(mean, sd)"."""
    names = [
        name if parameter.default is parameter.empty else f"{name}={parameter.default:g}"
        for name, parameter in inspect.signature(kind).parameters.items()
    ]
    return f"{kind.family}({', '.join(names)})" if names else kind.family


def _read_arguments(kind: type[Distribution], text: str) -> tuple[list[object], dict[str, object]]:
    """The literals in "(0, sd=1)". Nothing in the text is executed."""
    try:
        with warnings.catch_warnings(action="ignore"):  # SyntaxWarning on unusual literals
            call = ast.parse(f"_{text}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            keywords = {
                str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords
            }
            if len(keywords) == len(call.keywords):
                return [ast.literal_eval(value) for value in call.args], keywords
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        pass
    raise InputError(f"Can't read {text[:60]!r}. Write {format_usage(kind)} with plain numbers.")


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def _describe_unknown_prior(text: str) -> str:
    name = text.partition("(")[0].strip().lower()[:60]
    matches = difflib.get_close_matches(name, [*PUBLISHED, *FAMILIES], n=1, cutoff=0.75)
    if name in FAMILIES:
        hint = f" Write {format_usage(FAMILIES[name])}."
    else:
        hint = f" Did you mean {matches[0]}?" if matches else ""
    return (
        f"{text[:200]!r} is not a prior.{hint} The published priors are {', '.join(PUBLISHED)}. "
        f"The families are {', '.join(map(format_usage, FAMILIES.values()))}."
    )
