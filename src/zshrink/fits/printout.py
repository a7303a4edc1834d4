"""How a result prints itself, as text and in a notebook."""

from abc import ABC, abstractmethod
from html import escape
from textwrap import fill
from typing import Any

from zshrink.fits.specs import TableSpec
from zshrink.utils.formatting import build_table_formatter

_MAX_ROWS = 60
_LINE_WIDTH = 96
_COLUMN_FORMATS = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}

type Block = list[str] | TableSpec


class Printout(ABC):
    """A result that prints as paragraphs and tables."""

    @abstractmethod
    def build_printout(self) -> list[Block]:
        """The tables and lists of paragraphs, in order."""

    def __repr__(self) -> str:
        parts = []
        for block in self.build_printout():
            lines = [fill(text, _LINE_WIDTH, subsequent_indent="  ") for text in _get_text(block)]
            if isinstance(block, TableSpec):
                lines.append(block.frame.to_string(**_get_table_options(block)))
            parts.append("\n".join(lines))
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        parts = []
        for block in self.build_printout():
            parts += [f"<p>{escape(text)}</p>" for text in _get_text(block)]
            if isinstance(block, TableSpec):
                parts.append(block.frame.to_html(**_get_table_options(block)))
        # The classes keep Jupyter from reading a label's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _get_text(block: Block) -> list[str]:
    if not isinstance(block, TableSpec):
        return block
    return [f"{block.title}. {block.note}"] if block.title else []


def _get_table_options(table: TableSpec) -> dict[str, Any]:
    return {
        "columns": table.frame.dropna(axis=1, how="all").columns,
        "formatters": _COLUMN_FORMATS,
        "float_format": build_table_formatter(table.frame, table.digits),
        "na_rep": "",
        "index_names": False,
        "max_rows": _MAX_ROWS,
    }
