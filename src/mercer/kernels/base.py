"""What every kernel offers to users, and the few private methods through which the engine reaches it."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np

from mercer.backends.cpu.points import Fused, Points
from mercer.checks import ParameterError
from mercer.samples import Samples, as_samples

SUM, PRODUCT, POWER, ATOM = range(4)
"""How tightly a written kernel binds, which decides where it needs brackets."""
_DIAGONAL_STEP = 64


class Learnable(NamedTuple):
    """A continuous parameter: its path for `set_params`, and the attribute that holds it."""

    path: str
    owner: Kernel
    name: str


class Kernel(ABC):
    """A similarity k(x, z). It holds parameters and no data.

    Kernels combine with ``+``, ``*``, ``**`` and scaling by a number. To write one, subclass
    `DistanceKernel` or `DotKernel`. ``str(kernel)`` is the text form that `parse` reads.
    """

    __array_ufunc__ = None  # so that `numpy_scalar * kernel` reaches __rmul__
    _continuous: ClassVar[tuple[str, ...] | None] = None
    """The parameters that can be learned; by default, all that hold floats."""
    _binding: ClassVar[int] = ATOM
    _built_in: ClassVar[dict[str, type[Kernel]]] = {}
    """Mercer's own kernels by class name. The text form and model files find them here."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("mercer.kernels."):
            Kernel._built_in[cls.__name__] = cls

    def __call__(self, X: Any, Z: Any = None) -> np.ndarray:
        """The matrix of k(x, z) for the rows x of X and z of Z; Z defaults to X."""
        kernel, A, B = self._bound(X, Z)
        return kernel._block(A, B)

    def diag(self, X: Any) -> np.ndarray:
        """k(x, x) for each row of X."""
        kernel, A, _ = self._bound(X, None)
        return kernel._diag(A)

    def distance(self, X: Any, Z: Any = None) -> np.ndarray:
        """The matrix of distances in feature space, √(k(x, x) + k(z, z) − 2 k(x, z)); Z defaults to X."""
        kernel, A, B = self._bound(X, Z)
        squared = kernel._squared_metric(A, B)
        if Z is None:
            np.fill_diagonal(squared, 0)
        return np.sqrt(squared, out=squared)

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

    def _walk(self) -> Iterator[Kernel]:
        """This kernel and all those inside it."""
        yield self

    @property
    def _selects_columns(self) -> bool:
        """Whether any part is bound to some of a table's columns."""
        return any(hasattr(part, "columns") for part in self._walk())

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

    def _fused(self, A: Any, B: Any) -> Fused | None:
        """The kernel's own loops, if it has any for these points."""
        return None

    def _squared_metric(self, A: Any, B: Any) -> np.ndarray:
        a, b = self._diag(A)[:, None], self._diag(B)
        squared = a + b - 2 * self._block(A, B)
        if not self.is_psd and (squared < -1e-9 * (np.abs(a) + np.abs(b))).any():
            raise ValueError(
                f"{self!r} is not positive semi-definite on these samples, so it has no feature space to measure in: "
                f"k(x, x) + k(z, z) − 2 k(x, z) goes down to {squared.min():.3g}."
            )
        return np.maximum(squared, 0, out=squared)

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

    def _diag_gradient(self, A: Any, weights: np.ndarray) -> list[np.ndarray]:
        """Σ weights · ∂k(x, x)/∂log θ, laid out as `_gradient`."""
        spans = (slice(start, start + _DIAGONAL_STEP) for start in range(0, len(A), _DIAGONAL_STEP))
        pieces = [self._gradient(A[span], A[span], np.diag(weights[span])) for span in spans]
        return [np.asarray(sum(entries)) for entries in zip(*pieces, strict=True)]

    def _derivative(self, name: str, A: Any, B: Any, W: np.ndarray) -> Any:
        """One entry of `_gradient`. Central differences serve a parameter that `_prepare` does not use."""
        value, step = np.asarray(getattr(self, name), np.float64), 1e-5

        def moved(entry: tuple[int, ...], shift: float) -> np.ndarray:
            changed = value.copy()
            changed[entry] *= np.exp(shift)
            return copy.copy(self).set_params(**{name: changed[()]})._block(A, B)

        rises = [np.vdot(W, moved(entry, step) - moved(entry, -step)) for entry in np.ndindex(value.shape)]
        return np.reshape(rises, value.shape) / (2 * step)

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
        return {name: getattr(self, name) for name in _argument_names(type(self))}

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

    # Writing

    def __repr__(self) -> str:
        return self._written(python=True)

    def __str__(self) -> str:
        return self._written(python=False)

    def _written(self, python: bool) -> str:
        """Python source, or the text form, which differs in having names in lower case."""
        arguments = (f"{name}={literal(value)}" for name, value in self._arguments().items())
        return f"{type(self).__name__ if python else self._label}({', '.join(arguments)})"

    def _operand(self, python: bool, binding: int) -> str:
        """Written so as to bind at least that tightly."""
        return self._written(python) if self._binding >= binding else f"({self._written(python)})"

    # Algebra. The composites subclass Kernel, hence the late imports.

    def __add__(self, other: Any) -> Kernel:
        from mercer.kernels.algebra.composites import Sum

        return Sum.of(self, other) if isinstance(other, Kernel | Real) else NotImplemented

    def __radd__(self, other: Any) -> Kernel:
        from mercer.kernels.algebra.composites import Sum

        return Sum.of(other, self) if isinstance(other, Real) else NotImplemented

    def __mul__(self, other: Any) -> Kernel:
        from mercer.kernels.algebra.composites import Product

        return Product([self, other]) if isinstance(other, Kernel) else self.__rmul__(other)

    def __rmul__(self, factor: Any) -> Kernel:
        from mercer.kernels.algebra.wrappers import Scaled

        return Scaled(self, factor) if isinstance(factor, Real) else NotImplemented  # type: ignore[arg-type]

    def __sub__(self, other: Any) -> NoReturn:
        raise ParameterError("Kernels cannot be subtracted: a difference need not be positive semi-definite.")

    def __neg__(self) -> Kernel:
        return -1 * self

    def __pow__(self, exponent: float) -> Kernel:
        from mercer.kernels.algebra.wrappers import Power

        return Power(self, exponent)

    def normalized(self) -> Kernel:
        """k(x, z) / √(k(x, x) k(z, z)): the cosine in feature space, and 0 where either length is 0."""
        from mercer.kernels.algebra.normalized import Normalized

        return Normalized(self)

    def on(self, columns: int | str | Iterable[int] | Iterable[str] | slice) -> Kernel:
        """This kernel on some of the columns, given by position or, for a data frame, by name."""
        from mercer.kernels.algebra.columns import OnColumns

        return OnColumns(self, columns)

    def named(self, name: str) -> Kernel:
        """The same kernel, with this name in the parameter paths of a sum or product."""
        from mercer.kernels.algebra.wrappers import Named

        return Named(self, name)


@cache
def _argument_names(kind: type) -> tuple[str, ...]:
    parameters = inspect.signature(kind).parameters.values()
    return tuple(each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))


def literal(value: Any) -> str:
    """A parameter as Python and the text form both write it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return f"[{', '.join(map(literal, value))}]" if isinstance(value, list | tuple | range) else repr(value)
