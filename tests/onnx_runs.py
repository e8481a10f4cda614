"""Running an exported graph, and comparing its answers with the model's."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import mercer
from mercer.io import to_onnx


def run(exported, rows):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    return session.run(None, {each.name: _fed(each, rows) for each in session.get_inputs()})


def _fed(given, rows):
    """The values for one input, in the form that the manual gives."""
    if given.name == "X":
        return np.asarray(rows, object if "string" in given.type else float).reshape(-1, given.shape[1])
    cells = rows[given.name]
    if "string" in given.type:
        return cells.astype(object).fillna("").to_numpy(object)[:, None]
    if cells.dtype.kind == "M":
        cells = (cells.dt.tz_localize(None) - pd.Timestamp(0)).dt.total_seconds()
    return cells.to_numpy(float)[:, None]


def assert_same(model, rows):
    first, *others = run(to_onnx(model), rows)
    expected = model.predict(rows) if hasattr(model, "predict") else model.transform(rows)
    assert first.shape == expected.shape
    if expected.dtype.kind == "f":
        assert_allclose(first, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    else:
        assert_array_equal(first, expected)
    if is_classifier(model) and hasattr(model, "predict_proba"):
        assert_allclose(others[0], model.predict_proba(rows), rtol=0, atol=1e-5)
    elif others and hasattr(model, "decision_function"):
        assert_allclose(others[0], model.decision_function(rows), rtol=0, atol=1e-5)


def assert_same_bounds(model, rows, level):
    graph, expected = to_onnx(model, level=level), mercer.predict(model, rows, proba=True, level=level)
    assert [each.name for each in graph.graph.output] == ["prediction", "lower", "upper"]
    for output, found in zip(graph.graph.output, run(graph, rows), strict=True):
        assert_allclose(found, expected[output.name], rtol=1e-6, atol=1e-7 * expected.prediction.abs().median())
