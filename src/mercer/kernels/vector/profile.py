"""From a kernel's `profile`, which is plain NumPy, to a formula."""

from __future__ import annotations

import copy
from contextlib import suppress
from typing import Any

import numpy as np

from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Apply, Function, Node
from mercer.formula.leaves import Leaf
from mercer.formula.tracing import trace

_PROBE = np.array([[0.0, 0.03, 0.4], [1.0, 2.7, 31.0]])


def profiled(kernel: Any, leaf: Leaf) -> Node:
    """kernel.profile(leaf), traced if that can be done. If not, it is one opaque node, which calls it on tiles."""
    if str(getattr(kernel.profile, "__module__", "")).startswith("mercer.kernels.vector."):
        return trace(kernel.profile, leaf)
    learned = {name: value for name, value in vars(kernel).items() if isinstance(value, Node)}

    def plain(argument: np.ndarray, *values: Any) -> np.ndarray:
        twin = copy.copy(kernel)
        vars(twin).update(zip(learned, values, strict=True))
        return elementwise(twin.profile, np.array(argument))  # a copy, which it may overwrite

    with suppress(Exception), np.errstate(all="ignore"):
        formula = trace(kernel.profile, leaf)
        # A function may treat a stand-in unlike an array, as by looking at its type.
        expected = plain(_PROBE, *(node.value for node in learned.values()))
        if np.allclose(evaluate(formula, lambda _: _PROBE), expected, rtol=1e-12, atol=0, equal_nan=True):
            return formula
    return Apply(Function(plain), (leaf, *learned.values()))


def elementwise(function: Any, values: np.ndarray) -> np.ndarray:
    """Call a user's function, and hold it to the shape and precision of its argument."""
    result = np.asarray(function(values), values.dtype)
    if result.shape != values.shape:
        raise ValueError(
            f"A kernel's function must work elementwise: given shape {values.shape}, it returned {result.shape}."
        )
    return result
