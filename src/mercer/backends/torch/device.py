"""One of PyTorch's devices for the length of a fit or a prediction: its checks, its transfers and its memory."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse

from mercer.arrays import Device, Resident
from mercer.backends.torch import linalg
from mercer.backends.torch.array import TORCH_TYPES, DeviceArray
from mercer.checks import ParameterError
from mercer.runtime.memory import TooLargeError, total_memory
from mercer.runtime.threads import current_device, using_device

_TILE_SHARE = 0.25  # of the free memory, for a tile and its temporaries
_MOST_TILE_BYTES, _PROCESSOR_TILE_BYTES = 1 << 32, 1 << 24  # a GPU gains nothing from more; a processor has caches
_LEAST_TILE_BYTES = 1 << 18
_PROBE_SIZE, _PROBE_ERROR = 512, 1e-5  # of a product that tells float32 from TF32, whose error is 30 times more


class TorchDevice(Device):
    spare_matrices = linalg.SPARE_MATRICES

    def __init__(self, where: torch.device) -> None:
        self.spec, self.prepared = where, WeakKeyDictionary()
        free, self.memory = _free_and_total_memory(where)
        most = _PROCESSOR_TILE_BYTES if where.type == "cpu" else _MOST_TILE_BYTES
        self.tile_bytes = max(min(int(_TILE_SHARE * free), most), _LEAST_TILE_BYTES)

    def send(self, array: np.ndarray) -> torch.Tensor:
        """Every transfer to the device."""
        kind = array.dtype if array.dtype in TORCH_TYPES else np.int64 if array.dtype.kind in "iu" else np.float64
        array = np.require(array, kind, ["A", "W", "E"])
        return torch.from_numpy(array.copy() if min(array.strides, default=0) < 0 else array).to(self.spec, copy=True)

    def fetch(self, tensor: torch.Tensor) -> np.ndarray:
        """Every transfer of an array from it."""
        return tensor.to("cpu", memory_format=torch.contiguous_format, copy=True).numpy()

    def place(self, array: Any) -> Any:
        if isinstance(array, Resident):
            return array
        if not sparse.issparse(array):
            return DeviceArray(self.send(np.asarray(array)), self)
        entries = sparse.coo_array(array)
        entries.sum_duplicates()
        dense = torch.zeros(array.shape, dtype=TORCH_TYPES[array.dtype], device=self.spec)
        dense.view(-1)[self.send(np.ravel_multi_index(entries.coords, array.shape))] = self.send(entries.data)
        return DeviceArray(dense, self)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> DeviceArray:
        return DeviceArray(torch.empty(shape, dtype=TORCH_TYPES[dtype], device=self.spec), self)

    def routine(self, name: str) -> Callable[..., Any]:
        linalg.load_library(self.spec)
        return partial(self._call, getattr(linalg, name))

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        result = function(*(self.place(each).tensor if np.ndim(each) else each for each in arguments), **options)
        if isinstance(result, tuple):
            return tuple(DeviceArray(each, self) for each in result)
        return DeviceArray(result, self) if isinstance(result, torch.Tensor) else result

    def if_room(self, make: Callable[[], Any]) -> Any:
        try:
            return make()
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            return None

    def in_tiles(self, work: Callable[[int], Any]) -> Any:
        """`work` takes the bytes that a tile may use. If they run out, it starts again with fewer."""
        while self.tile_bytes > _LEAST_TILE_BYTES:
            if (result := self.if_room(lambda: work(self.tile_bytes))) is not None:
                return result
            self.tile_bytes //= 2
        return work(self.tile_bytes)

    @cached_property
    def has_true_float32(self) -> bool:
        """TF32 and autocast multiply with fewer digits. They are the user's settings, and so are only detected."""
        matrix = torch.arange(_PROBE_SIZE**2, dtype=torch.float64, device=self.spec).reshape(_PROBE_SIZE, -1)
        narrow = (matrix * matrix).sin().float()
        exact = narrow.double() @ narrow.double()
        return bool((narrow @ narrow - exact).norm() < _PROBE_ERROR * exact.norm())


@contextmanager
def working_on(spec: Any) -> Iterator[None]:
    where, outer = _checked(spec), current_device()
    if outer is not None and outer.spec == where:
        yield
        return
    device = None
    try:
        with using_device(device := TorchDevice(where)):
            yield
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # their variables hold the device's memory
        if not _is_out_of_memory(error):
            raise
        raise TooLargeError(
            f"The device {where} has run out of memory. Free some, set n_landmarks to approximate the kernel, "
            "or leave the device out to use the processor."
        ) from None
    finally:
        if device:
            device.prepared.clear()
        if where.type == "cuda":
            torch.cuda.empty_cache()


def _free_and_total_memory(where: torch.device) -> tuple[int, int]:
    """What PyTorch keeps in its cache for later tensors is free too, though the driver counts it as taken."""
    if where.type != "cuda":
        return total_memory(), total_memory()
    free, total = torch.cuda.mem_get_info(where)
    return free + torch.cuda.memory_reserved(where) - torch.cuda.memory_allocated(where), total


def _is_out_of_memory(error: BaseException) -> bool:
    """CUDA's own libraries report it by plain errors."""
    reported = isinstance(error, RuntimeError) and re.search("CUDA error: out of memory|ALLOC_FAILED", str(error))
    return isinstance(error, torch.OutOfMemoryError) or bool(reported)


def _checked(spec: Any) -> torch.device:
    cure = "or leave the device out to use the processor"
    try:
        where = torch.device(spec)
    except (RuntimeError, TypeError):
        raise ParameterError(f"There is no device {spec!r}. Name one as 'cuda' or 'cuda:1', {cure}.") from None
    if where.type == "mps":
        raise ParameterError(f"Apple's device 'mps' has no float64, which certifies the answers. Use CUDA, {cure}.")
    if where.type == "cpu":
        return torch.device("cpu")
    if where.type != "cuda":
        raise ParameterError(f"The device {where.type!r} is not supported. Use 'cuda', {cure}.")
    if not (count := torch.cuda.device_count()):
        cause = (
            "finds no GPU. Check its driver" if torch.version.cuda else "is built without CUDA. Install a CUDA build"
        )
        raise ParameterError(f"There is no device '{where}': PyTorch {torch.__version__} {cause}, {cure}.")
    if (where.index or 0) >= count:
        raise ParameterError(f"There is no device '{where}'. Choose from cuda:0 to cuda:{count - 1}.")
    return torch.device("cuda", torch.cuda.current_device() if where.index is None else where.index)
