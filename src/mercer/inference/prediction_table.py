"""Predictions for all the rows of a table, as `predict` returns and writes them."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from typing import Any

from mercer.files import PathLike
from mercer.inference.batches import open_rows
from mercer.inference.predictor import Predictor
from mercer.outputs import check_csv_name, check_outputs
from mercer.tables.matching import find_column
from mercer.tables.options import ReadOptions
from mercer.tables.writing import beside, csv_writer


def predict_in_batches(
    model: Any,
    data: Any,
    reading: ReadOptions,
    *,
    output: PathLike | None,
    proba: bool,
    positive: Any,
    threshold: float | None,
    level: float | None,
    quantiles: Sequence[float] | None,
    keep: Sequence[Any],
    verbatim: bool,
) -> Generator[dict[str, Any], None, None]:
    """The columns for one batch of rows after another. They go to the `output` too, which is complete at the end."""
    check_csv_name(output)
    check_outputs([output], [model, data, reading.labels])
    writing = nullcontext() if output is None else csv_writer(output, verbatim)
    with writing as writer, open_rows(model, data, reading, names_columns=bool(keep)) as rows:
        predictor = Predictor(rows.model, positive, threshold, level, quantiles)
        for batch in rows.batches:
            kept = dict.fromkeys(find_column(list(batch.cells), name, "keep", rows.source.notes) for name in keep)
            columns = beside(batch.cells[list(kept)], predictor.columns(batch.inputs, proba or level is not None))
            if writer:
                writer.write(predictor.spelled(columns))
            yield columns
