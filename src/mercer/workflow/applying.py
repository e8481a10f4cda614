"""A saved model, and a file opened for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mercer.libsvm.rows import stack
from mercer.persistence.file import load
from mercer.tables.options import ReadOptions
from mercer.tables.source import Source, open_table
from mercer.workflow.feeding import Batch, Feeder


@contextmanager
def model_and_rows(
    model_path: str, data: str, reading: ReadOptions, target: str | None
) -> Iterator[tuple[Any, Source, Iterator[Batch]]]:
    """The model, the open table, and its rows in batches."""
    if model_path == data == "-":
        raise ValueError("The model and the data cannot both come from standard input.")
    feeder = Feeder(load(model_path))
    if reading.missing is None and feeder.encoder:
        reading = replace(reading, missing=feeder.encoder.missing)

    def batches() -> Iterator[Batch]:
        for batch in feeder.batches(source, target):
            source.notes.warn()
            yield batch

    with open_table(data, reading, feeder.expected, labelled=False) as source:
        try:
            yield feeder.model, source, batches()
        finally:
            source.notes.warn()


def joined(batches: Iterable[Batch], source: Source) -> Batch:
    """All rows at once."""
    batches = list(batches)
    if not sum(len(batch.cells) for batch in batches):
        raise source.notes.error("there are no rows")
    parts = [batch.X for batch in batches]
    if any(map(sparse.issparse, parts)):
        X = stack([sparse.csr_array(part) for part in parts])
    else:
        X = pd.concat(parts) if isinstance(parts[0], pd.DataFrame) else np.concatenate(parts)
    return Batch(X, pd.concat(batch.cells for batch in batches), batches[0].target)
