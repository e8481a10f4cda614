"""A whole model as one graph: its inputs, its steps, its machine and its outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import pandas as pd
from sklearn.base import is_regressor

import mercer
from mercer.export import steps
from mercer.export.columns import Inputs, Table
from mercer.export.encoding import encoded
from mercer.export.graph import Graph, Slabs, UnexportableError
from mercer.export.kernels import KernelTracer, check_kernel
from mercer.export.symbols import INTEGER, NUMBER, TEXT, TRUTH, Value
from mercer.inference.model_parts import ModelParts
from mercer.inference.predictor import Predictor
from mercer.intervals import guess_from, own_intervals
from mercer.machines.base import KernelMachine
from mercer.machines.exported import Answers
from mercer.tables.encoding.encoder import TableEncoder

_LABEL_TYPES = {"i": INTEGER, "u": INTEGER, "f": NUMBER, "b": TRUTH}
_NO_LABEL = {INTEGER: np.iinfo(np.int64).min, NUMBER: np.nan, TRUTH: False, TEXT: ""}
"""For a row whose scores are NaN."""


def exported(model: Any, level: float | None) -> onnx.ModelProto:
    """The graph of a fitted model, or an `UnexportableError` that names what stands in the way."""
    parts, graph = Predictor(model, level=level).parts, Graph()
    inputs = Inputs(graph, Slabs(graph))
    table = _machine_rows(parts, inputs)
    tracer = KernelTracer(table)
    found = parts.machine._exported(tracer)
    if found.labels is not None:
        outputs = _decisions(found)
    elif not is_regressor(model):
        outputs = {"components": found.values}
    else:
        values = found.values[:, 0] if found.is_vector else found.values
        outputs = {"prediction": parts.likelihood.mean(values)}
        if level is not None:
            outputs["lower"], outputs["upper"] = _bounds(parts, tracer, values, level)
    for name, value in zip(outputs, inputs.slabs.joined(list(outputs.values())), strict=True):
        graph.output(name, _labels(graph, found.labels).take(value, 0) if name == "label" else value)
    inputs.sort()
    return graph.model(mercer.__version__)


def _machine_rows(parts: ModelParts, inputs: Inputs) -> Table:
    machine = parts.machine
    if not isinstance(machine, KernelMachine):
        raise UnexportableError(f"{type(machine).__name__}, which is none of Mercer's machines,")
    if not parts.encoder:
        check_kernel(machine._kernel)
    encoder, steps_after = parts.encoder, [step for step in parts.steps if step is not parts.encoder]
    if getattr(machine, "encoder_", None):
        if steps_after or (parts.steps and isinstance(encoder, TableEncoder)):
            raise UnexportableError("A learned kernel that is given a data frame by an earlier step")
        encoder = machine.encoder_  # it has the same columns as any schema before it, and may have scales too
    table = encoded(encoder, inputs) if encoder else _unencoded(parts.first, inputs)
    for step in steps_after:
        table = steps.transformed(step, table)
    return table


def _unencoded(first: Any, inputs: Inputs) -> Table:
    basis = getattr(getattr(first, "_expansion", None), "basis", None)
    if isinstance(basis, pd.DataFrame) and basis.select_dtypes("number").shape != basis.shape:
        return inputs.by_name(basis.columns)
    if isinstance(basis, np.ndarray) and basis.size and isinstance(basis.flat[0], str):
        return inputs.matrix(basis[0].size if basis.ndim == 2 else 1, TEXT)
    # A model from LIBSVM has only its support vectors to tell by.
    return inputs.matrix(int(getattr(first, "n_features_in_", None) or first._expansion.basis.shape[1]))


def _bounds(parts: ModelParts, tracer: KernelTracer, values: Value, level: float) -> tuple[Value, Value]:
    """As `intervals.predict_distribution` gives them, from the machine's `values`."""
    machine = parts.machine
    if len(values.shape) > 1:
        raise UnexportableError("The intervals of several targets")
    intervals = getattr(parts.model, "calibration_", None) or own_intervals(machine)
    std = machine._exported_std(tracer)[:, 0] if parts.tags.std else 1.0
    mean, guess = guess_from(machine, values, std, parts.likelihood)
    width = max((place for place, _, _ in intervals.factors), default=0)
    columns = tracer.columns(slice(width)) if width else None
    return intervals.bounds(mean, intervals.scales(mean, guess, columns), level)


def _decisions(found: Answers) -> dict[str, Value]:
    """The outputs of a machine with labels. A row whose scores are NaN gets the place after the last label."""
    assert found.labels is not None
    name, scores = ("score", found.score) if found.probabilities is None else ("probabilities", found.probabilities)
    is_unknown = np.isnan(np.sum(scores, axis=1) if scores.shape[1:] else scores)
    return {"label": np.where(is_unknown, len(found.labels), found.values), name: scores}


def _labels(graph: Graph, labels: Any) -> Value:
    labels = np.array(labels.tolist())
    dtype = _LABEL_TYPES.get(labels.dtype.kind, TEXT)
    return graph.constant([*(labels.astype(str) if dtype == TEXT else labels).tolist(), _NO_LABEL[dtype]], dtype)
