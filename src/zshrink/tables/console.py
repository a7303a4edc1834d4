"""Tables that were printed for a screen, with rules and aligned columns."""

import re

_RULE = re.compile(rb"(?m)^(?=.*(-{3}:? ?[+|]|[-=]{20}))[-=+|: ]+$")
# From the header of R's coefficients to the rule or blank line that ends them.
_R_TABLE = re.compile(rb"(?m)^( [^,;\t\n]* Pr\(>\|[tz]\|\).*)((?:\n(?!---)\S.*)+)")
_GAP = re.compile(rb"(?<=\S) {2,}(?=\S)")
_HEAD_BYTES = 20_000


def convert_console_table(data: bytes) -> bytes:
    """A Markdown, Stata, statsmodels, R or aligned table as delimited text; other text as it is."""
    head = data[:_HEAD_BYTES]
    if _R_TABLE.search(head):
        return b"".join(_convert_r_table(*table) for table in _R_TABLE.findall(data))
    if not any(map(_RULE.match, head.splitlines())):
        return _GAP.sub(b"\t", data) if _is_aligned(head) else data
    lines = [line for line in data.splitlines() if not _RULE.match(line)]
    if re.search(rb"  P>\|[tz]\|", head):
        lines = list(map(_insert_tabs, lines))
    return b"\n".join(lines)


def _is_aligned(head: bytes) -> bool:
    """Whether runs of spaces split every line alike, so that a lone space is within a cell."""
    counts = {len(_GAP.findall(line)) for line in head.splitlines()[:50] if line.strip()}
    has_other_separator = re.search(rb'[\t;|"]|\A.*,|\d [-.\d]', head)
    return len(counts) == 1 and counts != {0} and not has_other_separator


def _convert_r_table(header: bytes, body: bytes) -> bytes:
    names = re.findall(rb"Std\. Error|[tz] value|robust se|\S+", header)
    lines = re.sub(rb"(?m) +(\*+|\.) *\r?$|(?<=<) ", b"", body).strip().splitlines()
    rows = [[b"term", *names], *(line.rsplit(maxsplit=len(names)) for line in lines)]
    return b"".join(b"\t".join(row) + b"\n" for row in rows)


def _insert_tabs(line: bytes) -> bytes:
    # A bar between spaces ends the label; those of P>|z| don't.
    line = re.sub(rb"(?i)(^|\s+)\|(\s+|$)|(?<=conf\.) (?=int)| (?=std\.? err)", b"\t", line.strip())
    line = re.sub(rb"\s*\t\s*|\s{2,}|(?<=\d) (?=[-.\d])", b"\t", line)
    return b"\t" + line if line.startswith(b"coef\t") else line
