"""The README and the manual: the Python runs, the commands parse and the links resolve."""

import re
import shlex
from pathlib import Path

import pytest

import zshrink as zs
from zshrink.cli import build_parser, main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
OUTPUTS = [
    match
    for page in PAGES
    for match in re.findall(
        r"^```sh\nzshrink (shrink --[^\n]*)\n```\s+```text\n(.*?)^```",
        page.read_text(encoding="utf-8"),
        re.DOTALL | re.MULTILINE,
    )
]


def find_blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def for_each_page(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.stem)


@pytest.mark.stan
@pytest.mark.filterwarnings("ignore::zshrink.ZshrinkWarning")
@for_each_page(page for page in PAGES if find_blocks(page, "python"))
def test_python_examples_run_and_their_fits_converge(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "docs"}
    for number, block in enumerate(find_blocks(page, "python"), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), names)
    fits = {name: value for name, value in names.items() if isinstance(value, zs.Fit)}
    assert [name for name, fit in fits.items() if fit.convergence_errors] == []


@pytest.mark.parametrize(("command", "expected"), OUTPUTS, ids=[command for command, _ in OUTPUTS])
def test_a_command_prints_what_the_page_shows(command, expected, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(command)) == 0
    assert " ".join(capsys.readouterr().out.split()).startswith(" ".join(expected.split()))


@for_each_page(page for page in PAGES if "\nzshrink " in "\n" + "".join(find_blocks(page, "sh")))
def test_commands_parse(page):
    lines = "".join(find_blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for words in (shlex.split(line, comments=True) for line in lines):
        if words[:1] == ["zshrink"]:
            assert build_parser().parse_args(words[1:]).run


@for_each_page(PAGES)
def test_link_targets_exist(page):
    for file, anchor in re.findall(
        r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
