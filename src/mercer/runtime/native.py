"""What compiled loops need to call one another by address, and to share counters among threads.

A loop that is called by address is compiled and cached apart from its caller, so the two may lie in different layers.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.ccallback import CFunc

from mercer.runtime.compile_cache import CompileCache
from mercer.runtime.compiled import COMPILED
from mercer.runtime.numba_internals import NO_REFERENCE_COUNTS, array_value, set_cache

LINE_BYTES = 64


def aligned(size: int, dtype: Any, make: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """An array that begins a cache line: a load across two costs double."""
    raw = make(size + LINE_BYTES, dtype)
    skipped = -address_of(raw) % LINE_BYTES // raw.itemsize
    return raw[skipped : skipped + size]


def address_of(array: np.ndarray | None) -> int:
    """The caller keeps the array alive while the address is in use. 0 stands for none."""
    return 0 if array is None else array.ctypes.data


def entry_point(function: Callable[..., None]) -> Callable[[np.dtype], int]:
    """For function(request, space, piece): its address, compiled for work space of a given type."""
    options = {"error_model": "numpy", "fastmath": {"contract"}, **NO_REFERENCE_COUNTS}
    disk = CompileCache(function)

    @cache
    def address(dtype: np.dtype) -> int:
        arguments = types.CPointer(types.int64), types.CPointer(numba.from_dtype(dtype)), types.int64
        compiled: Any = CFunc(function, (arguments, types.void), {}, options)
        set_cache(compiled, disk)
        compiled.compile()
        return compiled.address  # Numba never frees machine code

    return address


def _intrinsic(plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """`plain` stands in under NUMBA_DISABLE_JIT=1, where one thread does all the work."""
    return lambda typed: extending.intrinsic(typed) if COMPILED else plain


def _uncompiled(*_: Any) -> None:
    raise RuntimeError("Only compiled code has addresses.")


def _data(context: Any, builder: ir.IRBuilder, kind: Any, value: Any) -> Any:
    return context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value


@_intrinsic(_uncompiled)
def pointer(_: Any, address: Any, like: Any) -> Any:
    """To numbers of the type that `like` holds or is."""
    kind = types.CPointer(like.instance_type if isinstance(like, types.NumberClass) else like.dtype)
    return kind(types.int64, like), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


@_intrinsic(_uncompiled)
def array_at(_: Any, address: Any, like: Any, size: Any) -> Any:
    """The same as an array, for loops that are also called directly."""
    kind = types.Array(like.instance_type if isinstance(like, types.NumberClass) else like.dtype, 1, "C")

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
        array, itemsize = context.make_array(kind)(context, builder), values[2].type(kind.dtype.bitwidth // 8)
        data = builder.inttoptr(values[0], array.data.type)
        context.populate_array(array, data=data, shape=[values[2]], strides=[itemsize], itemsize=itemsize, meminfo=None)
        return array_value(array)

    return kind(types.int64, like, types.int64), generate


@_intrinsic(_uncompiled)
def ahead(_: Any, start: Any, count: Any) -> Any:
    """The pointer that many entries on."""
    return start(start, types.int64), lambda _, builder, __, values: builder.gep(values[0], [values[1]])


@_intrinsic(_uncompiled)
def recast(_: Any, start: Any, number: Any) -> Any:
    """The same memory as numbers of another type."""
    kind = types.CPointer(number.instance_type)
    return kind(start, number), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(kind)
    )


@_intrinsic(_uncompiled)
def call(_: Any, address: Any, request: Any, space: Any, piece: Any) -> Any:
    """An `entry_point`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        arguments = [_data(context, builder, *each) for each in zip(signature.args[1:], values[1:], strict=True)]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)

    return types.void(types.int64, request, space, types.int64), generate


def _plain_exchange(join: Callable[[int, int], int]) -> Callable[[np.ndarray, int, int], int]:
    def exchange(counters: np.ndarray, place: int, amount: int) -> int:
        before, counters[place] = counters[place], join(counters[place], amount)
        return before

    return exchange


def _atomic(operation: str, join: Callable[[int, int], int]) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        place = builder.gep(_data(context, builder, signature.args[0], values[0]), [values[1]])
        return builder.atomic_rmw(operation, place, values[2], "seq_cst")

    def typed(_: Any, counters: Any, place: Any, amount: Any) -> Any:
        return types.int64(counters, types.int64, types.int64), generate

    return _intrinsic(_plain_exchange(join))(typed)


atomic_add = _atomic("add", lambda old, amount: old + amount)
"""(counters, place, amount): it returns the value before."""
atomic_set = _atomic("xchg", lambda _, new: new)


@_intrinsic(lambda counters, place: counters[place])
def atomic_get(_: Any, counters: Any, place: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        place = builder.gep(_data(context, builder, signature.args[0], values[0]), [values[1]])
        return builder.load_atomic(place, "acquire", 8)

    return types.int64(counters, types.int64), generate


@_intrinsic(lambda: None)
def give_way(_: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def generate(_: Any, builder: ir.IRBuilder, *__: Any) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), [])

    return types.void(), generate


@_intrinsic(lambda: None)
def widest_vectors(_: Any) -> Any:
    """For the loops of the calling function. LLVM would use half of AVX-512's width."""

    def generate(_: Any, builder: ir.IRBuilder, *__: Any) -> None:
        attributes = builder.function.attributes
        attributes.update(['"prefer-vector-width"="512"'])  # `add` takes only those that llvmlite lists
        attributes.add("noinline")  # its caller's preference would apply

    return types.void(), generate
