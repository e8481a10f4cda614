"""A whole model as one graph: its inputs, its steps, its machine and its outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from sklearn.base import is_regressor

import mercer
from mercer.export import steps
from mercer.export.graph import BOOL, DOUBLE, INTEGER, STRING, Graph, UnexportableError, Value
from mercer.export.kernels import MOST_VALUES, check_kernel
from mercer.export.machines import Answers, answers
from mercer.export.steps import ROWS
from mercer.machines.base import KernelMachine
from mercer.tables.encoding.encoder import TableEncoder
from mercer.workflow.opened import Opened
from mercer.workflow.table_model import TableModel

_LABEL_TYPES = {"i": (INTEGER, np.int64), "u": (INTEGER, np.int64), "f": (DOUBLE, np.float64), "b": (BOOL, bool)}


def exported(model: Any) -> onnx.ModelProto:
    opened, graph = Opened(model), Graph()
    machine, encoder = opened.machine, opened.encoder
    if isinstance(machine, KernelMachine) and not encoder:
        check_kernel(machine._kernel)
    first = (*opened.steps, machine)[0]
    X = steps.encoded(graph, encoder) if encoder else steps.matrix_input(graph, _width(first))
    for step in opened.steps[isinstance(first, TableEncoder) :]:
        X = steps.transformed(step, X)
    if opened.steps and not isinstance(first, TableEncoder) and getattr(machine, "encoder_", None):
        raise UnexportableError("A learned kernel that is given a data frame by an earlier step")
    found = answers(machine, X)
    if isinstance(model, TableModel) and is_regressor(machine):
        found = Answers(model._restored(found.values))
    _deliver(graph, machine, found)
    if sum(constant.ByteSize() for constant in graph.constants) > 8 * MOST_VALUES:
        raise UnexportableError("A model of over 2 GB")
    return graph.model(mercer.__version__)


def _width(first: Any) -> int:
    """A model from LIBSVM has only its support vectors to tell by."""
    return int(getattr(first, "n_features_in_", None) or first._expansion.basis.shape[1])


def _deliver(graph: Graph, machine: Any, found: Answers) -> None:
    values: Value = found.values
    if found.labels is None:
        count = len(machine._expansion.offsets)
        is_flat = (
            is_regressor(machine)
            and count == 1
            and np.ndim(getattr(machine, "_shaped", np.ravel)(np.zeros((1, 1)))) == 1
        )
        name = "prediction" if is_regressor(machine) else "components"
        graph.output(name, values.reshape(-1) if is_flat else values, DOUBLE, [ROWS] if is_flat else [ROWS, count])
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
