"""Run notebooks and store their outputs: python notebooks/store_outputs.py NOTEBOOK..."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient


def run_notebook(path: Path, directory: Path) -> nbformat.NotebookNode:
    """The notebook with new outputs, without those that depend on the machine."""
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": directory}}
    NotebookClient(
        notebook, timeout=900, resources=resources, record_timing=False, coalesce_streams=True
    ).execute()
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            # Standard error has progress bars and status lines. Only zshrink's warnings are kept.
            if output.get("name") == "stderr":
                output.text = "".join(re.findall(r"ZshrinkWarning: .*\n", output.text))
                if not output.text:
                    cell.outputs.remove(output)
    return notebook


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        with TemporaryDirectory() as directory:
            nbformat.write(run_notebook(path, Path(directory)), path)
