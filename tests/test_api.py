"""Every public name is typed and documented."""

import inspect
import re

import pytest

import zshrink as zs

PUBLIC = {name: getattr(zs, name) for name in zs.__all__}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_name_has_a_docstring(name):
    assert PUBLIC[name].__doc__


@pytest.mark.parametrize("name", FUNCTIONS)
def test_public_function_documents_its_parameters_result_and_an_example(name):
    docstring = inspect.getdoc(FUNCTIONS[name])
    assert {"Returns", "Examples"} <= set(re.findall(r"^(\w+)\n-{3,}$", docstring, re.MULTILINE))
    entries = " ".join(re.findall(r"^([*\w, ]+?)(?: :.*)?$", docstring, re.MULTILINE))
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    assert set(parameters) - set(re.findall(r"\w+", entries)) == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_public_function_has_specific_types_and_returns_exported_classes(name):
    signature = inspect.signature(FUNCTIONS[name])
    named = [x for x in signature.parameters.values() if x.kind is not x.VAR_KEYWORD]
    assert [x.name for x in named if str(x.annotation) == "typing.Any"] == []
    assert signature.return_annotation is not signature.empty
    returned = re.findall(r"zshrink\.[\w.]*\.([A-Z]\w+)", str(signature).rpartition("->")[2])
    assert set(returned) - set(PUBLIC) == set()
