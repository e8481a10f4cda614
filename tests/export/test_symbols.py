"""Symbols record what NumPy computes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from onnx_runs import run

from mercer.export import graph, symbols
from mercer.export.ramps import Hats
from mercer.kernels.table.ramped import Ramps


def recorded(function, values):
    built = graph.Graph()
    built.output("out", function(built.input("X", symbols.NUMBER, (1, values.shape[1]))))
    return run(built.model("0"), values)[0]


@pytest.mark.parametrize("ufunc", sorted(symbols.FUNCTIONS - {np.where}, key=str), ids=lambda f: f.__name__)
def test_ufuncs_are_numpys(ufunc):
    values, built = np.array([[0.1, 0.5, 0.9, 1e-8]]), graph.Graph()
    operands = [
        [each > 0.3, each > 0.6] if ufunc in symbols._LOGICAL else [each, 1 - each]
        for each in (built.input("X", symbols.NUMBER, (1, 4)), values)
    ]
    found, expected = (ufunc(*each[: ufunc.nin]) for each in operands)
    built.output("out", found.astype(symbols.NUMBER))
    assert_allclose(run(built.model("0"), values)[0], 1.0 * expected, rtol=1e-6, atol=1e-9)


@settings(max_examples=20)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=9), st.sampled_from([1, 300]))
def test_interpolation_among_few_and_many_knots_that_may_repeat(knots, copies):
    knots = np.sort(np.repeat(knots, copies))
    values, x = np.sin(np.arange(len(knots))), np.arange(-10, 10, 0.25)[:, None]
    assert_allclose(recorded(lambda x: np.interp(x, knots, values), x), np.interp(x, knots, values), atol=1e-12)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 1), st.sets(st.integers(-4, 4), max_size=4), st.integers(0, 1)), min_size=1))
def test_hats_add_up_to_the_ramps(features):
    columns, knots, fills = zip(*features, strict=True)
    ramps = Ramps.of(columns, list(map(sorted, knots)), fills)
    values = np.array([*np.arange(-5, 5, 0.5), np.nan, 1e200, -1e200])
    rows, hats = np.column_stack([values, values[::-1]]), Hats([ramps, Ramps.of([0, 1], [[-3, 0.5], [7]], [0, 0])])
    assert_allclose(recorded(lambda X: hats(X) @ hats.weights(ramps), rows), ramps(rows)[0], atol=1e-12)
