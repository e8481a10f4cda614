"""A cache line of numbers as one value in compiled code, which LLVM keeps in the processor's vector registers.

Numba vectorises innermost loops alone, and compiles each one slowly. These classes emit LLVM's instructions directly:
Python code that works on `Lanes` runs once, while Numba compiles, and leaves those instructions behind.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from mercer.runtime.native import LINE_BYTES

QUAD_BYTES = 16
_WORD = ir.IntType(32)
_TYPES = {"float": "f4", "double": "f8", "i32": "i4", "i64": "i8"}


class Lanes:
    """Floats, or their bits as integers. Plain numbers are repeated to match. A product fuses with a following sum."""

    def __init__(self, builder: ir.IRBuilder, value: Any) -> None:
        self.builder, self.value = builder, value
        element = value.type.element
        self.is_float = not isinstance(element, ir.IntType)
        self.dtype = np.dtype(_TYPES[str(element)])

    def _raw(self, other: Lanes | float) -> Any:
        return other.value if isinstance(other, Lanes) else self.value.type(self.dtype.type(other).item())

    def filled(self, number: Any) -> Lanes:
        """Lanes of this type that all hold a plain number, or one of LLVM's integers."""
        if not isinstance(number, ir.Value):
            return Lanes(self.builder, self._raw(number))
        return _repeated(self.builder, self.builder.trunc(number, self.value.type.element), self.value.type.count)

    def _joined(self, name: str, left: Lanes | float, right: Lanes | float) -> Lanes:
        name, flags = ("f" + name, {"flags": ["contract"]}) if self.is_float else (name, {})
        return Lanes(self.builder, getattr(self.builder, name)(self._raw(left), self._raw(right), **flags))

    def __add__(self, other: Lanes | float) -> Lanes:
        return self._joined("add", self, other)

    def __sub__(self, other: Lanes | float) -> Lanes:
        return self._joined("sub", self, other)

    def __mul__(self, other: Lanes | float) -> Lanes:
        return self._joined("mul", self, other)

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return self._joined("div", self, other)

    def __rtruediv__(self, other: float) -> Lanes:
        return self._joined("div", other, self)

    def __lshift__(self, places: int) -> Lanes:
        return self._joined("shl", self, places)

    def __and__(self, other: int) -> Lanes:
        return self._joined("and_", self, other)

    def __xor__(self, other: Lanes | int) -> Lanes:
        return self._joined("xor", self, other)

    def where(self, relation: str, other: Lanes | float, then: Lanes | float, otherwise: Lanes | float) -> Lanes:
        """`then` in the lanes where this stands in that relation to `other`, which NaN never does."""
        holds = self.builder.fcmp_ordered(relation, self.value, self._raw(other))
        return Lanes(self.builder, self.builder.select(holds, self._raw(then), self._raw(otherwise)))

    def at_least(self, other: Lanes | float) -> Lanes:
        return self.where("<", other, other, self)

    def at_most(self, other: Lanes | float) -> Lanes:
        return self.where(">", other, other, self)

    def any_below(self, other: Lanes) -> Any:
        mask = ir.IntType(self.value.type.count)
        below = self.builder.bitcast(self.builder.fcmp_ordered("<", self.value, other.value), mask)
        return self.builder.icmp_unsigned("!=", below, mask(0))

    def call(self, name: str, *others: Lanes) -> Lanes:
        """One of LLVM's own functions, such as sqrt."""
        kind, values = self.value.type, [each.value for each in (self, *others)]
        name = f"llvm.{name}.v{kind.count}f{8 * self.dtype.itemsize}"
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind] * len(values)), name
        )
        return Lanes(self.builder, self.builder.call(function, values))

    def high_bits(self, places: int) -> Lanes:
        """Integers shifted right by that many places, as floats. AVX2 can convert none but 32-bit ones."""
        words = self.value
        if self.dtype.itemsize == 8:
            words = self.builder.trunc(self._joined("lshr", self, 32).value, ir.VectorType(_WORD, words.type.count))
        shifted = self.builder.ashr(words, words.type(places % 32))
        return Lanes(self.builder, self.builder.sitofp(shifted, self.view().value.type))

    def view(self) -> Lanes:
        """Floats as their bits, or bits as floats."""
        floats = ir.FloatType() if self.dtype.itemsize == 4 else ir.DoubleType()
        element = ir.IntType(8 * self.dtype.itemsize) if self.is_float else floats
        return Lanes(self.builder, self.builder.bitcast(self.value, ir.VectorType(element, self.value.type.count)))


def _repeated(builder: ir.IRBuilder, scalar: Any, count: int) -> Lanes:
    one = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, _WORD(0))
    return Lanes(builder, builder.shuffle_vector(one, one, ir.VectorType(_WORD, count)(0)))


def transposed(rows: list[Flat], count: Any = None) -> list[Lanes]:
    """The first `QUAD_BYTES` of a row for each lane, as columns. With `count`, columns from that one on are 0.

    Shuffles are cheap only within such quads. So the loads put each row's quad where it will end up, and each stage
    then interleaves pairs of values within their quads.
    """
    builder, size, lanes = rows[0].builder, QUAD_BYTES // rows[0].itemsize, len(rows)
    quads = [Flat(builder, row.pointer, row.itemsize, size).load(count).value for row in rows]
    values = [_concatenated(builder, quads[first::size]) for first in range(size)]
    half, numbers = size // 2, ir.VectorType(_WORD, lanes)
    lower = [lane - lane % size + lane % size // 2 + lanes * (lane % 2) for lane in range(lanes)]
    masks = numbers(lower), numbers([place + half for place in lower])
    for _ in range(size.bit_length() - 1):
        values = [builder.shuffle_vector(values[k], values[k + half], mask) for k in range(half) for mask in masks]
    return [Lanes(builder, value) for value in values]


def _concatenated(builder: ir.IRBuilder, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        count = 2 * vectors[0].type.count
        both = ir.VectorType(_WORD, count)(list(range(count)))
        vectors = [builder.shuffle_vector(*pair, both) for pair in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]


class Flat:
    """A contiguous array. No bounds are checked. A position is a sum of integers, known now or only at run time."""

    def __init__(self, builder: ir.IRBuilder, pointer: Any, itemsize: int, lanes: int | None = None) -> None:
        self.builder, self.pointer, self.itemsize = builder, pointer, itemsize
        self.lanes = lanes or LINE_BYTES // itemsize

    def by_lines(self, lines: int) -> Flat:
        """The same, with that many cache lines as one value. Their instructions alternate, which hides latency."""
        return Flat(self.builder, self.pointer, self.itemsize, lines * LINE_BYTES // self.itemsize)

    def at(self, position: Any, times: Any = 1) -> Flat:
        """The part from position · times on."""
        offset = self.builder.mul(_integer(self.builder, position), _integer(self.builder, times))
        return Flat(self.builder, self.builder.gep(self.pointer, [offset], inbounds=True), self.itemsize, self.lanes)

    def line(self, number: Any) -> Flat:
        return self.at(number, self.lanes)

    def aligned(self) -> Flat:
        """The part from the first cache line that begins in it: a load across two costs double."""
        address = self.builder.ptrtoint(self.pointer, cgutils.intp_t)
        ahead = self.builder.and_(self.builder.neg(address), address.type(LINE_BYTES - 1))
        return self.at(self.builder.udiv(ahead, address.type(self.itemsize)))

    def scalar(self) -> Any:
        return self.builder.load(self.pointer)

    def is_set(self) -> Any:
        return self.builder.fcmp_ordered("!=", self.scalar(), self.pointer.type.pointee(0))

    def repeated(self) -> Lanes:
        return _repeated(self.builder, self.scalar(), self.lanes)

    def _as(self, count: int) -> Any:
        return self.builder.bitcast(self.pointer, ir.VectorType(self.pointer.type.pointee, count).as_pointer())

    def load(self, count: Any = None) -> Lanes:
        """With `count`, floats from that lane on are not read, and are 0."""
        builder, address = self.builder, self._as(self.lanes)
        if count is None:
            return Lanes(builder, builder.load(address, align=self.itemsize))
        kind, limits = address.type.pointee, _repeated(builder, builder.trunc(count, _WORD), self.lanes).value
        operands = [
            address,
            _WORD(self.itemsize),
            builder.icmp_signed("<", limits.type(list(range(self.lanes))), limits),
        ]
        name, zeros = f"llvm.masked.load.v{self.lanes}f{8 * self.itemsize}.p0", kind(0.0)
        signature = ir.FunctionType(kind, [each.type for each in (*operands, zeros)])
        return Lanes(
            builder, builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [*operands, zeros])
        )

    def store(self, values: Lanes) -> None:
        self.builder.store(values.value, self._as(self.lanes), align=self.itemsize)

    def copy_from(self, other: Flat, count: Any) -> None:
        cgutils.raw_memcpy(self.builder, self.pointer, other.pointer, count, self.itemsize)

    def accumulate(self, values: Lanes) -> None:
        """Add lanes of either precision to this array of float64."""
        address = self._as(values.value.type.count)
        widened = self.builder.fpext(values.value, address.type.pointee)
        self.builder.store(self.builder.fadd(self.builder.load(address, align=8), widened), address, align=8)


class Variable:
    """Lanes that change as a loop runs."""

    def __init__(self, start: Lanes) -> None:
        self.builder, self.slot = start.builder, cgutils.alloca_once(start.builder, start.value.type)
        self.set(start)

    def get(self) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.slot))

    def set(self, values: Lanes) -> None:
        self.builder.store(values.value, self.slot)


def _integer(builder: ir.IRBuilder, value: Any) -> Any:
    return cgutils.intp_t(value) if isinstance(value, int) else builder.sext(value, cgutils.intp_t)


@contextmanager
def counting(builder: ir.IRBuilder, count: Any) -> Iterator[Any]:
    """A loop over range(count). It is not unrolled, which would gain nothing and take long to compile."""
    count, before = _integer(builder, count), builder.block
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(builder.icmp_signed(">", count, count.type(0)), body, after)
    builder.position_at_end(body)
    index = builder.phi(count.type)
    index.add_incoming(count.type(0), before)
    yield index
    following = builder.add(index, count.type(1), flags=["nsw"])
    index.add_incoming(following, builder.block)
    hint = builder.module.add_metadata([body.name])  # a loop's hints are a node that begins with itself
    hint.operands = hint, builder.module.add_metadata(["llvm.loop.unroll.disable"])
    builder.cbranch(builder.icmp_signed("<", following, count), body, after).set_metadata("llvm.loop", hint)
    builder.position_at_end(after)


def emitted(emit: Callable[..., None]) -> Any:
    """Make emit(builder, *arguments) callable from compiled code. It gets memory as `Flat`, and integers as LLVM's."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        def unpacked(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.CPointer):
                return Flat(builder, value, kind.dtype.bitwidth // 8)
            if not isinstance(kind, types.Array):
                return context.cast(builder, value, kind, types.intp)
            return Flat(builder, context.make_array(kind)(context, builder, value).data, kind.dtype.bitwidth // 8)

        emit(builder, *map(unpacked, signature.args[0], cgutils.unpack_tuple(builder, arguments[0])))

    def typed(_: Any, *arguments: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(arguments)), generate

    typed.__name__ = emit.__name__
    return extending.intrinsic(typed)
