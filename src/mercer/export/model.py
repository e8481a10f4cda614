"""A whole model as one graph: its inputs, its steps, its machine and its outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from sklearn.base import is_regressor

import mercer
from mercer.export.columns import Inputs, Table
from mercer.export.encoding import without_infinity
from mercer.export.graph import Graph, Slabs, UnexportableError
from mercer.export.kernels import KernelTracer, check_kernel
from mercer.export.steps import Rows, table_for, transformed
from mercer.export.symbols import INTEGER, NUMBER, TEXT, TRUTH, Value
from mercer.export.wrappers import WRAPPERS
from mercer.inference.model_parts import ModelParts
from mercer.inference.predictor import Predictor
from mercer.intervals import guess_from, own_intervals
from mercer.machines.base import KernelMachine
from mercer.machines.exported import Answers
from mercer.tables.encoding.schema import Schema

_LABEL_TYPES = {"i": INTEGER, "u": INTEGER, "f": NUMBER, "b": TRUTH}
_NO_LABEL = {INTEGER: np.iinfo(np.int64).min, NUMBER: np.nan, TRUTH: False, TEXT: ""}
"""For a row whose scores are NaN."""


def exported(model: Any, level: float | None) -> onnx.ModelProto:
    """The graph of a fitted model, or an `UnexportableError` that names what stands in the way."""
    graph = Graph()
    inputs = Inputs(graph, Slabs(graph))
    if level is None:
        found = _answers(model, inputs)
        outputs = _values(found, is_regressor(model)) if found.labels is None else _decisions(found)
    else:
        outputs = _with_bounds(Predictor(model, level=level).parts, inputs, level)
    for name, value in zip(outputs, inputs.slabs.joined(list(outputs.values())), strict=True):
        graph.output(name, _labels(graph, found.labels).take(value, 0) if name == "label" else value)
    inputs.sort()
    return graph.model(mercer.__version__)


def _answers(model: Any, rows: Rows) -> Answers:
    """Those of a machine with all that is around it. A regression's are in the target's units."""
    parts = ModelParts(model)
    if wrapper := WRAPPERS.get(type(parts.machine)):
        return wrapper(parts.machine, _prepared(parts.steps, rows), _answers)
    tracer = _tracer(parts, rows)
    found = parts.machine._exported(tracer)
    return found._replace(values=parts.likelihood.mean(found.values)) if found.labels is None else found


def _prepared(steps: list[Any], rows: Rows) -> Rows:
    for step in steps:
        rows = transformed(step, rows)
    return rows


def _tracer(parts: ModelParts, rows: Rows) -> KernelTracer:
    """For the rows as the machine's kernel gets them."""
    machine, steps = parts.machine, parts.steps
    if not isinstance(machine, KernelMachine):
        raise UnexportableError(f"{type(machine).__name__}, which is none of Mercer's machines,")
    if encoder := getattr(machine, "encoder_", None):  # it has the columns of a schema before it, and may have scales
        steps = [*(step for step in steps if not isinstance(step, Schema)), encoder]
    rows = _prepared(steps, rows)
    for each in machine._by_target or [machine]:
        check_kernel(each._kernel)
    table = table_for(machine, rows)
    if parts.tags.takes_tables and machine.kernel is None and not encoder:  # infinity is a gap, as it is in a table
        table = Table.of(without_infinity(table.numbers()))
    return KernelTracer(table)


def _values(found: Answers, are_predictions: bool) -> dict[str, Value]:
    return {"prediction" if are_predictions else "components": found.values[:, 0] if found.is_vector else found.values}


def _with_bounds(parts: ModelParts, rows: Rows, level: float) -> dict[str, Value]:
    """A regression's outputs, as `intervals.predict_distribution` gives them."""
    machine, tracer = parts.machine, _tracer(parts, rows)
    latent = machine._exported(tracer).values
    if latent.shape[1] > 1:
        raise UnexportableError("The intervals of several targets")
    std = machine._exported_std(tracer)[:, 0] if parts.tags.std else 1.0
    mean, guess = guess_from(machine, latent[:, 0], std, parts.likelihood)
    intervals = getattr(parts.model, "calibration_", None) or own_intervals(machine)
    width = max((place for place, _, _ in intervals.factors), default=0)
    scales = intervals.scales(mean, guess, tracer.columns(slice(width)) if width else None)
    lower, upper = intervals.bounds(mean, scales, level)
    return {"prediction": mean, "lower": lower, "upper": upper}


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
