import warnings

import pytest

from zshrink.errors import ZshrinkWarning


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ZshrinkWarning)
        yield
