"""From a kernel's `profile`, which is plain NumPy, to a formula."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import numpy as np

from mercer.formula.evaluation import evaluate
from mercer.formula.expression import Apply, Function, Node, Parameter
from mercer.formula.leaves import Leaf
from mercer.formula.tracing import trace
from mercer.kernels.base import Kernel

_PROBE = np.array([[0.0, 0.03, 0.4], [1.0, 2.7, 31.0]])


class ProfileKernel(Kernel):
    """A kernel that is its `profile` of one leaf."""

    profile: Any
    _learned: Mapping[str, Node] = MappingProxyType({})

    def _stand_in(self, name: str, parameter: Parameter) -> None:
        """The attribute keeps its number, since a user's class may check or convert what it is given."""
        vars(self)["_learned"] = {**self._learned, name: parameter}

    def _with(self, values: Iterable[Any]) -> ProfileKernel:
        """A copy with these values for the parameters that are being learned."""
        if not self._learned:
            return self
        twin = copy.deepcopy(self, {id(self._learned): {}})
        for name, value in zip(self._learned, values, strict=True):
            setattr(twin, name, value)
        return twin

    def _profiled(self, leaf: Leaf) -> Node:
        """profile(leaf), traced if that can be done. If not, it is one opaque node, which calls it on tiles."""
        parameters = list(self._learned.values())
        if str(getattr(self.profile, "__module__", "")).startswith("mercer.kernels.vector."):
            return trace(self._with(parameters).profile, leaf)

        def plain(argument: np.ndarray, *values: Any) -> np.ndarray:
            return _elementwise(self._with(values).profile, np.array(argument))  # a copy, which it may overwrite

        with suppress(Exception), np.errstate(all="ignore"):
            formula = trace(self._with(parameters).profile, leaf)
            # A function may treat a stand-in unlike an array, as by looking at its type.
            expected = plain(_PROBE, *(parameter.value for parameter in parameters))
            if np.allclose(evaluate(formula, lambda _: _PROBE), expected, rtol=1e-12, atol=0, equal_nan=True):
                return formula
        return Apply(Function(plain), (leaf, *parameters))


def _elementwise(function: Any, values: np.ndarray) -> np.ndarray:
    """Call a user's function, and hold it to the shape and precision of its argument."""
    result = np.asarray(function(values), values.dtype)
    if result.shape != values.shape:
        raise ValueError(
            f"A kernel's function must work elementwise: given shape {values.shape}, it returned {result.shape}."
        )
    return result
