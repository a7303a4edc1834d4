"""Types of command-line values."""


def parse_proportion(text: str) -> float:
    """A number, or a percentage such as "5%"."""
    return float(text.removesuffix("%")) / 100 if text.endswith("%") else float(text)
