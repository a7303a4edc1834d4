"""Reading the structure of a Stan program."""

import json
import re
from functools import cache
from typing import Any

from zshrink.engine.install import ensure_toolchain
from zshrink.engine.loader import ensure_executable
from zshrink.engine.processes import create_work_directory, run_tool
from zshrink.engine.toolchain import get_executable_suffix
from zshrink.errors import InputError

_STRING_OR_COMMENT = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)


def blank_comments(code: str) -> str:
    """`code` with spaces in place of comments, and of punctuation in strings. Offsets are kept."""

    def blank_match(match: re.Match[str]) -> str:
        return re.sub(r"[{}();~]" if match[0].startswith('"') else r"[^\n]", " ", match[0])

    return _STRING_OR_COMMENT.sub(blank_match, code)


def find_blocks(code: str) -> dict[str, slice]:
    """Where the body of each block, such as "parameters", lies in `code`."""
    code = blank_comments(code)
    blocks = {}
    depth = start = end = 0
    for brace in re.finditer(r"[{}]", code):
        depth += 1 if brace[0] == "{" else -1
        if depth == 1 and brace[0] == "{":
            start = brace.start()
        elif depth == 0:
            blocks[" ".join(code[end:start].split())] = slice(start + 1, brace.start())
            end = brace.end()
    return blocks


def read_block(code: str, name: str) -> str:
    """The body of a block, without comments; empty if there is no such block."""
    return blank_comments(code)[find_blocks(code).get(name, slice(0))]


@cache
def inspect_program(code: str) -> dict[str, Any]:
    """The Stan compiler's list of a program's `inputs`, `parameters` and other variables."""
    toolchain = ensure_toolchain()
    stanc = toolchain.cmdstan / "bin" / f"stanc{get_executable_suffix(toolchain.system)}"
    if not stanc.exists():  # a CmdStan that has built nothing gets it with its first program
        ensure_executable(code)
    with create_work_directory() as directory:
        (directory / "program.stan").write_text(code, encoding="utf-8")
        succeeded, output = run_tool([stanc, "--info", "program.stan"], cwd=directory)
    if not succeeded:
        raise InputError(f"The Stan program has an error. {output}")
    start = re.search(r"^\{", output, re.MULTILINE)  # warnings may surround the JSON
    return json.JSONDecoder().raw_decode(output, start.start() if start else 0)[0]
