import re
import runpy
from pathlib import Path

import nbformat
import numpy as np
import pytest

DIRECTORY = Path(__file__).parents[1] / "notebooks"
NUMBER = re.compile(r"[-−]?\d[\d,]*\.?\d*(?:e[-+]?\d+)?")

run_notebook = runpy.run_path(str(DIRECTORY / "store_outputs.py"))["run_notebook"]
pytestmark = pytest.mark.parametrize(
    "path", sorted(DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem
)


def read_outputs(notebook):
    """The words of each code cell's outputs, with a marker for each figure, and all the numbers."""
    words = []
    numbers = []
    for cell in notebook.cells:
        text = " ".join(
            "<figure>"
            if "image/png" in output.get("data", {})
            else output.get("text") or output.data["text/plain"]
            for output in cell.get("outputs", [])
        )
        words.append(NUMBER.sub("#", text).split())
        numbers += [float(x.replace("−", "-").replace(",", "")) for x in NUMBER.findall(text)]
    return words, numbers


def test_a_notebook_has_exercises_and_stores_each_figure_once(path):
    notebook = nbformat.read(path, as_version=4)
    assert any(re.search("^#+ Exercises", cell.source, re.MULTILINE) for cell in notebook.cells)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    figure_counts = [sum("image/png" in x.get("data", {}) for x in cell.outputs) for cell in code]
    assert figure_counts == [len(re.findall(r"zs\.plot\.|az\.plot_", x.source)) for x in code]
    assert sum(figure_counts) > 0


@pytest.mark.stan
def test_running_a_notebook_gives_its_stored_outputs(path, tmp_path):
    expected_words, expected_numbers = read_outputs(nbformat.read(path, as_version=4))
    words, numbers = read_outputs(run_notebook(path, tmp_path))
    assert words == expected_words, f"run: python notebooks/store_outputs.py notebooks/{path.name}"
    # A seed gives other draws on another platform, which moves ESS and tail figures the most.
    assert np.isclose(numbers, expected_numbers, rtol=0.1, atol=0.05).mean() > 0.85
    assert not list(tmp_path.iterdir())
