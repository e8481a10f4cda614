"""Data with at most 256 evenly spaced values, as pixels, counts and indicators have, as small integers.

Several of those make a 32-bit *word*, and the processor multiplies words as fast as single floats, and exactly.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from mercer.runtime.compiled import COMPILED, reduction
from mercer.runtime.lanes import Lanes
from mercer.runtime.native import widest_vectors
from mercer.runtime.processor import FEATURES
from mercer.samples import Samples, as_dense

_HAS_BYTES = not FEATURES.isdisjoint({"avx512vnni", "avxvnni"})
# Without products of bytes, AVX-512's floats are as fast as its pairs of 16 bits.
PER_WORD = 0 if not COMPILED else 4 if _HAS_BYTES else 2 if "avx2" in FEATURES and "avx512f" not in FEATURES else 0
# Bytes are multiplied as signed times unsigned. So they are kept less 128, and a panel has their top bits inverted.
INTEGER, SHIFT, FLIP = (np.int8, 128, 0x80808080) if _HAS_BYTES else (np.int16, 0, 0)
_LEVELS = 256
_NARROWEST, _WIDEST = 48, 8192  # columns: fewer gain too little; with more, the fused route does not apply
_SAMPLED_VALUES = 1 << 14
_ROUNDING = 2.0**-23  # of the range: the data may have been in float32


class Lattice(NamedTuple):
    """The values origin + step · level."""

    origin: float
    step: float
    slack: float
    """How far from a level a value may lie, in steps."""

    @classmethod
    def of(cls, X: Samples) -> Lattice | None:
        """The one that a sample lies on. Whether all rows do shows when they are quantised."""
        if not PER_WORD or not _NARROWEST <= X.shape[1] <= _WIDEST:
            return None
        values = np.unique(as_dense(X[:: X.shape[0] * X.shape[1] // _SAMPLED_VALUES + 1]))
        if not 1 < len(values) <= _LEVELS or not np.isfinite(values).all():
            return None
        levels = (values[-1] - values[0]) / np.diff(values).min()
        if levels > _LEVELS - 0.5:
            return None
        lattice = cls(values[0], (values[-1] - values[0]) / round(levels), _ROUNDING * levels)
        places = (values - lattice.origin) / lattice.step
        return lattice if np.abs(places - places.round()).max() <= lattice.slack else None


@reduction
def quantise(X: np.ndarray, origin: float, step: float, slack: float, out: np.ndarray, sums: np.ndarray) -> bool:
    """Write each level less SHIFT, and each row's sum of levels and of their squares. False if a value is off."""
    widest_vectors()
    per_step = 1 / step
    for i in range(len(X)):
        off, total, squares = np.int32(0), np.int32(0), np.int32(0)
        for k in range(X.shape[1]):
            place = (X[i, k] - origin) * per_step
            nearest = np.rint(min(max(place, 0.0), _LEVELS - 1.0))
            level = np.int32(nearest)
            off = np.int32(off + (abs(place - nearest) > slack))
            total, squares = np.int32(total + level), np.int32(squares + level * level)
            out[i, k] = level - SHIFT
        if off:
            return False
        sums[i, 0], sums[i, 1] = total, squares
    return True


def add_products(total: Lanes, row: Lanes, panel: Lanes) -> Lanes:
    """total + Σ row · panel within each word."""
    builder, size = total.builder, 16 if "avx512vnni" in FEATURES else 8
    words = ir.VectorType(ir.IntType(32), size)
    if _HAS_BYTES:
        name, operands = f"llvm.x86.avx512.vpdpbusd.{32 * size}", [words] * 3
    else:
        name, operands = "llvm.x86.avx2.pmadd.wd", [ir.VectorType(ir.IntType(16), 2 * size)] * 2
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(words, operands), name)
    given, parts = [total, panel.view(), row.view()][-len(operands) :], []
    for first in range(0, 16, size):
        some = ir.VectorType(ir.IntType(32), size)(list(range(first, first + size)))
        values = [builder.bitcast(builder.shuffle_vector(each.value, each.value, some), operands[0]) for each in given]
        parts.append(builder.call(function, values))
    joined = Lanes(builder, builder.shuffle_vector(parts[0], parts[-1], total.value.type(list(range(16)))))
    return joined if _HAS_BYTES else total + joined
