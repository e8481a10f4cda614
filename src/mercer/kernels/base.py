"""What every kernel offers to users, and the few private methods through which the engine reaches it."""

from __future__ import annotations

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np

from mercer.backends.base import Points
from mercer.backends.choice import prepare
from mercer.checks import ParameterError, refuse
from mercer.formula.expression import Node, Parameter
from mercer.formula.metric import squared_metric
from mercer.formula.shape import linear_terms
from mercer.runtime.threads import cores
from mercer.samples import Samples, as_samples, in_order_of

SUM, PRODUCT, POWER, ATOM = range(4)
"""How tightly a written kernel binds, which decides where it needs brackets."""


class Learnable(NamedTuple):
    """A continuous parameter: its path for `set_params`, and the attribute that holds it."""

    path: str
    owner: Kernel
    name: str
    groups: np.ndarray | None = None
    """For an array, a number that those of its entries share which are likely to be alike."""


class Kernel(ABC):
    """A similarity k(x, z). It holds parameters and no data.

    Kernels combine with ``+``, ``*``, ``**`` and scaling by a number. To write one, subclass `DistanceKernel` or
    `DotKernel`. ``str(kernel)`` is the text form that `parse` reads.

    Examples
    --------
    >>> from mercer.kernels import Gaussian, Linear
    >>> kernel = 2 * Gaussian(sigma=3).on([0, 1]) + Linear().on(2)
    >>> kernel([[0, 0, 1], [0, 3, 2]]).round(2)
    array([[3.  , 3.21],
           [3.21, 6.  ]])
    >>> print(kernel.set_params(gaussian__sigma=5))
    2 * gaussian(sigma=5).on([0, 1]) + linear().on(2)
    """

    __array_ufunc__ = None  # so that `numpy_scalar * kernel` reaches __rmul__
    _continuous: ClassVar[tuple[str, ...] | None] = None
    """The parameters that can be learned; by default, all that hold floats."""
    _takes_series: ClassVar[bool] = False
    """Whether a row of an array is a series, and so may be of another length in the next array."""
    _takes_graphs: ClassVar[bool] = False
    """Whether a sample is a graph, which may have come as the further axes of an array."""
    _binding: ClassVar[int] = ATOM
    _built_in: ClassVar[dict[str, type[Kernel]]] = {}
    """Mercer's own kernels by class name. The text form and model files find them here."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("mercer.kernels."):
            Kernel._built_in[cls.__name__] = cls

    def __call__(self, X: Any, Z: Any = None) -> np.ndarray:
        """The matrix of k(x, z).

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The samples x, one for each row of the result.
        Z : array-like, sparse matrix, data frame or list, optional
            The samples z, one for each column. By default X.
        """
        X = as_samples(X)
        return _block(self._resolved(X)._formula(), X, Z)

    def diag(self, X: Any) -> np.ndarray:
        """k(x, x) for each sample.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The samples.
        """
        X = as_samples(X)
        return self._resolved(X)._points(X).diagonal()

    def distance(self, X: Any, Z: Any = None) -> np.ndarray:
        """The matrix of distances in feature space, √(k(x, x) + k(z, z) − 2 k(x, z)).

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or list
            The samples x, one for each row of the result.
        Z : array-like, sparse matrix, data frame or list, optional
            The samples z, one for each column. By default X.
        """
        X = as_samples(X)
        kernel = self._resolved(X)
        squared = _block(squared_metric(kernel._formula()), X, Z)
        if not self.is_psd and (squared < 0).any():
            sizes = np.abs(kernel.diag(X))[:, None] + np.abs(kernel.diag(X if Z is None else Z))
            if (squared < -1e-9 * sizes).any():
                raise ValueError(
                    f"{self!r} is not positive semi-definite on these samples, so it has no feature space to measure "
                    f"in: k(x, x) + k(z, z) − 2 k(x, z) goes down to {squared.min():.3g}."
                )
        if Z is None:
            np.fill_diagonal(squared, 0)
        return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)

    @property
    def is_psd(self) -> bool:
        """Whether the kernel is positive semi-definite by construction. False means that it need not be."""
        return False

    @property
    def theta(self) -> Any:
        """The logarithms of the parameters that a Gaussian process learns, as with scikit-learn's kernels.

        They come in the order of the written kernel, with each height first.
        """
        if "theta" in vars(self):
            return vars(self)["theta"]
        return np.log(np.hstack([[], *(np.ravel(getattr(owner, name)) for _, owner, name, _ in self._learnable())]))

    @theta.setter
    def theta(self, theta: Any) -> None:
        if Kernel._built_in.get(type(self).__name__) is not type(self):  # a user's class may mean its own by that name
            vars(self)["theta"] = theta
            return
        if np.shape(theta) != (len(self.theta),):
            raise refuse("theta", theta, f"the logarithms of {len(self.theta)} parameters")
        values = np.exp(theta)
        for _, owner, name, _ in self._learnable():
            shape = np.shape(getattr(owner, name))
            own, values = np.split(values, [np.prod(shape, dtype=int)])
            setattr(owner, name, own.reshape(shape) if shape else float(own[0]))

    # The engine's side

    @abstractmethod
    def _formula(self) -> Node:
        """The kernel as an expression. Its continuous parameters may be numbers, or nodes that stand for them."""

    def _points(self, X: Samples) -> Points:
        return prepare(self._formula(), X)

    @property
    def _numeric(self) -> bool:
        """Whether the whole input is a table of numbers, which machines may then validate as such."""
        return True

    @property
    def _linear(self) -> bool:
        """Whether a combination of points collapses into one weight vector."""
        return linear_terms(self._formula()) is not None

    def _walk(self) -> Iterator[Kernel]:
        """This kernel and all those inside it."""
        yield self

    @property
    def _selects_columns(self) -> bool:
        """Whether any part is bound to some of a table's columns."""
        return any(isinstance(part, _algebra("OnColumns")) for part in self._walk())

    def _check(self) -> None:  # noqa: B027 (a kernel may have no parameters)
        """Raise if a parameter is invalid."""

    def _each(self, X: Samples, change: Callable[[Kernel, Samples], Kernel]) -> Kernel:
        """A copy with each innermost kernel changed, given the samples as that kernel sees them."""
        return change(self, X)

    def _resolved(self, X: Samples) -> Kernel:
        """A checked copy, in which whatever depends on the training set is settled."""
        for part in self._walk():
            part._check()
        return self._each(X, lambda part, rows: part._settled(rows))

    def _settled(self, X: Samples) -> Kernel:
        return copy.deepcopy(self)

    def _learnable(self) -> list[Learnable]:
        """The positive continuous parameters."""
        values = self.get_params()
        names = self._continuous
        if names is None:
            names = tuple(name for name, value in values.items() if np.asarray(value).dtype.kind == "f")
        return [Learnable(name, self, name) for name in names if np.all(np.asarray(values[name]) > 0)]

    def _unbounded(self) -> list[str]:
        """This kernel's own continuous parameters that may have either sign."""
        return []

    def _signed(self) -> list[Learnable]:
        """Those of all its parts."""
        return [Learnable(name, part, name) for part in self._walk() for name in part._unbounded()]

    def _differentiable(self, signed: bool = False) -> tuple[Node, list[Parameter]]:
        """The formula with a node for each `_learnable` parameter and, if asked, each `_signed` one; and the nodes."""
        twin, parameters = copy.deepcopy(self), []
        for _, owner, name, _ in twin._learnable() + (twin._signed() if signed else []):
            parameters.append(Parameter(getattr(owner, name)))
            owner._stand_in(name, parameters[-1])
        return twin._formula(), parameters

    def _stand_in(self, name: str, parameter: Parameter) -> None:
        setattr(self, name, parameter)

    # Parameters, by scikit-learn's protocol

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. Those of a sum's or product's parts are named ``part__parameter``.

        Parameters
        ----------
        deep : bool, default=True
            Whether to list the parts' own parameters too.
        """
        return self._arguments()

    def set_params(self, **params: Any) -> Self:
        """Change parameters in place.

        Parameters
        ----------
        **params
            New values, by the names that `get_params` gives.
        """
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

    # Algebra. Its classes are kernels themselves, and so are found by name.

    def __add__(self, other: Any) -> Kernel:
        return _algebra("Sum").of(self, other) if isinstance(other, Kernel | Real) else NotImplemented

    def __radd__(self, other: Any) -> Kernel:
        return _algebra("Sum").of(other, self) if isinstance(other, Real) else NotImplemented

    def __mul__(self, other: Any) -> Kernel:
        return _algebra("Product")([self, other]) if isinstance(other, Kernel) else self.__rmul__(other)

    def __rmul__(self, factor: Any) -> Kernel:
        return _algebra("Scaled")(self, factor) if isinstance(factor, Real) else NotImplemented

    def __sub__(self, other: Any) -> NoReturn:
        raise ParameterError("Kernels cannot be subtracted: a difference need not be positive semi-definite.")

    def __neg__(self) -> Kernel:
        return -1 * self

    def __pow__(self, exponent: float) -> Kernel:
        return _algebra("Power")(self, exponent)

    def normalized(self) -> Kernel:
        """k(x, z) / √(k(x, x) k(z, z)): the cosine in feature space, and 0 where either length is 0."""
        return _algebra("Normalized")(self)

    def on(self, columns: int | str | Iterable[int] | Iterable[str] | slice) -> Kernel:
        """This kernel on some of the columns.

        Parameters
        ----------
        columns : int, str, list, mask or slice
            Positions from 0 or, for a data frame, names.
        """
        return _algebra("OnColumns")(self, columns)

    def named(self, name: str) -> Kernel:
        """The same kernel under another name.

        Parameters
        ----------
        name : str
            What it is called in the parameter paths of a sum or product.
        """
        return _algebra("Named")(self, name)


def _algebra(name: str) -> Any:
    return Kernel._built_in[name]


def _block(formula: Node, X: Samples, Z: Any) -> np.ndarray:
    with cores(None):
        A = prepare(formula, X)
        return A.block(A if Z is None else A.like(in_order_of(X, as_samples(Z))))


@cache
def _argument_names(kind: type) -> tuple[str, ...]:
    parameters = inspect.signature(kind).parameters.values()
    return tuple(each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))


def literal(value: Any) -> str:
    """A parameter as Python and the text form both write it."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return f"[{', '.join(map(literal, value))}]" if isinstance(value, list | tuple | range) else repr(value)
