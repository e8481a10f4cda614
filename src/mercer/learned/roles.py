"""The columns that a learned model treats in a way of their own: the exposure, the time and monotone ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mercer.arguments import argument
from mercer.checks import refuse
from mercer.tables.encoding.columns import Column
from mercer.tables.notices import counted, listed, shown
from mercer.tables.values.dates import are_packed_dates

DIRECTIONS = {"up": 1, "down": -1}
_KIND_WORDS = {"category": "a category", "date": "a date", "text": "text", "sequence": "a sequence"}


@dataclass(frozen=True)
class ColumnRoles:
    """Each by its place among the coded columns."""

    exposure: int | None = None
    time: int | None = None
    monotone: Mapping[int, int] = field(default_factory=dict)
    """1 where the prediction never falls along the column, and −1 where it never rises."""


def check_monotone(monotone: Any) -> None:
    is_mapping = isinstance(monotone, Mapping)
    if not (monotone is None or (is_mapping and all(str(way) in DIRECTIONS for way in monotone.values()))):
        raise refuse("monotone", monotone, 'a dictionary of "up" and "down", such as {"age": "up"}')


def roles_by_name(table: pd.DataFrame, named: Mapping[str, Sequence[Any]]) -> dict[Any, str]:
    """The role of each column that a parameter names. Of two roles, the one that is named first counts."""
    names = list(table.columns)
    return {_name(role, wanted, names): role for role, own in reversed(list(named.items())) for wanted in own}


def given_kinds(table: pd.DataFrame, roles: Mapping[Any, str]) -> dict[str, str]:
    """Kinds for the numeric columns that have a role, lest one be left out as constant or as counting the rows.

    Times such as 201503 are dates.
    """
    return {
        name: "date" if role == "time" and are_packed_dates(table[name].dropna().to_numpy(np.float64)) else "number"
        for name, role in roles.items()
        if table[name].dtype.kind in "iuf"
    }


def find_roles(
    names: Sequence[str], columns: Sequence[Column], exposure: Any, time: Any, monotone: Mapping[Any, str] | None
) -> ColumnRoles:
    """`names` are those of all the table's columns, and `columns` those that are coded."""

    def place(role: str, wanted: Any, kinds: Sequence[str] = ("number",)) -> int:
        name = str(_name(role, wanted, names))
        for number, column in enumerate(columns):
            if column["name"] == name and column["kind"] in kinds:
                return number
        kind = next((_KIND_WORDS[column["kind"]] for column in columns if column["name"] == name), "left out")
        needed = " or ".join(f"{each}s" for each in kinds)
        raise ValueError(f"{argument(role)} needs a column of {needed}, but {shown(name)} is {kind}.")

    roles = ColumnRoles(
        None if exposure is None else place("exposure", exposure),
        None if time is None else place("time", time, ("number", "date")),
        {place("monotone", name): DIRECTIONS[way] for name, way in (monotone or {}).items()},
    )
    if roles.exposure is not None and (roles.exposure == roles.time or roles.exposure in roles.monotone):
        other = argument("time" if roles.exposure == roles.time else "monotone")
        raise ValueError(f"{argument('exposure')} and {other} must be different columns.")
    return roles


def _name(role: str, wanted: Any, names: Sequence[Any]) -> Any:
    """A column is given by its name, or by its position from 0."""
    if not isinstance(wanted, str | int | np.integer):
        raise refuse(role, wanted, "the name or the position of a column of X")
    if wanted in names:
        return wanted
    if not isinstance(wanted, str) and 0 <= wanted < len(names):
        return names[int(wanted)]
    known = listed(list(map(str, names)), 20)
    raise ValueError(f"{argument(role)} asks for the column {shown(wanted)}, but the columns are {known}.")


def check_exposure(exposure: np.ndarray, name: str, y: np.ndarray | None = None) -> None:
    """Refuse an exposure that is missing or negative; and with the targets, events that had none."""
    subject = f"The exposure in column {shown(name)}"
    for fault, is_wrong in (("is missing", np.isnan(exposure)), ("is negative", exposure < 0)):
        if is_wrong.any():
            raise ValueError(f"{subject} {fault} in {counted(int(is_wrong.sum()), 'row')}.")
    if y is None:
        return
    if y.min() < 0:
        raise ValueError(f"With {argument('exposure')} the target is a count or an amount, but one is negative.")
    if n_wrong := int(np.sum((exposure == 0) & (y > 0))):
        raise ValueError(f"{subject} is 0 in {counted(n_wrong, 'row')} with a target above 0: events need exposure.")
    if not exposure.any():
        raise ValueError(f"{subject} is 0 in every row.")
