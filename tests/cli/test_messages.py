import textwrap

import pytest

from zshrink.cli.messages import defer_warnings, print_result
from zshrink.errors import warn


@pytest.mark.filterwarnings("always")
def test_each_warning_is_printed_once(capsys):
    with defer_warnings():
        for message in ("in the printout too", "only raised", "only raised"):
            warn(message)
        print_result(textwrap.fill("Warning: in the printout too", 12))
    assert capsys.readouterr().err == "Warning: only raised\n"
