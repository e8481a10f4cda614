"""A user's profile as a list of steps, which a model file can hold without any code."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from mercer.formula.expression import Apply, Node, in_order
from mercer.formula.leaves import Dot, Leaf, SquaredDistance
from mercer.kernels.base import Kernel
from mercer.kernels.vector.distance import DistanceKernel, check_widths
from mercer.kernels.vector.dot import DotKernel

_MOST_STEPS = 10_000
_SPECIAL = ("erf", "erfc", "erfcx", "expit", "gammaln", "i0", "i0e", "i1", "i1e", "j0", "j1", "k0", "k1", "kv", "ndtr")
_UFUNCS = (each for each in vars(np).values() if isinstance(each, np.ufunc) and each.nout == 1 and not each.signature)
FUNCTIONS: dict[str, Any] = {each.__name__: each for each in _UFUNCS}
"""All that a file can name."""
FUNCTIONS |= {name: getattr(special, name) for name in _SPECIAL} | {"where": np.where}


class Traced(Kernel):
    """A function of the squared distance in widths `sigma`, or if that is None, of the dot product.

    That is value 0, and each step gives the next: a number, or a function's name followed by earlier values' places.
    """

    def __init__(self, name: str, steps: list[Any], sigma: Any = None, definite: bool = False) -> None:
        self.name, self.steps, self.sigma, self.definite = name, steps, sigma, definite
        self._continuous = () if sigma is None else ("sigma",)  # type: ignore[misc]

    @classmethod
    def of(cls, kernel: Kernel) -> Traced | None:
        """None unless the kernel is a profile that can be traced throughout."""
        if type(kernel)._formula not in (DistanceKernel._formula, DotKernel._formula):
            return None
        nodes = in_order(kernel._formula(), lambda node: isinstance(node, Leaf) or node.value is not None)
        places: dict[Node, int] = {node: 0 for node in nodes if isinstance(node, Leaf)}
        steps: list[Any] = []
        for node in (node for node in nodes if not isinstance(node, Leaf)):
            function = getattr(node, "function", None)
            name = getattr(function, "__name__", "")
            if node.value is not None and not np.ndim(node.value):
                steps.append(float(node.value))
            elif name in FUNCTIONS and FUNCTIONS[name] is function:
                steps.append([name, *(places[operand] for operand in node.operands)])
            else:
                return None
            places[node] = len(steps)
        sigma = kernel._width.value if isinstance(kernel, DistanceKernel) else None
        return cls(type(kernel).__name__, steps, sigma, bool(kernel.is_psd))

    @property
    def is_psd(self) -> bool:
        return bool(self.definite)

    def _check(self) -> None:
        if self.sigma is not None:
            check_widths("sigma", self.sigma)
        if not (
            isinstance(self.name, str)
            and len(self.steps) <= _MOST_STEPS
            and all(map(_is_step, self.steps, range(_MOST_STEPS)))
        ):
            raise ValueError("a traced kernel has a step that is no function of the steps before it")

    def _formula(self) -> Node:
        values: list[Any] = [Dot() if self.sigma is None else SquaredDistance(sigma=self.sigma)]
        for step in self.steps:
            values.append(step if isinstance(step, float) else Apply(FUNCTIONS[step[0]], [values[k] for k in step[1:]]))
        return values[-1] if isinstance(values[-1], Node) else 0 * values[0] + values[-1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Traced) and self.steps == other.steps and np.array_equal(self.sigma, other.sigma)

    @property
    def _label(self) -> str:
        return self.name.lower()

    def _written(self, python: bool) -> str:
        return f"traced({self.name})"


def _is_step(step: Any, last: int) -> bool:
    if isinstance(step, float):
        return True
    function = FUNCTIONS.get(step[0]) if isinstance(step, list) and step and isinstance(step[0], str) else None
    arity = function and getattr(function, "nin", 3)
    return arity is not None and len(step) == 1 + arity and all(type(k) is int and 0 <= k <= last for k in step[1:])
