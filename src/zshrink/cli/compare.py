"""`zshrink compare`: one sample under several priors, or saved fits of the same data."""

import argparse
import re
from typing import TYPE_CHECKING, Any

import zshrink as zs
from zshrink.cli.fitting import (
    add_output_options,
    add_sampler_options,
    check_outputs,
    get_sampler_options,
    write_outputs,
)
from zshrink.cli.messages import print_result
from zshrink.cli.output import print_json, print_text
from zshrink.errors import ConvergenceError, InputError

if TYPE_CHECKING:
    from zshrink.checks.compare import Comparison

HELP = "see what different priors do to the answer for one sample"
EXAMPLE = (
    'zshrink compare -2 -1 0 1 2 15 --mu "normal(0, 1)" --sigma "half-normal(2)" '
    '--mu "normal(0, 100)" --precision "gamma(0.0001, 0.0001)"'
)
_NUMBER = re.compile(r"[-+−]?(\d|\.\d)[-+−\d.,eE\s]*|[-+]?(inf|nan)", re.IGNORECASE)
_LIKELIHOOD_BY_OPTION = {
    "outlier_share": "contaminated",
    "outlier_scale": "contaminated",
    "outlier_scale_min": "contaminated",
    "df": "student-t",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Example: {EXAMPLE}"
    parser.add_argument(
        "values", nargs="+", metavar="VALUE", help="numbers; or a table's file; or saved fits (.nc)"
    )
    parser.add_argument("--column", metavar="NAME", help="the table's column, if it has several")
    parser.add_argument("--sheet", metavar="NAME", help="the sheet of a workbook")
    each = parser.add_argument_group(
        "the fits", "Repeat these in the order of the fits. One that is given once applies to all."
    )
    each.add_argument("--name", action="append", help="what to call the fit")
    each.add_argument("--mu", action="append", metavar="PRIOR", help="prior on the center")
    for name, what in (("sigma", "the scale"), ("precision", "1 / sigma^2, in place of --sigma")):
        each.add_argument(
            f"--{name}",
            action="append",
            dest="scale",
            type=lambda text, name=name: {name: text},  # type: ignore[misc]
            metavar="PRIOR",
            help=f"prior on {what}",
        )
    each.add_argument(
        "--likelihood",
        action="append",
        help="normal (the default), contaminated, student-t or laplace",
    )
    shapes = parser.add_argument_group("the contaminated and Student-t likelihoods")
    shapes.add_argument(
        "--outlier-share", nargs=2, type=float, metavar=("A", "B"), help="a beta prior (1 9)"
    )
    shapes.add_argument("--outlier-scale", metavar="PRIOR", help="in sigmas (exponential(0.1))")
    shapes.add_argument("--outlier-scale-min", type=float, metavar="X", help="added to it (0.01)")
    shapes.add_argument("--df", help="a number, or a prior on df - 1 (exponential(0.05))")
    parser.add_argument(
        "--method", default="nuts", help="nuts (the default), or exact, which needs no Stan"
    )
    parser.add_argument(
        "--limits",
        nargs=3,
        action="append",
        metavar=("QUANTITY", "LOW", "HIGH"),
        help="plausible values, as in: mu -20 20 (from the data)",
    )
    parser.add_argument("--level", type=float, default=0.95, help="of the intervals (0.95)")
    parser.add_argument("--interval", default="eti", help="eti (equal-tailed) or hdi")
    add_output_options(parser, can_save=False)
    add_sampler_options(parser)


def run_command(args: argparse.Namespace) -> None:
    check_outputs(args, *args.values)
    limits = {
        name: (_parse_number(low), _parse_number(high)) for name, low, high in args.limits or ()
    }
    saved = all(value.lower().endswith(".nc") for value in args.values)
    fits = _name_saved_fits(args) if saved else _fit_samples(args)
    comparison = zs.compare(fits, level=args.level, interval=args.interval, limits=limits)
    if args.json:
        print_json(comparison.to_dict())
    else:
        print_comparison(comparison)
    write_outputs(comparison, args)


def print_comparison(comparison: Comparison) -> None:
    """Print the data, each fit's model, the tables and the findings."""
    print_text(f"Data: {next(iter(comparison.fits.values())).record.data}")
    for name, fit in comparison.fits.items():
        print_text(f'"{name}": {fit.record.model}. {fit.verdict()}')
    print()
    print_result(comparison)


def _name_saved_fits(args: argparse.Namespace) -> dict[str, str]:
    if any(getattr(args, key) for key in ("mu", "scale", "likelihood", *_LIKELIHOOD_BY_OPTION)):
        raise InputError("Saved fits keep their own models. Leave out the priors and likelihoods.")
    return _assign_names(args.name or args.values, args.values)


def _fit_samples(args: argparse.Namespace) -> dict[str, Any]:
    from zshrink.models.sample.inputs import build_sample_model

    values = _read_values(args)
    models = _parse_models(args)
    fits = _assign_names(
        args.name or [f"fit {number + 1}" for number in range(len(models))], models
    )
    try:
        for name in fits:  # all are checked before any is sampled
            build_sample_model(**fits[name])
        for name in fits:
            fits[name] = zs.fit_sample(
                values, **fits[name], method=args.method, **get_sampler_options(args)
            )
    except (InputError, ConvergenceError) as error:
        error.args = (f'In "{name}": {error}',)
        raise
    return fits


def _read_values(args: argparse.Namespace) -> Any:
    from zshrink.tables.files import read_numbers

    words = args.values
    if len(words) == 1 and not _NUMBER.fullmatch(words[0]):
        return read_numbers(words[0], args.column, sheet=args.sheet)
    if args.column or args.sheet:
        raise InputError("--column and --sheet are for a file, given in place of the numbers.")
    if len(words) == 1:  # a whole list in one word: "1, 2, 3" or 1,2,3
        words = words[0].split() if " " in words[0].strip() else words[0].split(",")
    return [_parse_number(word.removesuffix(",")) for word in words if word]


def _parse_models(args: argparse.Namespace) -> list[dict[str, Any]]:
    """`fit_sample`'s keywords for each fit."""
    if not (args.mu and args.scale):
        raise InputError(
            f"Give priors with --mu, and --sigma or --precision. For example: {EXAMPLE}"
        )
    given = {
        "--mu": [{"mu": text} for text in args.mu],
        "--sigma or --precision": args.scale,
        "--likelihood": [{"likelihood": text} for text in args.likelihood or ["normal"]],
    }
    count = max(map(len, given.values()))
    models: list[dict[str, Any]] = [{} for _ in range(count)]
    for option, parts in given.items():
        if len(parts) not in (1, count):
            raise InputError(f"Give {option} once, or once for each of the {count} fits.")
        for number, model in enumerate(models):
            model |= parts[number % len(parts)]
    for key, likelihood in _LIKELIHOOD_BY_OPTION.items():
        if (value := getattr(args, key)) is None:
            continue
        applicable = [model for model in models if model["likelihood"] == likelihood]
        if not applicable:
            raise InputError(f"--{key.replace('_', '-')} needs --likelihood {likelihood}.")
        for model in applicable:
            model[key] = _parse_number(value) if key == "df" and _NUMBER.fullmatch(value) else value
    return models


def _assign_names(names: list[str], items: list[Any]) -> dict[str, Any]:
    if not len(set(names)) == len(names) == len(items):
        raise InputError(f"Each of the {len(items)} fits needs a --name of its own.")
    return dict(zip(names, items, strict=True))


def _parse_number(word: str) -> float:
    try:
        return float(word.replace("−", "-"))
    except ValueError:
        raise InputError(
            f"{word[:60]!r} is not a number. Write numbers with a decimal point, and with spaces "
            "between them; or give one file, or several saved fits."
        ) from None
