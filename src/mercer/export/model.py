"""A whole model as one graph: its inputs, its steps, its machine and its outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from sklearn.base import is_regressor

import mercer
from mercer.export import steps
from mercer.export.graph import BOOL, DOUBLE, INTEGER, STRING, Graph, UnexportableError, Value
from mercer.export.kernels import MOST_VALUES, KernelTracer, check_kernel
from mercer.export.steps import ROWS
from mercer.inference.model_parts import ModelParts
from mercer.machines.base import KernelMachine
from mercer.machines.exported import Answers
from mercer.tables.encoding.encoder import TableEncoder

_LABEL_TYPES = {"i": (INTEGER, np.int64), "u": (INTEGER, np.int64), "f": (DOUBLE, np.float64), "b": (BOOL, bool)}


def exported(model: Any) -> onnx.ModelProto:
    """The graph of a fitted model, or an `UnexportableError` that names what stands in the way."""
    parts, graph = ModelParts(model), Graph()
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
    X = steps.encoded(graph, encoder) if encoder else steps.matrix_input(graph, _width(parts.first))
    for step in steps_after:
        X = steps.transformed(step, X)
    found = machine._exported(KernelTracer(X))
    if is_regressor(machine):
        found = found._replace(values=parts.likelihood.mean(found.values))
    _deliver(graph, machine, found)
    if sum(constant.ByteSize() for constant in graph.constants) > 8 * MOST_VALUES:
        raise UnexportableError("A model of over 2 GB")
    return graph.model(mercer.__version__)


def _width(first: Any) -> int:
    """A model from LIBSVM has only its support vectors to tell by."""
    return int(getattr(first, "n_features_in_", None) or first._expansion.basis.shape[1])


def _deliver(graph: Graph, machine: Any, found: Answers) -> None:
    """Declare the graph's outputs."""
    values: Value = found.values
    if found.labels is None:
        name = "prediction" if is_regressor(machine) else "components"
        if found.is_vector:
            graph.output(name, values.reshape(-1), DOUBLE, [ROWS])
        else:
            graph.output(name, values, DOUBLE, [ROWS, len(machine._expansion.offsets)])
        return
    labels = np.array(found.labels.tolist())
    kind, dtype = _LABEL_TYPES.get(labels.dtype.kind, (STRING, object))
    graph.output(
        "label", graph.constant(labels.astype(str) if kind == STRING else labels, dtype).take(values, 0), kind, [ROWS]
    )
    if found.probabilities is not None:
        graph.output("probabilities", found.probabilities, DOUBLE, [ROWS, len(labels)])
    if found.score is not None:
        graph.output("score", found.score, DOUBLE, [ROWS])
