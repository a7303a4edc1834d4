"""The report: one HTML file that needs no network."""

import base64
import io
import warnings
from collections import defaultdict
from pathlib import Path

import jinja2
from matplotlib import style

from zshrink.fits.base import Report, Reportable
from zshrink.fits.sentences import join_names
from zshrink.fits.specs import FigureSpec
from zshrink.report import plot
from zshrink.report.html.contents import build_diagnostics, describe_run, format_table
from zshrink.report.plots.canvas import STYLE_LOCK
from zshrink.utils.atomic_write import PathLike, atomic_write, resolve_output_path

# The browser sets the text, and so can show any script. The salt makes a page repeatable.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "zshrink"}


def write_report(subject: Reportable, path: PathLike) -> Path:
    """Write the report of a fit or a comparison. A failure leaves any earlier file as it was."""
    resolve_output_path(path)  # fail before the report is built
    return write_page(subject.build_report(), path)


def write_page(page: Report, path: PathLike) -> Path:
    """Render the contents of a report, and write them to `path`."""
    loader = jinja2.PackageLoader("zshrink.report.html", "template")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        function.__name__: function
        for function in (render_figure, format_table, describe_run, join_names)
    }
    programs = defaultdict(list)  # the names of the fits that have each program
    for name, fit in page.fits.items():
        if code := fit.stan_code:
            programs[code].append(name)
    html = environment.get_template("page.html").render(
        page=page, programs=programs, diagnostics=build_diagnostics(page.fits)
    )
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(html.lstrip(), encoding="utf-8", errors="replace")
    return Path(path)


def render_figure(spec: FigureSpec) -> str:
    """The figure as a data URL, drawn the same whatever the user's Matplotlib settings are."""
    svg = io.BytesIO()
    with STYLE_LOCK, style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = getattr(plot, spec.plot)(spec.source, **spec.options)
        figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
