"""Sums and products of kernels."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from mercer.backends.cpu.points import Bundle
from mercer.checks import refuse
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

    def _resolved(self, X: Samples) -> Kernel:
        resolved = copy.copy(self)
        resolved.parts = [part._resolved(X) for part in self.parts]
        return resolved

    def _prepare(self, X: Samples, like: Bundle | None = None) -> Bundle:
        likes = [None] * len(self.parts) if like is None else like.parts
        return Bundle([part._prepare(X, other) for part, other in zip(self.parts, likes, strict=True)])

    def _block(self, A: Bundle, B: Bundle) -> np.ndarray:
        total = self.parts[0]._block(A.parts[0], B.parts[0])
        for part, a, b in zip(self.parts[1:], A.parts[1:], B.parts[1:], strict=True):
            self._operation(total, part._block(a, b), out=total)
        return total

    def _diag(self, A: Bundle) -> np.ndarray:
        return self._operation.reduce([part._diag(a) for part, a in zip(self.parts, A.parts, strict=True)])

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

    def _gradient(self, A: Bundle, B: Bundle, W: np.ndarray) -> list[np.ndarray]:
        triples = zip(self.parts, A.parts, B.parts, strict=True)
        return [entry for part, a, b in triples for entry in part._gradient(a, b, W)]

    def _written(self, python: bool) -> str:
        return " + ".join(part._written(python) for part in self.parts)


class Product(Composite):
    """k₁(x, z) · k₂(x, z) · …"""

    _operation = np.multiply
    _binding = PRODUCT

    def _gradient(self, A: Bundle, B: Bundle, W: np.ndarray) -> list[np.ndarray]:
        triples = list(zip(self.parts, A.parts, B.parts, strict=True))
        blocks = [part._block(a, b) for part, a, b in triples]
        gradient: list[np.ndarray] = []
        for position, (part, a, b) in enumerate(triples):
            if part._learnable():
                gradient += part._gradient(a, b, math.prod(blocks[:position] + blocks[position + 1 :], start=W))
        return gradient

    def _written(self, python: bool) -> str:
        first, *others = self.parts
        return " * ".join([first._operand(python, PRODUCT), *(part._operand(python, POWER) for part in others)])
