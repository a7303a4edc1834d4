"""Fixtures for both the tests and the docstrings' examples."""

import os

import numpy as np
import pandas as pd
import pytest

import zshrink as zs


@pytest.fixture(autouse=True, scope="session")
def define_doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, pd=pd, zs=zs)


@pytest.fixture(autouse=True)
def restore_cmdstan_variable(monkeypatch):
    """`compile_stan` sets CMDSTAN for cmdstanpy, which later tests would read as the user's."""
    monkeypatch.setenv("CMDSTAN", os.environ.get("CMDSTAN", ""))
