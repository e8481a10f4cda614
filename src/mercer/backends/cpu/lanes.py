"""Sixteen float32 numbers as one value in compiled code, which LLVM keeps in the processor's vector registers.

Numba vectorises innermost loops alone, so a loop that keeps a patch of a matrix product in registers needs these.
Arrays are flat and contiguous, and no bounds are checked. Each function gives its signature and the code to emit.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

from mercer.backends.cpu.maps import LEAST_32, ROUNDER_32, SERIES_32

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _FLOATS)


_lanes = _Lanes()
intrinsic: Any = extending.intrinsic  # its annotations describe the definition, not the call


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any = _FLOATS) -> Any:
    """Where the first two arguments, an array and a position, point."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]], inbounds=True), vector.as_pointer())


def _multiply_add(builder: Any, *terms: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    return builder.call(get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), terms)


def _repeated(builder: Any, number: Any) -> Any:
    one = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, _INTEGERS(0))


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, values), emit


@intrinsic
def accumulate(_: Any, sums: Any, position: Any, values: Any) -> Any:
    """Add to an array of float64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, _DOUBLES)
        total = builder.fadd(builder.load(address, align=8), builder.fpext(arguments[2], _DOUBLES))
        builder.store(total, address, align=8)

    return types.void(sums, types.intp, values), emit


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    return _lanes(types.float32), lambda context, builder, signature, arguments: _repeated(builder, arguments[0])


@intrinsic
def times(_: Any, left: Any, right: Any) -> Any:
    return _lanes(left, right), lambda context, builder, signature, arguments: builder.fmul(*arguments)


@intrinsic
def plus_times(_: Any, total: Any, number: Any, values: Any) -> Any:
    """total + number · values"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _multiply_add(builder, _repeated(builder, arguments[1]), arguments[2], arguments[0])

    return _lanes(total, types.float32, values), emit


@intrinsic
def exp2(_: Any, exponents: Any) -> Any:
    """2^t, by the method and the series of `maps`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (t,), least, rounder = arguments, _FLOATS(LEAST_32), _FLOATS(ROUNDER_32 - 127)
        t = builder.select(builder.fcmp_ordered(">", t, least), t, least)
        shifted = builder.fadd(t, rounder)
        rest, value = builder.fsub(t, builder.fsub(shifted, rounder)), _FLOATS(float(SERIES_32[-1]))
        for term in (*map(float, SERIES_32[-2::-1]), 1.0):
            value = _multiply_add(builder, value, rest, _FLOATS(term))
        exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _INTEGERS(23))
        return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)

    return _lanes(exponents), emit
