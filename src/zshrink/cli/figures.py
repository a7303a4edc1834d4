"""`--report` and `--plot`, for the commands whose result is not a fit."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from zshrink.errors import InputError
from zshrink.utils.atomic_write import atomic_write, resolve_output_path

if TYPE_CHECKING:
    from zshrink.fits.base import Report

_FIGURE_FORMATS = ("png", "pdf", "svg", "tif", "tiff", "jpg", "jpeg", "eps")


def add_figure_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="PAGE.html", help="write a one-page report")
    parser.add_argument("--plot", metavar="FIGURE", help="write the figure: .png, .pdf, .svg, ...")


def check_output_paths(args: argparse.Namespace, inputs: Iterable[str | None]) -> None:
    """Refuse a path that can't be written, or would overwrite another, before any slow work."""
    protected = list(inputs)
    for path in filter(None, [args.out, args.report, args.plot]):
        resolve_output_path(path, protected)
        protected.append(path)
    if args.plot and _get_figure_format(args.plot) not in _FIGURE_FORMATS:
        raise InputError(f"--plot must end in .{', .'.join(_FIGURE_FORMATS)}, not {args.plot!r}.")


def write_figure_outputs(report: Report, args: argparse.Namespace) -> list[str]:
    """Write `report` and its first figure, as requested, and return a remark for each file."""
    from zshrink.report import plot
    from zshrink.report.html.page import write_page

    if args.plot:
        spec = report.results.figures[0]
        figure = getattr(plot, spec.plot)(spec.source, **spec.options)
        with atomic_write(args.plot) as path:
            figure.savefig(path, format=_get_figure_format(args.plot), dpi=300)
    if args.report:
        write_page(report, args.report)
    return [f"Wrote {path}." for path in (args.plot, args.report) if path]


def _get_figure_format(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")
