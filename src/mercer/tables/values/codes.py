"""Numbers that stand for "not measured", such as −999."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from mercer.arguments import argument
from mercer.tables.cells import spell
from mercer.tables.notices import Notes, counted, shown

_USUAL = (-99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -999.25, -9999.0, -9999.9, -99999.0, -999999.0)
_MOST_AT_ONE_END = 4  # as with 97, 98 and 99 in a survey, and a slip of the pen
_FAR = 2  # times the range of the other values


def find_code(values: np.ndarray, name: object, missing: Sequence[str] | None, notes: Notes) -> float | None:
    """A usual code, unless the user has said what is missing. Other far values may be real, and only get a notice."""
    if missing is not None and not any(map(spell, missing)):
        return None
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    code = None
    if missing is None and counts.sum() >= 10 and _begins_with_usual_code(levels):
        subject = f"{levels[0]:g} in column {shown(name)} ({counted(int(counts[0]), 'row')})"
        cure = f"if it is real, give {argument('missing', '')}"
        notes.add(f"{subject} lies far below the other values and counts as missing; {cure}")
        code, levels, counts = float(levels[0]), levels[1:], counts[1:]
    for place in np.flatnonzero(_far(levels) & (counts > 1)):
        value = spell(levels[place])
        subject = f"{value} in column {shown(name)} ({counted(int(counts[place]), 'row')})"
        cure = f"if it stands for no value, give {argument('missing', value)}"
        notes.add(f"{subject} lies far from the other values; {cure}")
    return code


def _begins_with_usual_code(levels: np.ndarray) -> bool:
    return len(levels) > 3 and levels[0] in _USUAL and (levels[1] >= 0 or levels[1] - levels[0] > np.ptp(levels[1:]))


def _far(levels: np.ndarray) -> np.ndarray:
    """Which of the sorted, distinct values stand apart at either end."""
    n = len(levels)
    far = np.zeros(n, bool)
    for below, above in product(range(_MOST_AT_ONE_END + 1), repeat=2):
        if n - below - above < max(4, below + above + 1):
            continue
        low, high = float(levels[below]), float(levels[n - above - 1])
        reach = _FAR * (high - low)
        if (not below or levels[below - 1] < low - reach) and (not above or levels[n - above] > high + reach):
            far[:below] = far[n - above :] = True
    # Among amounts, one negative value stands apart however widely they spread.
    if n > 10 and levels[0] < 0 <= levels[1]:
        far[0] |= levels[1] - levels[0] > 5 * np.median(np.diff(levels[1 : 1 + max(10, n // 10)]))
    return far
