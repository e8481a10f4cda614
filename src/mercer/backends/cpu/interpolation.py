"""Sums of values that are looked up in a table, between whose entries they are interpolated."""

from __future__ import annotations

import numpy as np

from mercer.runtime.compiled import loop


def interpolated_sums(positions: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Rows × outputs. `table` is entries × outputs, and `positions` rows × terms, each below the last entry."""
    sums = np.zeros((len(positions), table.shape[1]))
    _gather(np.ascontiguousarray(positions), np.require(table, np.float64, ["C", "W"]), sums)
    return sums


def spread_over_entries(positions: np.ndarray, values: np.ndarray, n_entries: int) -> np.ndarray:
    """The transpose of `interpolated_sums`: entries × outputs, from `values` of rows × outputs."""
    table = np.zeros((n_entries, values.shape[1]))
    _scatter(np.ascontiguousarray(positions), np.ascontiguousarray(values), table)
    return table


@loop
def _gather(positions: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    for row in range(positions.shape[0]):
        for term in range(positions.shape[1]):
            entry = int(positions[row, term])
            share = positions[row, term] - entry
            for output in range(table.shape[1]):
                sums[row, output] += (1 - share) * table[entry, output] + share * table[entry + 1, output]


@loop
def _scatter(positions: np.ndarray, values: np.ndarray, table: np.ndarray) -> None:
    for row in range(positions.shape[0]):
        for term in range(positions.shape[1]):
            entry = int(positions[row, term])
            share = positions[row, term] - entry
            for output in range(table.shape[1]):
                table[entry, output] += (1 - share) * values[row, output]
                table[entry + 1, output] += share * values[row, output]
