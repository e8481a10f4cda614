"""The functions that the interpreter knows, on `Lanes` of either precision. Each is good to a few roundings."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from mercer.runtime.lanes import Lanes

# A smaller power of two counts as 0: a product of two values must not be subnormal, which processors handle slowly.
_LEAST_EXPONENT = {4: -61, 8: -501}
# (2^r − 1) / r on [−½, ½]. In float32, a least-squares fit at six Chebyshev nodes is good to 3e-7 with five terms.
_NODES = np.cos(np.pi * (np.arange(6) + 0.5) / 6) / 2
_EXP_SERIES = {
    4: np.polyfit(_NODES, (np.exp2(_NODES) - 1) / _NODES, 4)[::-1].tolist(),
    8: [math.log(2) ** k / math.factorial(k) for k in range(1, 13)],
}
_LOG_TERMS, _SINE_TERMS = {4: 4, 8: 10}, {4: 6, 8: 11}


def _polynomial(x: Lanes, terms: Sequence[float]) -> Lanes:
    """Lowest power first. A long one is split in two, since short chains of multiply-adds overlap."""
    if len(terms) > 8:
        return _polynomial(x * x, terms[1::2]) * x + _polynomial(x * x, terms[::2])
    value = x * terms[-1] + terms[-2]
    for term in terms[-3::-1]:
        value = value * x + term
    return value


def _rounded(x: Lanes, bias: int = 0) -> tuple[Lanes, Lanes]:
    """Integers whose low bits are round(x) + bias, and x − round(x). Adding a large number drops the fraction."""
    large = 1.5 * 2.0 ** np.finfo(x.dtype).nmant + bias
    shifted = x + large
    return shifted.view(), x - (shifted - large)


def _power_and_series(t: Lanes) -> tuple[Lanes, Lanes, float, list[float]]:
    """2^round(t) / unit, which is 0 at the least exponent; the rest of t; the unit; the series times the unit."""
    form, least = np.finfo(t.dtype), _LEAST_EXPONENT[t.dtype.itemsize]
    exponent, rest = _rounded(t.at_least(least), -least)
    unit = 2.0 ** (form.maxexp - 1 + least)
    return (exponent << form.nmant).view(), rest, unit, [unit * term for term in _EXP_SERIES[t.dtype.itemsize]]


def identity(x: Lanes) -> Lanes:
    return x


def square(x: Lanes) -> Lanes:
    return x * x


def cube(x: Lanes) -> Lanes:
    return x * x * x


def reciprocal(x: Lanes) -> Lanes:
    return 1 / x


def sqrt(x: Lanes) -> Lanes:
    return x.call("sqrt")


def absolute(x: Lanes) -> Lanes:
    return x.call("fabs")


def exp2_of_negative(t: Lanes) -> Lanes:
    power, rest, unit, series = _power_and_series(t)
    return _polynomial(rest, [unit, *series]) * power


def exp2(t: Lanes) -> Lanes:
    return exp2_of_negative(t.at_most(np.finfo(t.dtype).maxexp + 1))  # which overflows to infinity


def tanh(x: Lanes) -> Lanes:
    """By way of exp(−2|x|) − 1, which keeps its digits near 0."""
    power, rest, unit, series = _power_and_series(absolute(x) * (-2 / math.log(2)))
    less_one = _polynomial(rest, series) * rest * power + (power * unit - 1)
    return (less_one / (less_one + 2)).call("copysign", x)


def sine_of_half_turns(x: Lanes) -> Lanes:
    """sin(πx)"""
    turns, rest = _rounded(x)
    odd = range(1, 2 * _SINE_TERMS[x.dtype.itemsize], 2)
    value = _polynomial(rest * rest, [(-1) ** (k // 2) * math.pi**k / math.factorial(k) for k in odd]) * rest
    return (value.view() ^ (turns << (8 * x.dtype.itemsize - 1))).view()


def _exponent_and_mantissa(x: Lanes) -> tuple[Lanes, Lanes]:
    """Of a positive number, with the mantissa between √½ and √2."""
    form = np.finfo(x.dtype)
    root = int(np.array(0.5**0.5, x.dtype).view(f"i{x.dtype.itemsize}"))
    shift = (x.view() - root) & -(1 << form.nmant)
    return shift.high_bits(form.nmant), (x.view() - shift).view()


def _log2_near_one(s: Lanes, exponent: Lanes) -> Lanes:
    """exponent + log₂((1 + s) / (1 − s)), by the series of artanh."""
    series = [2 / math.log(2) / (2 * k + 1) for k in range(_LOG_TERMS[s.dtype.itemsize])]
    return _polynomial(s * s, series) * s + exponent


def log2_of_positive(x: Lanes) -> Lanes:
    exponent, mantissa = _exponent_and_mantissa(x)
    return _log2_near_one((mantissa - 1) / (mantissa + 1), exponent)


def log2(x: Lanes) -> Lanes:
    return x.where(">", 0, log2_of_positive(x), x.where("==", 0, -math.inf, math.nan))


def log2_of_one_plus(x: Lanes) -> Lanes:
    """For x ≥ 0. It keeps the digits that 1 + x would lose."""
    exponent, mantissa = _exponent_and_mantissa(x + 1)
    fraction = x.where("<", 0.4, x, mantissa - 1)
    return _log2_near_one(fraction / (fraction + 2), exponent)
