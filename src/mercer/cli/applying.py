"""What predict and evaluate share: a saved model and a file opened for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any


@contextmanager
def model_and_rows(model_path: str, data: str, reading: Any, target: str | None) -> Iterator[tuple[Any, Any, Any]]:
    """The model, the open table, and its rows in batches."""
    from mercer import load
    from mercer.tables.source import open_table
    from mercer.workflow.feeding import Feeder

    if model_path == data == "-":
        raise ValueError("The model and the data cannot both come from standard input.")
    feeder = Feeder(load(model_path))
    if reading.missing is None and feeder.encoder:
        reading = replace(reading, missing=feeder.encoder.missing)

    def batches() -> Iterator[Any]:
        for batch in feeder.batches(source, target):
            source.notes.warn()
            yield batch

    with open_table(data, reading, feeder.expected, labelled=False) as source:
        try:
            yield feeder.model, source, batches()
        finally:
            source.notes.warn()
