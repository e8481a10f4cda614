"""What comes before the machine: a pipeline's earlier steps, and the form of the inputs that the first one asks for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing

from mercer.export import categories, transformers
from mercer.export.columns import Inputs, Table
from mercer.export.encoding import encoded
from mercer.export.graph import UnexportableError
from mercer.export.kernels import KernelTracer, check_kernel
from mercer.export.symbols import TEXT
from mercer.features import Landmarks, RandomFourierFeatures
from mercer.machines.pca import KernelPCA
from mercer.tables.encoding.encoder import Encoder, schema_of

Rows = Inputs | Table


def table_for(reader: Any, rows: Rows) -> Table:
    """The rows as a step or a machine reads them.

    If it is the first, the graph gets the one input X, unless it tells columns apart: by encoding or choosing them,
    or because some hold strings.
    """
    if isinstance(rows, Table):
        return rows
    if isinstance(reader, Encoder) and (schema := schema_of(reader)):
        return rows.by_name(list(schema.kinds_))
    is_text, names = categories.text_columns(reader), getattr(reader, "feature_names_in_", None)
    basis: Any = getattr(getattr(reader, "_expansion", None), "basis", None)
    if basis is not None and basis.shape[0] and isinstance(basis, np.ndarray | pd.DataFrame):
        is_text = [isinstance(cell, str) for cell in np.ravel(basis[:1])]
    if names is not None and (any(is_text) or isinstance(reader, ColumnTransformer)):
        return rows.by_name(names)
    if is_text and all(is_text):
        return rows.matrix(len(is_text), TEXT)
    # A model from LIBSVM has only its support vectors to tell by.
    return rows.matrix(int(getattr(reader, "n_features_in_", None) or basis.shape[1]))


def transformed(step: Any, rows: Rows) -> Rows:
    """What a fitted step makes of the rows."""
    kind = type(step)
    if step in (None, "passthrough") or (kind is FunctionTransformer and step.func is None):
        return rows
    if kind is Pipeline:
        for _, inner in step.steps:
            rows = transformed(inner, rows)
        return rows
    if kind is FeatureUnion:
        parts = [(name, inner, rows) for name, inner in step.transformer_list]
        return _side_by_side(step, parts)
    if kind is ColumnTransformer:
        table = table_for(step, rows)
        places = pd.DataFrame([range(len(table))], columns=getattr(step, "feature_names_in_", None))
        chosen = (np.ravel(_safe_indexing(places, columns, axis=1)) for _, _, columns in step.transformers_)
        parts = [
            (name, inner, table[own])
            for (name, inner, _), own in zip(step.transformers_, chosen, strict=True)
            if len(own)
        ]
        return _side_by_side(step, parts)
    return _single(step, rows)


def _side_by_side(composer: Any, parts: list[tuple[str, Any, Any]]) -> Table:
    outputs, weights = [], composer.transformer_weights or {}
    for name, step, rows in parts:
        if step != "drop":
            table = table_for(composer, transformed(step, rows))
            outputs.append(table.numbers() * weights[name] if name in weights else table)
    return Table.of(*outputs)


def _single(step: Any, rows: Rows) -> Table:
    kind = type(step)
    if isinstance(step, Encoder):
        return encoded(step, table_for(step, rows))
    if kind in (KernelPCA, Landmarks):
        check_kernel(step._kernel)
        return Table.of(KernelTracer(table_for(step, rows)).functions(step._expansion))
    if kind is RandomFourierFeatures:
        used = step.frequencies_.any(axis=1)  # the other columns may hold anything
        angles = table_for(step, rows)[used].numbers() @ step.frequencies_[used] + step.phases_
        return Table.of(np.cos(angles) * step._factor)
    if isinstance(step, SelectorMixin) and kind.__module__.startswith("sklearn."):
        return table_for(step, rows)[step.get_support()]
    if kind in categories.STEPS:
        return categories.STEPS[kind](step, table_for(step, rows))
    if kind in transformers.FORWARD:
        return Table.of(transformers.FORWARD[kind](step, table_for(step, rows).numbers()))
    raise UnexportableError(f"The step {kind.__name__}")
