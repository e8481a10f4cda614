"""The one unit of a column of numbers: which it is, and which spellings mean it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from mercer.tables.values.durations import hours_in
from mercer.tables.values.numbers import DURATION, Reading

_SPELLINGS = {
    "$": "usd us$ dollar",
    "€": "eur euro",
    "£": "gbp",
    "¥": "jpy yen",
    "₹": "inr rs rs.",
    "%": "‰",  # both are read as fractions
    "kg": "kilo",
    "g": "gram",
    "lb": "pound",
    "m": "meter metre",
    "mi": "mile",
    "ft": "foot feet",
    "in": "inch inche",
    "l": "liter litre",
    "°c": "c",
    "°f": "f",
    "km/h": "kmh kph",
    "yr": "year",
    "mo": "month",
    "wk": "week",
    "d": "day",
    "h": "hr hour",
    "min": "minute",
    "s": "sec second",
}
_USUAL = {other: usual for usual, others in _SPELLINGS.items() for other in others.split()}


def unit_key(unit: str) -> str:
    """Equal for two spellings of a unit, such as lb and LBS. The case of a prefix counts, as in mW and MW."""
    key = unit.casefold()
    if len(key) > 2 and key.isalpha():
        key = key.removesuffix("s")
    if key in _USUAL:
        return _USUAL[key]
    return unit[0] + key[1:] if len(key) == 2 and key[0] == "m" and key != "mi" else key


def column_unit(readings: Sequence[Reading | None], counts: Iterable[int], joins_times: bool = True) -> str:
    """The unit that a column's numbers carry. With `joins_times`, several units of time make it one of durations."""
    totals: Counter[str] = Counter()
    for reading, count in zip(readings, counts, strict=True):
        if reading:
            totals[reading.unit] += count
    times = {unit: count for unit, count in totals.items() if unit == DURATION or hours_in(unit)}
    if joins_times and len(set(map(hours_in, times))) > 1 and sum(times.values()) > totals.total() / 2:
        return DURATION
    # Letters after a few bare numbers, as in 12k, may change their meaning. A sign such as $ is often just left off.
    units = [unit for unit, _ in totals.most_common()]
    signs = [unit for unit in units if unit == DURATION or (unit and not unit[-1].isalnum())]
    return next(filter(None, units[:1] + signs), "")


def in_unit(reading: Reading | None, unit: str) -> Reading | None:
    """A cell's reading in its column's unit, or None if it has another."""
    if reading is None or reading.unit in ("", unit) or unit_key(reading.unit) == unit_key(unit):
        return reading
    if unit == DURATION and (hours := hours_in(reading.unit)):
        return Reading(reading.point * hours, reading.comma * hours, reading.mark, DURATION)
    return None
