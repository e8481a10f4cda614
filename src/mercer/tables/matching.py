"""Finding a model's columns in a new table, and a column that a user names."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

from mercer.arguments import UsageError, argument
from mercer.tables.cells import are_positions, default_names, name_key
from mercer.tables.notices import Notes, counted, listed, shown


def match_columns(
    given: Sequence[Any], layout: Sequence[str], needed: Sequence[str], target: str | None, notes: Notes
) -> dict[str, Any]:
    """For those of the training table's columns (`layout`) that are there, the name that they have now.

    Columns are matched by name. Only if either table has no names are they matched by position.
    """
    given = list(given)
    found = _by_name(given, layout)
    numbered = given in (default_names(len(given)), list(range(len(given))))
    if not numbered and all(name in found for name in needed):
        return found
    if not (are_positions(given) or are_positions([name for name in layout if name != target])):
        absent = [name for name in needed if name not in found]
        spare = [name for name in given if name not in found.values()]
        subject = f"column {listed(absent)} is" if len(absent) == 1 else f"columns {listed(absent)} are"
        unnamed = f". If the first row is data, give {argument('header', False)}" if notes.path and not found else ""
        raise notes.error(f"the model's {subject} missing{_hint(absent[0], spare) or unnamed}")
    used = set(needed)
    orders = [layout, [n for n in layout if n != target], [n for n in layout if n in used or n == target], needed]
    order = next((order for order in orders if len(order) == len(given)), None)
    if order is None:
        with_target = f", or {len(layout)} with the target" if target in layout else ""
        cause = f"there {'is' if len(given) == 1 else 'are'} {counted(len(given), 'column')}"
        raise notes.error(f"{cause}, but the model takes {len(orders[1])}{with_target}, and no names tell them apart")
    if notes.path and not (numbered and are_positions(layout)):
        notes.add(
            f"columns are matched by position, as {'this file' if numbered else 'the model'} has no names for them"
        )
    return dict(zip(order, given, strict=True))


def find_column(names: Sequence[str], wanted: Any, given_as: str, notes: Notes) -> str:
    """The column that a user means by a name, in any letter case, or by a position from 1, in the argument named."""
    wanted = str(wanted)
    if found := _by_name(list(names), [wanted]):
        return found[wanted]
    if wanted.isascii() and wanted.isdigit() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    hint = _hint(wanted, names) or f". The columns are {listed(names, 20)}"
    raise notes.error(f"{argument(given_as)} asks for column {shown(wanted)}, which is not there{hint}")


def find_choices(names: Sequence[str], wanted: Mapping[Any, str], given_as: str, notes: Notes) -> dict[str, str]:
    """An argument's choice for each column that it names. Two names for one column must not disagree."""
    chosen: dict[str, str] = {}
    for spelling, choice in wanted.items():
        name = find_column(names, spelling, given_as, notes)
        if chosen.setdefault(name, choice) != choice:
            raise UsageError(f"{argument(given_as)}: {shown(name)} cannot be both {chosen[name]} and {choice}.")
    return chosen


def common_columns(first: Sequence[Any], second: Sequence[Any], notes: Notes) -> dict[Any, Any]:
    """For each column of one table that another has too, its name there. The rest get a notice.

    Columns are matched by name. Only if either table has no names, and both are equally wide, by position.
    """
    first, second = list(first), list(second)
    if are_positions(first) or are_positions(second):
        if len(first) != len(second):
            cause = f"The tables have {len(first)} and {len(second)} columns, and no names tell which are in common."
            raise notes.error(cause)
        return dict(zip(first, second, strict=True))
    found = _by_name(second, list(map(str, first)))
    common = {name: found[str(name)] for name in first if str(name) in found}
    if not common:
        raise notes.error(f"The tables have no column in common: one has {listed(first)}, the other {listed(second)}.")
    for which, names, used in ("first", first, set(common)), ("second", second, set(common.values())):
        if spare := [name for name in names if name not in used]:
            notes.add(f"left out: {listed(spare)} as only in the {which} table")
    return common


def _by_name(given: list[Any], wanted: Sequence[str]) -> dict[str, Any]:
    exact, claimed = {str(name): name for name in given}, set(wanted)
    loose = {name_key(name): name for name in reversed(given) if str(name) not in claimed}
    matches = ((name, exact[name] if name in exact else loose.pop(name_key(name), None)) for name in wanted)
    return {name: match for name, match in matches if match is not None}


def _hint(wanted: str, names: Sequence[Any]) -> str:
    keys = {name_key(name): name for name in names[:1000]}
    close = difflib.get_close_matches(name_key(wanted), keys, 1, 0.75)
    return f". Is {shown(keys[close[0]])} meant?" if close else ""
