"""The ways to write yes and no."""

from __future__ import annotations

from typing import Any

from mercer.tables.cells import folded, spell

# Beside the English words are those that spreadsheets in other languages write.
_YES = ("1", "true", "t", "yes", "y", "on", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si")
_NO = ("0", "false", "f", "no", "n", "off", "falsch", "nein", "faux", "non", "falso")
_FLAGS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def read_flag(cell: Any) -> bool | None:
    """Whether a cell says yes or no. None if it says neither."""
    return _FLAGS.get(folded(spell(cell)))
