"""The kernel that ignores its input."""

from typing import Any

import numpy as np

from mercer.backends.cpu.points import Bundle
from mercer.checks import check_number
from mercer.kernels.base import Kernel
from mercer.samples import Samples


class Constant(Kernel):
    """k(x, z) = value. Added to another kernel, it gives the model an offset."""

    is_psd = True
    _continuous = ("value",)

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def _check(self) -> None:
        check_number("value", self.value, least=0)

    def _prepare(self, X: Samples, like: Any = None) -> Bundle:
        return Bundle([np.ones(X.shape[0])], cost=0.2)  # the ones carry the precision

    def _block(self, A: Bundle, B: Bundle) -> np.ndarray:
        return np.full((len(A), len(B)), self.value, A.parts[0].dtype)

    def _diag(self, A: Bundle) -> np.ndarray:
        return float(self.value) * A.parts[0]

    def _derivative(self, name: str, A: Bundle, B: Bundle, W: np.ndarray) -> Any:
        return self.value * W.sum()
