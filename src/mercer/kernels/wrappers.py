"""Kernels made from one other kernel. They add no level to a parameter's path."""

from __future__ import annotations

import copy
from numbers import Real
from typing import Any

import numpy as np

from mercer.checks import ParameterError, check_number
from mercer.kernels.base import Kernel, Learnable
from mercer.kernels.composites import Composite
from mercer.kernels.points import Points
from mercer.kernels.samples import Samples


class Wrapper(Kernel):
    """Passes everything on to the kernel inside; a subclass overrides what it changes."""

    _own: tuple[str, ...] = ()
    """The parameters that the wrapper adds to those of the kernel inside."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = copy.deepcopy(kernel)

    @property
    def is_psd(self) -> bool:
        return self.kernel.is_psd

    @property
    def _numeric(self) -> bool:
        return self.kernel._numeric

    @property
    def _label(self) -> str:
        return self.kernel._label

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.kernel.get_params(deep) | {name: getattr(self, name) for name in self._own}

    def _set(self, name: str, value: Any) -> None:
        if name in self._own:
            setattr(self, name, value)
        else:
            self.kernel._set(name, value)

    def _resolved(self, X: Samples) -> Kernel:
        self._check()
        resolved = copy.copy(self)
        resolved.kernel = self.kernel._resolved(X)
        return resolved

    def _prepare(self, X: Samples, like: Any = None) -> Points:
        return self.kernel._prepare(X, like)

    def _block(self, A: Any, B: Any) -> np.ndarray:
        return self.kernel._block(A, B)

    def _diag(self, A: Any) -> np.ndarray:
        return self.kernel._diag(A)

    def _learnable(self) -> list[Learnable]:
        return self.kernel._learnable()

    def _gradient(self, A: Any, B: Any, W: np.ndarray) -> list[np.ndarray]:
        return self.kernel._gradient(A, B, W)


class Scaled(Wrapper):
    """amplitude · k(x, z)"""

    _own = ("amplitude",)

    def __init__(self, kernel: Kernel, amplitude: float) -> None:
        self.amplitude = amplitude
        self._check()
        if isinstance(kernel, Scaled):
            kernel, self.amplitude = kernel.kernel, amplitude * kernel.amplitude
        super().__init__(kernel)

    def _check(self) -> None:
        if isinstance(self.amplitude, Real) and self.amplitude < 0:
            raise ParameterError(
                f"A kernel cannot be scaled by {self.amplitude}: a negative factor makes k(x, x) negative, "
                "so the result is not positive semi-definite."
            )
        check_number("amplitude", self.amplitude, least=0)

    def _block(self, A: Any, B: Any) -> np.ndarray:
        block = self.kernel._block(A, B)
        block *= float(self.amplitude)
        return block

    def _diag(self, A: Any) -> np.ndarray:
        return float(self.amplitude) * self.kernel._diag(A)

    def _learnable(self) -> list[Learnable]:
        return [Learnable("amplitude", self, "amplitude"), *self.kernel._learnable()] if self.amplitude else []

    def _gradient(self, A: Any, B: Any, W: np.ndarray) -> list[np.ndarray]:
        if not self.amplitude:
            return []
        unscaled = [np.vdot(W, self.kernel._block(A, B)), *self.kernel._gradient(A, B, W)]
        return [np.asarray(self.amplitude * entry) for entry in unscaled]

    def __repr__(self) -> str:
        inner = f"({self.kernel!r})" if isinstance(self.kernel, Composite) else repr(self.kernel)
        return f"{self.amplitude} * {inner}"
