"""`help` is enough: all that is public explains its parameters and fitted attributes, and has an example that runs."""

import doctest
import inspect
import re
from importlib import import_module

import matplotlib.pyplot as plt
import pytest
from released import MODULES

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, MODULES)
    for name in module.__all__
}
every_name = pytest.mark.parametrize("value", PUBLIC.values(), ids=PUBLIC)


def entries(docstring, section):
    """The names that a numpydoc section lists."""
    body = re.search(rf"^{section}\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", docstring or "", re.MULTILINE | re.DOTALL)
    heads = re.findall(r"^([*\w, ]+?)(?: : .*)?\n +\S", body[1], re.MULTILINE) if body else []
    return {name.strip("* ") for head in heads for name in head.split(",")}


def unexplained(function):
    names = inspect.signature(function).parameters.keys() - {"self"}
    return names - entries(inspect.getdoc(function), "Parameters")


@every_name
def test_every_parameter_is_explained(value):
    if not (isinstance(value, type) and issubclass(value, Exception)):
        assert unexplained(value) == set()
    for name, method in inspect.getmembers(value, inspect.isfunction) if isinstance(value, type) else ():
        if method.__module__.startswith("mercer") and not name.startswith("_"):
            assert inspect.getdoc(method) and unexplained(method) == set(), name


@every_name
def test_every_saved_attribute_is_explained(value):
    declared = (name for kind in getattr(value, "__mro__", ()) for name in vars(kind).get("_saved", ()))
    has_landmarks = not isinstance(value, type) or "n_landmarks" in inspect.getdoc(value)
    fitted = {name for name in declared if name.endswith("_") and (has_landmarks or "landmark" not in name)}
    assert fitted - entries(inspect.getdoc(value), "Attributes") == set()


@every_name
def test_the_example_runs(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    example = doctest.DocTestParser().get_doctest(value.__doc__, {}, value.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    plt.close("all")
    assert attempted and not failed
