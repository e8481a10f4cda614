"""A tensor that behaves as a NumPy array, as far as formulas and solvers use one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import special

from mercer.arrays import Resident, through_host

TORCH_TYPES = {np.dtype(name): getattr(torch, name) for name in ("bool", "int64", "float32", "float64")}
_NUMPY_TYPES = {theirs: ours for ours, theirs in TORCH_TYPES.items()}

# These take Python's numbers as they are.
_OPERATORS: dict[Any, Callable[..., Any]] = {
    **{np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul, np.divide: operator.truediv},
    **{np.power: operator.pow, np.less: operator.lt, np.less_equal: operator.le, np.greater: operator.gt},
    **{np.greater_equal: operator.ge, np.equal: operator.eq, np.not_equal: operator.ne},
}
_IN_PLACE = {np.add: "add_", np.subtract: "sub_", np.multiply: "mul_", np.divide: "div_"}
_SAME_NAME = """
    absolute negative positive square sqrt reciprocal exp exp2 expm1 log log2 log10 log1p logaddexp sin cos tan arcsin
    arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh hypot maximum minimum fmax fmin sign floor ceil trunc
    copysign remainder fmod isfinite isinf isnan logical_and logical_or logical_not logical_xor bitwise_and bitwise_or
    matmul
"""
_UFUNCS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(torch, name) for name in _SAME_NAME.split()},
    **{getattr(special, name): getattr(torch.special, name) for name in ("erf", "erfc", "expit", "i0", "gammaln")},
    **{np.invert: torch.bitwise_not, np.rint: torch.round, np.fabs: torch.abs},
}


class DeviceArray(Resident, NDArrayOperatorsMixin):
    """A ufunc that PyTorch lacks is computed on the host. Any other function that is missing here is an error."""

    device: Any

    def __init__(self, tensor: torch.Tensor, device: Any) -> None:
        self.tensor, self.device = tensor, device

    def fetched(self) -> np.ndarray:
        return self.device.fetch(self.tensor)

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("An array comes back from the device only by host().")

    __bool__ = __array__

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.fetched(),)

    def _wrapped(self, tensor: torch.Tensor) -> Any:
        """As in NumPy, an array with no axis is a number."""
        return DeviceArray(tensor, self.device) if tensor.ndim else self.device.fetch(tensor)[()]

    def _tensor(self, value: Any, dtype: Any = None) -> torch.Tensor:
        if np.ndim(value):
            tensor = self.device.place(value).tensor
            return tensor if dtype is None else tensor.to(TORCH_TYPES[dtype])
        kind = TORCH_TYPES[dtype or self.dtype]
        return torch.full((), np.asarray(value).item(), dtype=kind, device=self.tensor.device)

    def _promoted(self, values: Any) -> list[torch.Tensor]:
        dtype = np.result_type(*(each.dtype if np.ndim(each) else np.asarray(each).item() for each in values))
        return [self._tensor(each, dtype) for each in values]

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or options or (out and not isinstance(out[0], DeviceArray)):
            return NotImplemented
        # Single numbers never widen an array's type.
        inputs = tuple(each if np.ndim(each) else np.asarray(each).item() for each in inputs)
        if ufunc in _OPERATORS or ufunc in _UFUNCS:
            kinds = ufunc.resolve_dtypes((*map(_kind, inputs), None))
            if all(kind in TORCH_TYPES for kind in kinds):
                plain, pairs = ufunc in _OPERATORS, zip(inputs, kinds, strict=False)
                operands = [
                    each if plain and type(each) in (int, float) else self._tensor(each, kind) for each, kind in pairs
                ]
                if out and out[0] is inputs[0] and ufunc in _IN_PLACE:
                    getattr(out[0].tensor, _IN_PLACE[ufunc])(operands[1])
                    return out[0]
                result = self._wrapped((_OPERATORS if plain else _UFUNCS)[ufunc](*operands))
                return result if out is None else out[0]._assigned(result)
        result = through_host(ufunc, *inputs)
        return result if out is None else out[0]._assigned(result)

    def _assigned(self, values: DeviceArray) -> DeviceArray:
        self.tensor.copy_(values.tensor)
        return self

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function in _METHODS:
            return getattr(arguments[0], _METHODS[function])(*arguments[1:], **options)
        if function not in _FUNCTIONS:
            return NotImplemented
        result = _FUNCTIONS[function](self, *arguments, **options)
        return self._wrapped(result) if isinstance(result, torch.Tensor) else result

    # Shapes and parts

    shape = property(lambda self: tuple(self.tensor.shape))
    ndim = property(lambda self: self.tensor.ndim)
    size = property(lambda self: self.tensor.numel())
    dtype = property(lambda self: _NUMPY_TYPES[self.tensor.dtype])
    T = property(lambda self: DeviceArray(self.tensor.t(), self.device))
    flat = property(lambda self: DeviceArray(self.tensor.view(-1), self.device))

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator[Any]:
        return map(self._wrapped, self.tensor)

    def _index(self, index: Any) -> tuple[Any, ...]:
        parts: list[Any] = []
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, np.ndarray) and part.dtype == bool:  # the device would have to report their count
                parts += map(self._tensor, part.nonzero())
            else:
                parts.append(self._tensor(part) if np.ndim(part) else part)
        return tuple(parts)

    def __getitem__(self, index: Any) -> Any:
        return self._wrapped(self.tensor[self._index(index)])

    def __setitem__(self, index: Any, values: Any) -> None:
        self.tensor[self._index(index)] = self._tensor(values, self.dtype)

    def reshape(self, *shape: Any) -> DeviceArray:
        return self._wrapped(self.tensor.reshape(*shape))

    def diagonal(self) -> DeviceArray:
        return self._wrapped(self.tensor.diagonal())

    def copy(self) -> DeviceArray:
        return self._wrapped(self.tensor.clone(memory_format=torch.contiguous_format))

    def astype(self, dtype: Any, copy: bool = False) -> DeviceArray:
        return self._wrapped(self.tensor.to(TORCH_TYPES[np.dtype(dtype)], copy=copy))

    # Reductions

    def _reduced(self, function: Callable[..., torch.Tensor], axis: Any) -> Any:
        return self._wrapped(function(self.tensor, dim=tuple(range(self.ndim)) if axis is None else axis))

    def sum(self, axis: Any = None) -> Any:
        return self._reduced(torch.sum, axis)

    def mean(self, axis: Any = None) -> Any:
        return self._reduced(torch.mean, axis)

    def min(self, axis: Any = None) -> Any:
        return self._reduced(torch.amin, axis)

    def max(self, axis: Any = None) -> Any:
        return self._reduced(torch.amax, axis)

    def all(self, axis: Any = None) -> Any:
        return self._reduced(torch.all, axis)

    def any(self, axis: Any = None) -> Any:
        return self._reduced(torch.any, axis)

    def cumsum(self, axis: int) -> DeviceArray:
        return self._wrapped(self.tensor.cumsum(axis))


def _kind(value: Any) -> Any:
    return type(value) if type(value) in (int, float) else np.result_type(value)


def _made(make: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """For NumPy's `like=`."""
    return lambda self, shape, dtype=np.float64, **_: make(
        shape, dtype=TORCH_TYPES[np.dtype(dtype)], device=self.tensor.device
    )


_METHODS = {np.sum: "sum", np.mean: "mean", np.reshape: "reshape"}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.shape: lambda self, a: a.shape,
    np.ndim: lambda self, a: a.ndim,
    np.result_type: lambda self, a: a.dtype,
    np.empty: _made(torch.empty),
    np.zeros: _made(torch.zeros),
    np.zeros_like: lambda self, a, dtype=None: torch.zeros_like(a.astype(dtype or a.dtype).tensor),
    np.ascontiguousarray: lambda self, a, **_: a.tensor.contiguous(),
    np.hstack: lambda self, parts: torch.hstack(self._promoted(parts)),
    np.vstack: lambda self, parts: torch.vstack(self._promoted(parts)),
    np.tril: lambda self, a: a.tensor.tril(),
    np.triu: lambda self, a, k=0: a.tensor.triu(k),
    np.where: lambda self, condition, *sides: torch.where(
        self._tensor(condition, np.dtype(bool)), *self._promoted(sides)
    ),
    np.clip: lambda self, a, low, high: np.minimum(np.maximum(a, low), high),
    np.dot: lambda self, a, b: a @ b,
    np.vdot: lambda self, a, b: reduce(torch.dot, (each.reshape(-1) for each in self._promoted((a, b)))),
    np.einsum: lambda self, subscripts, *operands: torch.einsum(subscripts, *self._promoted(operands)),
    np.linalg.norm: lambda self, a, axis=None: torch.linalg.vector_norm(a.tensor, dim=axis),
    np.count_nonzero: lambda self, a: torch.count_nonzero(a.tensor),
    np.flatnonzero: lambda self, a: self.device.fetch(a.tensor.reshape(-1).nonzero()[:, 0]),
}
