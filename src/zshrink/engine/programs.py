"""The text of the Stan programs that ship with the package."""

import re
from functools import cache
from pathlib import Path
from textwrap import indent

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the programs inside the package; a checkout keeps them at its root.
STAN_DIRECTORY = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parents[1] / "stan"


def list_programs() -> list[str]:
    return sorted(path.stem for path in STAN_DIRECTORY.glob("*.stan"))


@cache
def read_program(name: str) -> str:
    """A program with its includes written out, so that it compiles anywhere."""
    return _expand_includes(f"{name}.stan")


def get_program_name(code: str) -> str:
    """The name of the program that ships with this code, or else "model"."""
    return next((name for name in list_programs() if read_program(name) == code), "model")


def is_shipped(code: str) -> bool:
    return code in map(read_program, list_programs())


def _expand_includes(file: str) -> str:
    text = (STAN_DIRECTORY / file).read_text(encoding="utf-8")
    return re.sub(
        r"^( *)#include +(\S+)\n",
        lambda line: indent(_expand_includes(line[2]), line[1]),
        text,
        flags=re.MULTILINE,
    )
