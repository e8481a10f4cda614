"""A kernel that brings its encoding along, and so takes raw tables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mercer.formula.expression import Node
from mercer.formula.leaves import through
from mercer.formula.views import Transform
from mercer.kernels.algebra.wrappers import Wrapper
from mercer.kernels.base import Kernel
from mercer.samples import Samples


@dataclass(frozen=True)
class _Encoding(Transform):
    encoder: Any
    named: bool

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, None]:
        return self.encoder._samples(X, self.named), None


class Encoded(Wrapper):
    """A kernel between the rows that a fitted encoder makes of x and z."""

    _numeric = False

    def __init__(self, kernel: Kernel, encoder: Any) -> None:
        super().__init__(kernel)
        self.encoder = encoder

    @property
    def _encoding(self) -> _Encoding:
        return _Encoding(self.encoder, named=self.kernel._selects_columns)

    def _each(self, X: Samples, change: Callable[[Kernel, Samples], Kernel]) -> Kernel:
        return super()._each(self._encoding(X)[0], change)

    def _formula(self) -> Node:
        return through(self.kernel._formula(), self._encoding)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoded):
            return False
        return self.kernel == other.kernel and self.encoder.columns_ == other.encoder.columns_

    def _written(self, python: bool) -> str:
        return self.kernel._written(python)

    def _operand(self, python: bool, binding: int) -> str:
        return self.kernel._operand(python, binding)
