"""Sums and products of kernels."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from mercer.checks import refuse
from mercer.formula.expression import Node
from mercer.kernels.algebra.constant import Constant
from mercer.kernels.base import POWER, PRODUCT, SUM, Kernel, Learnable
from mercer.samples import Samples


class Composite(Kernel):
    """Parts joined by one operation. They are named as `make_pipeline` names its steps."""

    _operation: ClassVar[np.ufunc]

    def __init__(self, parts: Sequence[Kernel]) -> None:
        if not len(parts) or not all(isinstance(part, Kernel) for part in parts):
            raise refuse("parts", parts, "a list of kernels")
        flat: list[Kernel] = []
        for part in parts:
            flat += part.parts if isinstance(part, type(self)) else [part]
        # Copies, so that the two halves of `k + k` have parameters of their own.
        self.parts: list[Kernel] = [copy.deepcopy(part) for part in flat]

    @property
    def is_psd(self) -> bool:
        return all(part.is_psd for part in self.parts)

    @property
    def _numeric(self) -> bool:
        return all(part._numeric for part in self.parts)

    def _walk(self) -> Iterator[Kernel]:
        yield self
        for part in self.parts:
            yield from part._walk()

    def _named_parts(self) -> dict[str, Kernel]:
        totals = Counter(part._label for part in self.parts)
        seen: Counter[str] = Counter()
        named = {}
        for part in self.parts:
            label = part._label
            seen[label] += 1
            named[label if totals[label] == 1 else f"{label}-{seen[label]}"] = part
        return named

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = {}
        for label, part in self._named_parts().items():
            params[label] = part
            if deep:
                params |= {f"{label}__{name}": value for name, value in part.get_params().items()}
        return params

    def _set(self, name: str, value: Any) -> None:
        label, _, rest = name.partition("__")
        position = list(self._named_parts()).index(label)
        if rest:
            self.parts[position]._set(rest, value)
        elif isinstance(value, Kernel):
            self.parts[position] = value
        else:
            raise refuse(name, value, "a kernel")

    def _each(self, X: Samples, change: Callable[[Kernel, Samples], Kernel]) -> Kernel:
        changed = copy.copy(self)
        changed.parts = [part._each(X, change) for part in self.parts]
        return changed

    def _formula(self) -> Node:
        return reduce(self._operation, (part._formula() for part in self.parts))

    def _learnable(self) -> list[Learnable]:
        return [
            entry._replace(path=f"{label}__{entry.path}")
            for label, part in self._named_parts().items()
            for entry in part._learnable()
        ]


class Sum(Composite):
    """k₁(x, z) + k₂(x, z) + …"""

    _operation = np.add
    _binding = SUM

    @classmethod
    def of(cls, *terms: Any) -> Kernel:
        """A number stands for a constant kernel. Zero, with which Python's `sum` starts, adds nothing."""
        parts = [term if isinstance(term, Kernel) else Constant(term) for term in terms if term != 0]
        for part in parts:
            if isinstance(part, Constant):
                part._check()
        return cls(parts) if len(parts) > 1 else copy.deepcopy(parts[0])

    def _written(self, python: bool) -> str:
        return " + ".join(part._written(python) for part in self.parts)


class Product(Composite):
    """k₁(x, z) · k₂(x, z) · …"""

    _operation = np.multiply
    _binding = PRODUCT

    def _written(self, python: bool) -> str:
        first, *others = self.parts
        return " * ".join([first._operand(python, PRODUCT), *(part._operand(python, POWER) for part in others)])
