"""Kernels made from one other kernel. They add no level to a parameter's path."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

from mercer.checks import ParameterError, check_number, refuse
from mercer.formula.expression import Node
from mercer.kernels.base import ATOM, POWER, PRODUCT, Kernel, Learnable, literal
from mercer.samples import Samples

_INNER = "inner_"


class Wrapper(Kernel):
    """Passes everything on to the kernel inside; a subclass overrides what it changes."""

    _own: tuple[str, ...] = ()
    """The parameters that the wrapper adds to those of the kernel inside."""

    def __init__(self, kernel: Kernel) -> None:
        if not isinstance(kernel, Kernel):
            raise refuse("kernel", kernel, "a kernel")
        self.kernel: Kernel = copy.deepcopy(kernel)

    @property
    def is_psd(self) -> bool:
        return self.kernel.is_psd

    @property
    def _numeric(self) -> bool:
        return self.kernel._numeric

    @property
    def _label(self) -> str:
        return self.kernel._label

    def _walk(self) -> Iterator[Kernel]:
        yield self
        yield from self.kernel._walk()

    def _path(self, inner: str) -> str:
        """The outer name of a parameter. One that the wrapper's own would hide becomes, say, ``inner_amplitude``."""
        return _INNER + inner if inner.replace(_INNER, "") in self._own else inner

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        inner = {self._path(name): value for name, value in self.kernel.get_params(deep).items()}
        return inner | {name: getattr(self, name) for name in self._own}

    def _set(self, name: str, value: Any) -> None:
        if name in self._own:
            setattr(self, name, value)
        else:
            self.kernel._set(name if self._path(name) == name else name.removeprefix(_INNER), value)

    def _each(self, X: Samples, change: Callable[[Kernel, Samples], Kernel]) -> Kernel:
        changed = copy.copy(self)
        changed.kernel = self.kernel._each(X, change)
        return changed

    def _formula(self) -> Node:
        return self.kernel._formula()

    def _learnable(self) -> list[Learnable]:
        return [entry._replace(path=self._path(entry.path)) for entry in self.kernel._learnable()]


class Scaled(Wrapper):
    """amplitude · k(x, z)"""

    _own = ("amplitude",)
    _binding = PRODUCT
    amplitude: float

    def __init__(self, kernel: Kernel, amplitude: float) -> None:
        self.amplitude = amplitude
        self._check()
        if isinstance(kernel, Scaled):
            self.amplitude = amplitude * kernel.amplitude
            kernel = kernel.kernel
        super().__init__(kernel)

    def _check(self) -> None:
        if isinstance(self.amplitude, Real) and self.amplitude < 0:
            raise ParameterError(
                f"A kernel cannot be scaled by {self.amplitude}: a negative factor makes k(x, x) negative, "
                "so the result is not positive semi-definite."
            )
        check_number("amplitude", self.amplitude, least=0)

    def _formula(self) -> Node:
        return self.kernel._formula() * self.amplitude

    def _learnable(self) -> list[Learnable]:
        return [Learnable("amplitude", self, "amplitude"), *super()._learnable()] if self.amplitude else []

    def _written(self, python: bool) -> str:
        return f"{literal(self.amplitude)} * {self.kernel._operand(python, POWER)}"


class Power(Wrapper):
    """k(x, z) ** exponent. Only a whole exponent is sure to keep a kernel positive semi-definite."""

    _own = ("exponent",)
    _binding = POWER

    def __init__(self, kernel: Kernel, exponent: float) -> None:
        super().__init__(kernel)
        self.exponent = exponent
        self._check()

    @property
    def is_psd(self) -> bool:
        return self.kernel.is_psd and self.exponent % 1 == 0

    def _check(self) -> None:
        check_number("exponent", self.exponent, least=0)

    def _formula(self) -> Node:
        return self.kernel._formula() ** self.exponent

    def _written(self, python: bool) -> str:
        return f"{self.kernel._operand(python, ATOM)} ** {literal(self.exponent)}"


class Named(Wrapper):
    """k(x, z), under a name of the user's choice in a sum or product."""

    def __init__(self, kernel: Kernel, name: str) -> None:
        if not isinstance(name, str) or not name.isidentifier() or "__" in name or name.endswith("_"):
            raise refuse("name", name, "a word such as 'trend', with no double or trailing underscore")
        super().__init__(kernel)
        self.name = name

    @property
    def _label(self) -> str:
        return self.name

    def _written(self, python: bool) -> str:
        return f"{self.kernel._operand(python, ATOM)}.named({literal(self.name)})"
