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

    def __call__(self, X: Samples, known: Any = None) -> tuple[Samples, None]:
        return self.encoder.transform(X), None


class Encoded(Wrapper):
    """k(encoder.transform(x), encoder.transform(z)), for a fitted encoder."""

    _numeric = False

    def __init__(self, kernel: Kernel, encoder: Any) -> None:
        super().__init__(kernel)
        self.encoder = encoder

    def _each(self, X: Samples, change: Callable[[Kernel, Samples], Kernel]) -> Kernel:
        return super()._each(self.encoder.transform(X), change)

    def _formula(self) -> Node:
        return through(self.kernel._formula(), _Encoding(self.encoder))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoded):
            return False
        return self.kernel == other.kernel and self.encoder.columns_ == other.encoder.columns_

    def _written(self, python: bool) -> str:
        return self.kernel._written(python)

    def _operand(self, python: bool, binding: int) -> str:
        return self.kernel._operand(python, binding)
