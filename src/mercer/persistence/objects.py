"""Between a kernel or an estimator and its fields."""

from __future__ import annotations

import inspect
from itertools import pairwise
from typing import Any

from sklearn.pipeline import Pipeline

from mercer.kernels import Kernel
from mercer.kernels.vector.traced import Traced
from mercer.persistence import composed
from mercer.persistence.archive import Refusal
from mercer.persistence.classes import BORROWED, find_class, name_of, parameters, why_not
from mercer.saved import declared

_NOTES = ("_sklearn", "_metadata_request")  # scikit-learn's own, on our estimators


def describe(value: Any, where: str) -> tuple[str, dict[str, Any]]:
    """An object's name in the file, and its fields. `where` is its place in the model."""
    kind, name = type(value), name_of(type(value))
    if find_class(name) is not kind and isinstance(value, Kernel) and (traced := Traced.of(value)):
        return describe(traced, where)
    if find_class(name) is not kind:
        raise TypeError(f"Cannot save {where}: {why_not(value)}")
    if isinstance(value, Kernel):
        return name, value._arguments()
    if kind is Pipeline:
        return name, {"steps": list(value.steps), "verbose": value.verbose}
    if name in BORROWED:
        public, wanted = getattr(value, "cvargs", {}) | vars(value), parameters(kind)  # n_splits may be in the former
        fields = {key: item for key, item in public.items() if key in wanted or _is_fitted_attribute(key)}
        return name, composed.extras(name, value, fields)
    # What is neither a parameter nor declared was set by the user, and goes by its own name.
    names, left_out = {held: field for field, held in declared(kind).items()}, getattr(kind, "_not_saved", ())
    left_out = (*left_out, "device")  # the file may be opened where there is none
    return name, {
        names.get(key, key): item
        for key, item in (value.__getstate__() or {}).items()
        if not (key in left_out or key.startswith(_NOTES) or _is_behaviour(kind, key))
    }


def build(name: str, fields: dict[str, Any]) -> Any:
    """A parameter that the fields lack takes its default."""
    kind = find_class(name)
    if kind is None:
        raise Refusal(f"the model holds a {name[:40]!r}, which this release of Mercer does not know")
    if issubclass(kind, Kernel):
        kernel = kind(**fields)
        kernel._check()
        return kernel
    if kind is Pipeline:
        return _pipeline(**fields)
    arguments, attributes = {key: fields[key] for key in parameters(kind) if key in fields}, declared(kind)
    made = kind(**arguments)
    composed.refit(name, made, fields)
    for key, item in fields.items():
        if key in arguments or (name in BORROWED and not _is_fitted_attribute(key)):
            continue
        if _is_behaviour(kind, key):
            raise ValueError(f"{name} cannot have a field {key!r}")
        vars(made)[attributes.get(key, key)] = item
    if hasattr(kind, "_after_loading"):
        made._after_loading()
    return made


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _is_behaviour(kind: type, name: str) -> bool:
    """Whether the name is that of a method or a property, cached ones included."""
    return name.startswith("__") or hasattr(inspect.getattr_static(kind, name, None), "__get__")


def _pipeline(steps: list[Any], verbose: bool = False) -> Pipeline:
    for (_, step), (_, following) in pairwise(step for step in steps if step[1] not in ("passthrough", None)):
        if hasattr(following, "feature_names_in_") and hasattr(step, "set_output"):  # it was fitted on a data frame
            step.set_output(transform="pandas")
    return Pipeline(steps, verbose=verbose)
