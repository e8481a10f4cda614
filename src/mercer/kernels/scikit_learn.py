"""scikit-learn's kernel objects as Mercer's."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mercer.formula.expression import Node
from mercer.formula.opaque import Raw
from mercer.kernels.algebra.composites import Composite, Sum
from mercer.kernels.algebra.constant import Constant
from mercer.kernels.algebra.wrappers import Named, Wrapper
from mercer.kernels.base import Kernel
from mercer.kernels.user.given import BlockFunction, Blocks
from mercer.kernels.vector.distance import Gaussian
from mercer.kernels.vector.dot import Linear
from mercer.kernels.vector.matern import Matern
from mercer.kernels.vector.radial import RationalQuadratic
from mercer.kernels.vector.radial_periodic import RadialPeriodic

MODULE = "sklearn.gaussian_process.kernels"
_WHITE = "scikit_learns_white_noise"


def _widths(values: Any) -> Any:
    return np.array(values, np.float64) if np.size(values) > 1 else float(np.squeeze(values))


_LEAVES: dict[str, Callable[[Any], Kernel]] = {
    "RBF": lambda theirs: Gaussian(_widths(theirs.length_scale)),
    "Matern": lambda theirs: Matern(_widths(theirs.length_scale), theirs.nu),
    "RationalQuadratic": lambda theirs: RationalQuadratic(_widths(theirs.length_scale), float(theirs.alpha)),
    "ExpSineSquared": lambda theirs: RadialPeriodic(_widths(theirs.length_scale), float(theirs.periodicity)),
    "DotProduct": lambda theirs: Sum([Linear(), Constant(float(theirs.sigma_0) ** 2)]),
    "ConstantKernel": lambda theirs: Constant(float(theirs.constant_value)),
    "WhiteKernel": lambda theirs: Constant(float(theirs.noise_level)).named(_WHITE),
}
# Our name for each of their hyperparameters, and the power of theirs that it is.
_NAMES = {"length_scale": ("sigma", 1), "alpha": ("alpha", 1), "periodicity": ("period", 1), "sigma_0": ("value", 2)}


class Foreign(BlockFunction):
    """One of their kernels that has no like here. If `noisy`, its diagonal is its own `diag`, with any white noise."""

    def __init__(self, function: Any, noisy: bool = False) -> None:
        self.function: Any = function
        self.noisy = noisy

    @property
    def _numeric(self) -> bool:
        return bool(self.function.requires_vector_input)

    def _formula(self) -> Node:
        return _NoisyBlocks(self.function) if self.noisy else Blocks(self.function)


class _NoisyBlocks(Blocks):
    call: Any

    def diagonal(self, A: Raw) -> np.ndarray:
        return np.array(self.call.diag(A.samples), np.float64)


class Link(NamedTuple):
    """One of their hyperparameters, and the attribute of ours that is its `power`."""

    leaf: Any
    hyperparameter: Any
    owner: Kernel
    name: str
    power: int


def is_theirs(kernel: Any) -> bool:
    module = sys.modules.get(MODULE)  # slow to import, and whoever holds one of its kernels has done so
    return module is not None and isinstance(kernel, module.Kernel)


def is_compound(kernel: Any) -> bool:
    """Whether it is their list of kernels, as a classifier gives one for its classes."""
    return is_theirs(kernel) and isinstance(kernel, sys.modules[MODULE].CompoundKernel)


def _kind(theirs: Any) -> str | None:
    """A subclass may compute anything."""
    name = type(theirs).__name__ if type(theirs).__module__ == MODULE else None
    return None if name == "Exponentiation" and theirs.exponent < 0 else name


def converted(theirs: Any) -> Kernel:
    """Right on the diagonal alone, since each `WhiteKernel` is a constant. If a part has no like, all stays theirs."""
    if not is_convertible(theirs):
        return Foreign(theirs)
    if (kind := _kind(theirs)) in ("Sum", "Product"):
        first, second = converted(theirs.k1), converted(theirs.k2)
        return first + second if kind == "Sum" else first * second
    if kind == "Exponentiation":
        return converted(theirs.kernel) ** theirs.exponent
    return _LEAVES[str(kind)](theirs)


def is_convertible(theirs: Any) -> bool:
    """Whether every part has a like among Mercer's kernels."""
    return all(_kind(leaf) in _LEAVES for leaf in _leaves(theirs))


def free_hyperparameters(theirs: Any) -> dict[str, slice]:
    """Where each hyperparameter that is not fixed lies in their `theta`, by its path."""
    found, first = {}, 0
    for each in theirs.hyperparameters:
        if not each.fixed:
            found[each.name] = slice(first, first + each.n_elements)
            first += each.n_elements
    return found


def white_parts(kernel: Kernel) -> list[Kernel]:
    return [part.kernel for part in kernel._walk() if isinstance(part, Named) and part.name == _WHITE]


def without_white(kernel: Kernel) -> Kernel:
    """What a `converted` kernel gives between two sets of rows, even if they are equal."""
    if not white_parts(kernel):
        return kernel
    kernel = copy.deepcopy(kernel)
    for part in white_parts(kernel):
        part.set_params(value=0.0)
    terms = [term for term in kernel.parts if term._label != _WHITE] if isinstance(kernel, Sum) else []
    return Sum.of(*terms) if terms else kernel


def links(theirs: Any, ours: Kernel) -> list[Link]:
    """Between a convertible kernel and its conversion, in the order of their `theta`."""
    owners = (part for part in ours._walk() if not isinstance(part, Composite | Wrapper | Linear))
    return [
        Link(leaf, each, owner, *_NAMES.get(each.name, ("value", 1)))
        for leaf, owner in zip(_leaves(theirs), owners, strict=True)
        for each in leaf.hyperparameters
    ]


def _leaves(theirs: Any) -> Iterator[Any]:
    if (kind := _kind(theirs)) in ("Sum", "Product"):
        yield from _leaves(theirs.k1)
        yield from _leaves(theirs.k2)
    elif kind == "Exponentiation":
        yield from _leaves(theirs.kernel)
    else:
        yield theirs
