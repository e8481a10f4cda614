"""The candidate that learns its kernel from the table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.arguments import argument
from mercer.inference.description import by_size
from mercer.inference.table_model import TableModel
from mercer.intervals import Intervals
from mercer.learned.base import CONTINUED_SHARE, FirstPass
from mercer.learned.inputs import is_tabular
from mercer.learned.optimiser import KernelOptimiser
from mercer.likelihoods.choice import skewness, suited_likelihoods
from mercer.tables.encoding.encoder import Encoder, TableEncoder
from mercer.tables.targets import REGRESSION
from mercer.training.candidate import Candidate, Unseen
from mercer.training.dataset import Dataset, TrainingTable
from mercer.training.machine_builder import bare_machine, kernel_parameters
from mercer.training.machine_specs import LEARNED, spec_for
from mercer.training.options import KERNEL_PARAMETERS
from mercer.training.splits import FEWEST_ROWS

_SUITED_ROWS = 100
_SKEWED = 1.0


def suits_learning(table: TrainingTable) -> bool:
    """Whether learning is likely to beat a tuned SVM: not on few rows, on text alone or on very wide sparse rows."""
    n = table.coded.shape[0]
    if table.schema:
        return n >= _SUITED_ROWS and bool(table.schema.numeric)
    return n >= _SUITED_ROWS and is_tabular(n, len(set(table.coded.indices[table.coded.data != 0])))


def needs_learning(table: TrainingTable) -> bool:
    """Whether an SVM would be wrong in kind: it carries no trend on, and predicts a median, not a mean."""
    if table.task != REGRESSION or table.schema is None or len(table.y) < FEWEST_ROWS:
        return False
    is_skewed = abs(skewness(table.y)) > _SKEWED or len(suited_likelihoods(table.y)) > 1
    return is_skewed or table.place_of(table.roles.time) is not None


class LearnedCandidate(Candidate):
    """Tuning learns the kernel. A fit on more rows goes on from there, and so takes only a share of the steps."""

    def tune(self, dataset: Dataset) -> None:
        self._begin("Learning the kernel")
        self.tuned_on = dataset
        self.tuned, self.optimiser = self._learn(dataset, predicts_only=not dataset.is_whole)

    def fit(self, dataset: Dataset) -> TableModel:
        model = self.tuned
        if len(dataset) > len(self.tuned_on):
            first_pass = None
            # Widths that were learned under one encoder's scales do not hold under another's.
            if not isinstance(self._encoder(dataset), TableEncoder):
                unseen = np.setdiff1d(dataset.positions, self.tuned_on.positions)
                first_pass = FirstPass(self.optimiser, unseen)
            model, _ = self._learn(dataset, predicts_only=False, first_pass=first_pass)
        if dataset.is_whole:
            model.summary_["importance"] = _importance(model)
        return model

    def refit(self, model: TableModel, dataset: Dataset) -> TableModel:
        """The kernel is learned anew, since it has seen the rows that are to be predicted."""
        return self._learn(dataset, predicts_only=True)[0]

    def intervals(self, model: TableModel, unseen: Callable[[], Unseen | None]) -> Intervals:
        """The machine has calibrated its own, on its leave-one-out predictions."""
        return model.machine_._intervals

    def _learn(
        self, dataset: Dataset, predicts_only: bool, first_pass: FirstPass | None = None
    ) -> tuple[TableModel, KernelOptimiser]:
        model, encoder = dataset.unfitted_model(self._machine(dataset)), self._encoder(dataset)
        schema, weights = dataset.table.schema, dataset.sample_weight
        # A table reaches the machine coded, and the machine applies any scales. LIBSVM rows reach it scaled.
        X, y = model._prepare(schema or encoder, dataset.table.classes, dataset.X, dataset.y, weights)
        model.machine_ = clone(model.machine).set_params(verbose=self.progress is not None)
        optimiser = model.machine_._learn(
            X,
            y,
            weights,
            dataset.dependence,
            encoder=encoder if schema else None,
            first_pass=first_pass,
            predicts_only=predicts_only,
        )
        model.machine_.set_params(verbose=False)
        return model, optimiser

    def _encoder(self, dataset: Dataset) -> Encoder:
        """Mercer's own kernel takes a table's codes. A given kernel needs scales, and so do LIBSVM rows."""
        if dataset.table.schema and self.options.kernel is None:
            return dataset.table.schema
        return dataset.encoder()

    def _machine(self, dataset: Dataset) -> Any:
        options = self.options
        table, machine = dataset.table, bare_machine(spec_for(LEARNED, dataset.task), options)
        monotone = dict(table.monotone)
        if table.classes and table.positive == table.classes.labels[0]:  # the machine's ways are the second class's
            monotone = {name: "down" if way == "up" else "up" for name, way in monotone.items()}
        machine.set_params(monotone=monotone or None, **options.given(["effort"]))
        if options.time_budget is not None:  # some more steps follow, with the rows that were held out
            machine.set_params(time_budget=options.time_budget / (1 + CONTINUED_SHARE))
        if table.task == REGRESSION:
            machine.set_params(loss=options.loss, exposure=table.roles.exposure)
        if options.kernel is None and table.place_of(table.roles.time) is not None:
            machine.set_params(time=table.roles.time)
        if options.kernel is not None:
            return machine.set_params(**kernel_parameters(dataset, dataset.encoder(), options))
        for name in options.given(KERNEL_PARAMETERS):
            cause = f"{argument(name)} goes with {argument('kernel')}"
            raise ValueError(f"{cause}. Without that, the whole kernel is learned.")
        return machine


def _importance(model: TableModel) -> dict[str, float]:
    """Each column's share, from the largest. LIBSVM rows have many columns, so those of no importance are left out."""
    shares = model.machine_.feature_importances_
    if not isinstance(model.encoder_, TableEncoder):
        return by_size(list(model.encoder_.kinds_), shares)
    return by_size(model.encoder_.get_feature_names_out()[shares > 0], shares[shares > 0])
