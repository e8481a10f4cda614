import inspect

import pytest

import mercer
from mercer.machines.docstrings import with_shared_text
from mercer.saved import declared

ESTIMATORS = [kind for name in mercer.__all__ if isinstance(kind := getattr(mercer, name), type)]


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_help_explains_every_parameter_and_saved_attribute(kind):
    parameters, _, attributes = inspect.getdoc(kind).partition("\nAttributes\n")
    public = {name for name in declared(kind) if name.endswith("_")}
    if "n_landmarks" not in inspect.signature(kind).parameters:
        public -= {"landmark_indices_", "landmark_coverage_"}
    assert [name for name in inspect.signature(kind).parameters if f"\n{name} : " not in parameters] == []
    assert [name for name in public if f"\n{name} : " not in attributes] == []


def test_a_class_with_no_docstring_as_under_optimisation_is_left_alone():
    assert with_shared_text(type("Bare", (), {})).__doc__ is None
