"""Arrays that may lie on a device. Those take NumPy's functions, so one solver serves both places.

An operation with a device's array happens there, and brings a host's array along. Nothing comes back but single
numbers, positions, and what `host` is asked for.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

Array = Any
"""A NumPy array or a `Resident`."""


class Device(ABC):
    memory: int
    """All its bytes."""
    spare_matrices: int
    """How many matrices its library may hold at once, beside the one that LAPACK would factorise in place."""
    spec: Any
    """What a user calls it."""
    prepared: Any
    """What objects have put here, by object. It is dropped when the work ends."""

    @abstractmethod
    def place(self, array: Any) -> Array:
        """An array here, from a dense or sparse one on the host. One that is here already stays as it is."""

    @abstractmethod
    def routine(self, name: str) -> Callable[..., Any]:
        """Its own form of a `library_routine`, which returns NotImplemented for arguments that it cannot take."""

    @abstractmethod
    def if_room(self, make: Callable[[], Any]) -> Any:
        """What `make` returns, or None if the memory runs out."""


class Resident:
    """An array on a device."""

    device: Device

    def fetched(self) -> np.ndarray:
        raise NotImplementedError


def host(array: Array) -> Any:
    return array.fetched() if isinstance(array, Resident) else array


def device_of(array: Array) -> Device | None:
    return array.device if isinstance(array, Resident) else None


def placed(array: Array, device: Device | None) -> Array:
    return host(array) if device is None else device.place(array)


def through_host(function: Callable[..., Any], *arguments: Any) -> Array:
    """For a function that only NumPy can compute. The result goes back to where the arguments are."""
    device = next(filter(None, map(device_of, arguments)), None)
    if device is None:
        return function(*arguments)
    result = function(*map(host, arguments))
    return tuple(map(device.place, result)) if isinstance(result, tuple) else device.place(result)


def smallest(values: Array, count: int) -> Array:
    """For an array on a device, the places of the `count` smallest in each row, from the least on."""
    return values.device.routine("smallest")(values, count)


def library_routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """A call of LAPACK or BLAS, which a device replaces with that of its own library."""

    @wraps(function)
    def either(*arguments: Any, **options: Any) -> Any:
        device = next(filter(None, map(device_of, arguments)), None)
        if device is None:
            return function(*arguments, **options)
        result = device.routine(function.__name__)(*arguments, **options)
        return through_host(partial(function, **options), *arguments) if result is NotImplemented else result

    return either
