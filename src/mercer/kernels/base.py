"""What every kernel offers to users, and the few private methods through which the engine reaches it."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from functools import cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mercer.kernels.points import Points
from mercer.kernels.samples import Samples, as_samples


class Learnable(NamedTuple):
    """A continuous parameter: its path for `set_params`, and the attribute that holds it."""

    path: str
    owner: Kernel
    name: str


class Kernel(ABC):
    """A similarity k(x, z). It holds parameters and no data.

    Kernels combine with ``+``, ``*`` and scaling by a number. To write one, subclass
    `DistanceKernel` or `DotKernel`.
    """

    __array_ufunc__ = None  # so that `numpy_scalar * kernel` reaches __rmul__
    _continuous: ClassVar[tuple[str, ...] | None] = None
    """The parameters that can be learned; by default, all that hold floats."""

    def __call__(self, X: Any, Z: Any = None) -> np.ndarray:
        """The matrix of k(x, z) for the rows x of X and z of Z; Z defaults to X."""
        kernel, A, B = self._bound(X, Z)
        return kernel._block(A, B)

    def diag(self, X: Any) -> np.ndarray:
        """k(x, x) for each row of X."""
        kernel, A, _ = self._bound(X, None)
        return kernel._diag(A)

    @property
    def is_psd(self) -> bool:
        """Whether the kernel is positive semi-definite by construction. False means that it need not be."""
        return False

    def _bound(self, X: Any, Z: Any) -> tuple[Kernel, Points, Points]:
        X = as_samples(X)
        kernel = self._resolved(X)
        A = kernel._prepare(X)
        return kernel, A, A if Z is None else kernel._prepare(as_samples(Z), like=A)

    # The engine's side

    @property
    def _numeric(self) -> bool:
        """Whether the whole input is a table of numbers, which machines may then validate as such."""
        return True

    @property
    def _linear(self) -> bool:
        """Whether a combination of points collapses into one weight vector."""
        return False

    def _check(self) -> None:  # noqa: B027 (a kernel may have no parameters)
        """Raise if a parameter is invalid."""

    def _resolved(self, X: Samples) -> Kernel:
        """A checked copy, in which whatever depends on the training set is settled."""
        self._check()
        return copy.deepcopy(self)

    @abstractmethod
    def _prepare(self, X: Samples, like: Any = None) -> Points:
        """Do the work needed once per data set. New points take their centre or vocabulary from `like`."""

    @abstractmethod
    def _block(self, A: Any, B: Any) -> np.ndarray:
        """A new C-ordered len(A) × len(B) array, in the points' precision. A is the training side."""

    @abstractmethod
    def _diag(self, A: Any) -> np.ndarray:
        """A new array of self-similarities."""

    def _learnable(self) -> list[Learnable]:
        """The positive continuous parameters, in the order of `_gradient`."""
        values = self.get_params()
        names = self._continuous
        if names is None:
            names = tuple(name for name, value in values.items() if np.asarray(value).dtype.kind == "f")
        return [Learnable(name, self, name) for name in names if np.all(np.asarray(values[name]) > 0)]

    def _gradient(self, A: Any, B: Any, W: np.ndarray) -> list[np.ndarray]:
        """Σ W ∘ ∂K/∂log θ for each learnable θ, shaped like θ. Contracting here keeps memory at one block."""
        return [np.asarray(self._derivative(name, A, B, W)) for _, _, name in self._learnable()]

    def _derivative(self, name: str, A: Any, B: Any, W: np.ndarray) -> Any:
        """One entry of `_gradient`. Central differences serve a number that `_prepare` does not use."""
        step = 1e-5
        above, below = (
            copy.copy(self).set_params(**{name: getattr(self, name) * np.exp(shift)})._block(A, B)
            for shift in (step, -step)
        )
        return np.vdot(W, above - below) / (2 * step)

    # Parameters, by scikit-learn's protocol

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. Those of a sum's or product's parts are named ``part__parameter``."""
        return self._arguments()

    def set_params(self, **params: Any) -> Self:
        """Change parameters in place."""
        for name in sorted(params, key=lambda path: path.count("__")):
            if name not in self.get_params():
                raise ValueError(f"Invalid parameter {name!r} for {self}. Valid ones are {list(self.get_params())}.")
            self._set(name, params[name])
        return self

    def _set(self, name: str, value: Any) -> None:
        setattr(self, name, value)

    def _arguments(self) -> dict[str, Any]:
        """What the constructor needs to make an equal kernel."""
        return {name: getattr(self, name) for name in _argument_names(type(self))}  # type: ignore[arg-type]

    @property
    def _label(self) -> str:
        """This kernel's name as a part of a sum or product."""
        return type(self).__name__.lower()

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel) or type(other) is not type(self):
            return False
        theirs = other._arguments()
        return all(np.array_equal(value, theirs[name]) for name, value in self._arguments().items())

    def __repr__(self) -> str:
        arguments = (f"{name}={_plain(value)!r}" for name, value in self._arguments().items())
        return f"{type(self).__name__}({', '.join(arguments)})"

    # Algebra. The composites subclass Kernel, hence the late imports.

    def __add__(self, other: Any) -> Kernel:
        from mercer.kernels.composites import Sum

        return Sum([self, other]) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Any) -> Kernel:
        from mercer.kernels.composites import Product

        return Product([self, other]) if isinstance(other, Kernel) else self.__rmul__(other)

    def __rmul__(self, factor: Any) -> Kernel:
        from mercer.kernels.wrappers import Scaled

        return Scaled(self, factor) if isinstance(factor, Real) else NotImplemented  # type: ignore[arg-type]


@cache
def _argument_names(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
