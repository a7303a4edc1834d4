"""`zshrink setup`, which `make demo` runs before most libraries are installed."""

import re
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

from zshrink.cli import main

LIST_IMPORTS = """
import sys
before = set(sys.modules)
import zshrink.cli, zshrink.engine.fetch, zshrink.engine.loader
zshrink.cli.build_parser()
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def test_setup_imports_only_the_libraries_that_the_makefile_installs_first():
    modules = subprocess.check_output([sys.executable, "-c", LIST_IMPORTS], text=True).split()
    distributions = packages_distributions()
    imported = {name.replace("_", "-") for x in modules for name in distributions.get(x, [])}
    makefile = (Path(__file__).parents[2] / "Makefile").read_text()
    assert imported - {"zshrink"} == set(re.search("ENGINE_LIBRARIES := (.*)", makefile)[1].split())


def test_unknown_program_is_refused(capsys):
    assert main(["setup", "korpus"]) == 2
    assert "There is no program 'korpus'. They are corpus, " in capsys.readouterr().err
