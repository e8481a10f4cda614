"""The plain data that JSON lacks: how each kind is told, taken apart and put together again."""

from __future__ import annotations

import datetime
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from mercer.gram.expansion import Expansion
from mercer.gram.piecewise import Cells
from mercer.gram.summed import Summed
from mercer.graphs import is_networkx
from mercer.kernels import Kernel
from mercer.kernels.vector.traced import FUNCTIONS
from mercer.machines.process.kriging import Kriging
from mercer.persistence.graphs import build_graph, graph_fields


class Form(NamedTuple):
    accepts: Callable[[Any], bool]
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


def _exactly(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is kind


def _of_pandas(name: str) -> Callable[[Any], bool]:
    return lambda value: "pandas" in sys.modules and isinstance(value, getattr(sys.modules["pandas"], name))


def _bounds(value: range | slice) -> dict[str, Any]:
    return {"start": value.start, "stop": value.stop, "step": value.step}


def _scalar(dtype: str, value: Any) -> Any:
    if np.dtype(dtype).kind not in "biufU":
        raise ValueError(f"a scalar has the type {dtype!r}")
    return np.dtype(dtype).type(value)


def _objects(shape: list[int], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


_SPARSE = {kind.__name__: kind for kind in (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix)}


def _sparse_fields(X: Any) -> dict[str, Any]:
    X = X if type(X) in _SPARSE.values() else sparse.csr_array(X)
    return {
        "layout": type(X).__name__,
        "shape": list(X.shape),
        "data": X.data,
        "indices": X.indices,
        "indptr": X.indptr,
    }


def _sparse(layout: str, shape: list[int], data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> Any:
    X = _SPARSE[layout]((data, indices, indptr), tuple(shape))
    X.check_format(full_check=True)  # compiled loops trust the indices
    if (np.diff(X.indptr) < 0).any():
        raise ValueError("a sparse matrix has rows of negative length")
    return X


def _column_fields(column: Any) -> dict[str, Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        values = column.to_numpy()
        if dtype.kind == "O":  # pandas has marks of its own for what is missing
            values = values.copy()
            values[[type(value).__name__ in ("NAType", "NaTType") for value in values]] = None
        return {"dtype": None, "values": values}
    if dtype.name == "category":
        return {"dtype": "category", "values": [column.cat.codes.to_numpy(), dtype.categories, dtype.ordered]}
    if getattr(dtype, "tz", None):
        return {"dtype": "zoned", "values": [column.dt.tz_convert(None).to_numpy(), str(dtype.tz)]}
    return {"dtype": dtype.name, "values": column.to_numpy(object, na_value=None)}


def _column(dtype: str | None, values: Any) -> Any:
    import pandas as pd

    if dtype == "category":
        return pd.Series(pd.Categorical.from_codes(*values))
    if dtype == "zoned":
        return pd.Series(values[0]).dt.tz_localize("UTC").dt.tz_convert(values[1])
    return pd.Series(values, dtype=dtype or values.dtype)


def _index(values: Any, name: Any) -> Any:
    import pandas as pd

    return pd.Index(values, name=name)


def _frame_fields(frame: Any) -> dict[str, Any]:
    return {"names": frame.columns, "index": frame.index, "columns": [column for _, column in frame.items()]}


def _frame(names: Any, index: Any, columns: list[Any]) -> Any:
    import pandas as pd

    frame = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)))
    return frame.set_axis(index).set_axis(names, axis=1)


def _random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]):
        raise ValueError("a random state's position lies outside it")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _expansion(kernel: Kernel, basis: Any, coef: Any, offsets: np.ndarray, tol: float) -> Expansion:
    numbers = coef.dtype.kind == offsets.dtype.kind == "f" and offsets.ndim == 1
    if not (isinstance(kernel, Kernel) and numbers and coef.shape == (len(offsets), basis.shape[0])):
        raise ValueError("the coefficients do not match the basis")
    return Expansion(kernel, basis, coef, offsets, float(tol))


_TYPES = {
    **{kind.__name__: kind for kind in (bool, int, float, str, object)},
    **{f"numpy.{name}": getattr(np, name) for name in ("number", "integer", "floating", "bool_", "object_")},
    **{f"numpy.{name}{bits}": getattr(np, f"{name}{bits}") for name in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"numpy.float{bits}": getattr(np, f"float{bits}") for bits in (16, 32, 64)},
}


def _one_of(known: dict[str, Any]) -> Form:
    """A file gives a name, which is looked up here alone."""
    names = {id(value): name for name, value in known.items()}
    return Form(lambda value: id(value) in names, lambda value: {"name": names[id(value)]}, lambda name: known[name])


_SCORE_FUNCTIONS = (
    "chi2",
    "f_classif",
    "f_regression",
    "mutual_info_classif",
    "mutual_info_regression",
    "r_regression",
)


def _score_function(name: str) -> Any:
    """One by which scikit-learn selects features."""
    if name not in _SCORE_FUNCTIONS:
        raise ValueError(f"{name!r} is no function that scores features")
    return getattr(import_module("sklearn.feature_selection"), name)


def _is_score_function(value: Any) -> bool:
    return inspect.isfunction(value) and value.__name__ in _SCORE_FUNCTIONS and _score_function(value.__name__) is value


def _is_distribution(value: Any) -> bool:
    """Whether it is one of SciPy's, with its parameters, as a random search draws from."""
    stats = sys.modules.get("scipy.stats")
    if not (stats and isinstance(value, stats.distributions.rv_frozen)):
        return False
    return type(value.dist) is type(getattr(stats, value.dist.name, None))


def _distribution(name: str, args: list[Any], kwds: dict[str, Any]) -> Any:
    from scipy import stats

    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"{name!r} is no distribution")
    return family(*args, **kwds)


VALUES = {
    "score_function": Form(_is_score_function, lambda value: {"name": value.__name__}, _score_function),
    "distribution": Form(
        _is_distribution,
        lambda value: {"name": value.dist.name, "args": list(value.args), "kwds": value.kwds},
        _distribution,
    ),
    "bunch": Form(_exactly(Bunch), lambda value: {"items": dict(value)}, lambda items: Bunch(**items)),
    "type": _one_of(_TYPES),
    "ufunc": _one_of(FUNCTIONS),
    "float": Form(_exactly(float), lambda value: {"text": repr(value)}, lambda text: float(text)),
    "scalar": Form(
        lambda value: (
            isinstance(value, np.generic) and value.dtype.kind in "biufU" and type(value) is not np.longdouble
        ),
        lambda value: {"dtype": value.dtype.str, "value": value.item()},
        _scalar,
    ),
    "bytes": Form(_exactly(bytes), lambda value: {"hex": value.hex()}, lambda hex: bytes.fromhex(hex)),
    "tuple": Form(_exactly(tuple), lambda value: {"items": list(value)}, lambda items: tuple(items)),
    "set": Form(_exactly(set), lambda value: {"items": sorted(value, key=repr)}, lambda items: set(items)),
    "dict": Form(
        lambda value: isinstance(value, dict),
        lambda value: {"keys": list(value), "values": list(value.values())},
        lambda keys, values: dict(zip(keys, values, strict=True)),
    ),
    "range": Form(_exactly(range), _bounds, lambda start, stop, step: range(start, stop, step)),
    "slice": Form(_exactly(slice), _bounds, lambda start, stop, step: slice(start, stop, step)),
    "date": Form(
        _exactly(datetime.date), lambda value: {"iso": value.isoformat()}, lambda iso: datetime.date.fromisoformat(iso)
    ),
    "masked": Form(
        _exactly(np.ma.MaskedArray),
        lambda value: {"data": np.asarray(value.data), "mask": np.ma.getmaskarray(value)},
        lambda data, mask: np.ma.MaskedArray(data, mask),
    ),
    "objects": Form(
        lambda value: type(value) is np.ndarray and value.dtype.kind in "OT",
        lambda value: {"shape": list(value.shape), "items": value.ravel().tolist()},
        _objects,
    ),
    "sparse": Form(sparse.issparse, _sparse_fields, _sparse),
    "column": Form(_of_pandas("Series"), _column_fields, _column),
    "index": Form(
        _of_pandas("Index"), lambda value: {"values": value.to_flat_index().to_series(), "name": value.name}, _index
    ),
    "frame": Form(_of_pandas("DataFrame"), _frame_fields, _frame),
    "graph": Form(is_networkx, graph_fields, build_graph),
    "random_state": Form(_exactly(np.random.RandomState), lambda value: {"state": value.get_state()}, _random_state),
    "expansion": Form(
        _exactly(Expansion),
        lambda value: {name: getattr(value, name) for name in ("kernel", "basis", "coef", "offsets", "tol")},
        _expansion,
    ),
    "cells": Form(_exactly(Cells), lambda value: {name: getattr(value, name) for name in Cells.FIELDS}, Cells),
    "kriging": Form(_exactly(Kriging), Kriging.as_fields, Kriging),
    "summed": Form(_exactly(Summed), lambda value: {name: getattr(value, name) for name in Summed.FIELDS}, Summed),
}
