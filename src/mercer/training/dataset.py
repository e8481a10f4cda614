"""A table that has been read for training: parsed and coded once, with its target, weights, groups and times."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mercer.formatting import Line, data_lines
from mercer.inference.table_model import TableModel
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.samples import take
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.encoding.schema import CodedTable, Schema
from mercer.tables.notices import TableWarning
from mercer.tables.source import Source
from mercer.tables.targets import ONE_CLASS, Target, TargetClasses


@dataclass(frozen=True)
class Roles:
    """The names of the columns that have a part in training other than as features.

    The time and the exposure are coded too, since predictions need them.
    """

    target: str | None = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    exposure: str | None = None


@dataclass(frozen=True)
class TrainingTable:
    """All the rows that count: those with a target and a weight above 0."""

    source: Source
    layout: list[str] | None
    """The file's columns. LIBSVM rows have none, but a `base`, which is their first index."""
    base: int | None
    roles: Roles
    parsed: Any
    """The columns that are used, as numbers, dates, categories and text. LIBSVM rows are a sparse matrix."""
    coded: Any
    """The same as a `CodedTable`, or that matrix."""
    copied: pd.DataFrame
    """The columns to copy to an output, as the file has them: those to keep, then a target that is not learned."""
    positions: np.ndarray
    """Each row's position among those of the file."""
    target: Target | None = None
    y: Any = None
    """The targets as the model returns them to Python."""
    classes: TargetClasses | None = None
    positive: str | None = None
    """The class of interest, as the file spells it."""
    weights: np.ndarray | None = None
    dependence: Dependence = INDEPENDENT
    monotone: Mapping[str, str] = field(default_factory=dict)
    """The way in which predictions go along some columns, by their names."""

    @property
    def task(self) -> str:
        return self.target.task if self.target else ONE_CLASS

    @property
    def schema(self) -> Schema | None:
        return self.coded.schema if isinstance(self.coded, CodedTable) else None

    def place_of(self, name: str | None) -> int | None:
        """The place among the codes of a column of numbers or dates, or None if it is no such feature."""
        columns = enumerate(self.schema.numeric if self.schema else [])
        return next(
            (place for place, own in columns if own["name"] == name and own["kind"] in ("number", "date")), None
        )

    def describe(self) -> dict[str, Any]:
        """What was read, as a model's summary records it."""
        facts = {"file": self.source.notes.name, "format": self.source.description, "rows": self.coded.shape[0]}
        facts |= {"features": self.coded.shape[1], "columns": self.schema.kinds_ if self.schema else {}}
        named = {role: name for role, name in vars(self.roles).items() if name}
        if self.monotone:
            named["monotone"] = dict(self.monotone)
        if self.target and self.target.unit:
            named["target_unit"] = self.target.unit
        return facts | {"target": self.roles.target} | named

    def lines(self) -> list[Line]:
        """The same for a person, with the task and the reason for it."""
        lines = data_lines(self.describe())
        if self.target:
            lines.append(("Target", f"{self.target.name}: {self.task}, {self.target.reason}"))
        return lines


@dataclass(frozen=True)
class Dataset:
    """Some or all of a table's rows. It is a view, which copies only what is asked for and reads nothing again."""

    table: TrainingTable
    rows: np.ndarray | None = None
    """Their positions in the table, unless they are all of them."""
    scaled_by: Dataset | None = None
    """The rows that its encoder is fitted on, if not its own."""
    _encoders: dict[bool, TableEncoder] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.table.coded.shape[0] if self.rows is None else len(self.rows)

    @property
    def positions(self) -> np.ndarray:
        """Each row's position in the table."""
        return np.arange(len(self)) if self.rows is None else self.rows

    def subset(self, rows: np.ndarray | Sequence[int]) -> Dataset:
        """Some of these rows, which share their encoder."""
        return Dataset(self.table, self.positions[rows], self.scaled_by or self)

    def on_its_own(self) -> Dataset:
        """The same rows with an encoder of their own, so that no scale comes from rows that they are to predict."""
        return replace(self, scaled_by=None)

    @property
    def task(self) -> str:
        return self.table.task

    @property
    def is_whole(self) -> bool:
        return len(self) == self.table.coded.shape[0]

    @property
    def X(self) -> Any:
        """The coded rows, which every model takes."""
        return self._own(self.table.coded)

    @cached_property
    def y(self) -> Any:
        return self._own(self.table.y)

    @property
    def truth(self) -> Any:
        """The targets as predictions are scored against them: numbers, or labels as the file spells them."""
        return self._own(self.table.target.values.to_numpy()) if self.table.target else None

    @property
    def weights(self) -> np.ndarray | None:
        """The rows' weights as the table has them, if it has any."""
        return self._own(self.table.weights)

    @cached_property
    def relative_weights(self) -> np.ndarray:
        """The weights with a mean of 1, so that their unit does not change what a penalty means. By default all 1."""
        if (weights := self.weights) is None:
            return np.ones(len(self))
        weights = weights / weights.max()
        return weights / weights.mean()

    @property
    def sample_weight(self) -> np.ndarray | None:
        """The relative weights as a machine takes them."""
        return None if self.table.weights is None else self.relative_weights

    @property
    def exposure(self) -> np.ndarray:
        """Each row's, or 1 if the table has none."""
        place = self.table.place_of(self.table.roles.exposure)
        return np.ones(len(self)) if place is None else self._own(self.table.coded.numbers[:, place])

    @property
    def dependence(self) -> Dependence:
        """As models are tuned and validated. Rows are held out by the table's own."""
        return self._own(self.table.dependence).for_tuning()

    def _own(self, values: Any) -> Any:
        return values if self.rows is None or values is None else take(values, self.rows)

    def encoder(self, robust: bool = False) -> TableEncoder:
        """The encoder that a fixed kernel needs, which is fitted only once."""
        if self.scaled_by:
            return self.scaled_by.encoder(robust)
        if robust not in self._encoders:
            # Only the encoder of the model that is saved gives its notices.
            with warnings.catch_warnings(action=None if self.rows is None else "ignore", category=TableWarning):
                self._encoders[robust] = self._unfitted_encoder(robust).fit(self.X)
        return self._encoders[robust]

    def _unfitted_encoder(self, robust: bool) -> TableEncoder:
        """An encoder that would read the columns as they were read here."""
        schema = self.table.schema
        if schema is None:
            return TableEncoder(robust=robust)
        missing = None if schema.missing is None else list(schema.missing)
        return TableEncoder(
            schema.kinds_,
            decimal=schema.decimal_,
            date_order=schema.date_order_,
            date_format=self.table.source.parser.options.date_format,
            missing=missing,
            robust=robust,
        )

    def unfitted_model(self, machine: Any, robust: bool = False, **parameters: Any) -> TableModel:
        """A model around that machine, for tables like this one."""
        encoder, table = self._unfitted_encoder(robust), self.table
        return TableModel(
            encoder, machine, layout=table.layout, target=table.roles.target, base=table.base, **parameters
        )
