"""The one way from a table to a model, whatever the model.

read_dataset → split → choose and tune a candidate → score it on the rows held out → fit it on all rows
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mercer.inference.metrics import score_predictions
from mercer.inference.predictor import Predictor
from mercer.inference.table_model import TableModel
from mercer.tables.targets import REGRESSION
from mercer.training.baselines import score_baselines, warn_if_beaten
from mercer.training.candidate import Candidate, StageListener, Unseen, without_warnings
from mercer.training.dataset import Dataset
from mercer.training.leaks import warn_of_leaks
from mercer.training.learned_candidate import LearnedCandidate, needs_learning, suits_learning
from mercer.training.machine_specs import spec_for, svm_spec
from mercer.training.options import Options
from mercer.training.splits import split
from mercer.training.tuned_candidate import TunedCandidate

_ENOUGH_HELD_OUT = 2000  # rows, beside which cross-validating would cost much and tell little


@dataclass
class TrainingRun:
    """A trained model, with what a report needs to tell how it came about."""

    dataset: Dataset
    candidate: Candidate
    model: TableModel
    held_out: Unseen | None

    @cached_property
    def unseen(self) -> Unseen | None:
        """Predictions by cross-validation, or for the rows held out if they are many or the folds cannot be fitted."""
        if self.held_out and len(self.held_out.rows) >= _ENOUGH_HELD_OUT:
            return self.held_out
        try:
            return self.candidate.cross_validate(self.model, self.dataset)
        except ValueError as error:  # a fold is left with one class, or with too few rows for nu
            warnings.warn(f"the model could not be cross-validated, as a fold failed: {error}", stacklevel=2)
            return self.held_out


def train_model(dataset: Dataset, options: Options, progress: StageListener | None = None) -> TrainingRun:
    """Train a model on a table that has been read. The model's `summary_` tells what was decided and how it scored."""
    table, begin = dataset.table, progress or (lambda stage: None)
    warn_of_leaks(table)
    summary = table.describe() | {"task": table.task}
    if table.positive:
        summary["positive"] = table.positive

    kept, held = split(dataset, options)
    candidate = _tuned_candidate(kept, options, progress)

    held_out = None
    if len(held):
        begin("Scoring on the rows held out")
        held_out, summary["held_out"] = _score(candidate, kept, held)

    begin("Fitting on all rows")
    model = candidate.fit(dataset)
    model.summary_ = summary | model.summary_
    model._checksum = model._checksum_of(table.coded)
    training = TrainingRun(dataset, candidate, model, held_out)
    if table.task == REGRESSION and (intervals := candidate.intervals(model, lambda: training.unseen)):
        model.calibration_ = intervals
    return training


def _tuned_candidate(kept: Dataset, options: Options, progress: StageListener | None) -> Candidate:
    """The model that the user has named; or else the learned kernel, unless the table is one for an SVM."""
    is_open = options.model is None and not options.asks_for_svm
    candidate: Candidate
    if options.asks_to_learn or (is_open and (needs_learning(kept.table) or suits_learning(kept.table))):
        candidate = LearnedCandidate(options, progress)
    else:
        spec = spec_for(options.model, kept.task) if options.model else svm_spec(kept.task)
        candidate = TunedCandidate(spec, kept.table.coded.shape[0], options, progress)
    candidate.tune(kept)
    return candidate


def _score(candidate: Candidate, kept: Dataset, held: Dataset) -> tuple[Unseen, dict[str, Any]]:
    """Predictions for the rows held out, and their figures. Intervals are not scored: these rows may calibrate them."""
    with without_warnings():
        trial = candidate.fit(kept)
    predictions = candidate.predict_unseen(trial, held)
    predictor = Predictor(trial, held.table.positive)
    figures = score_predictions(predictor, predictions, held.truth, held.weights)
    if held.table.target:
        figures["baselines"] = score_baselines(predictor, kept, held)
        warn_if_beaten(figures, candidate.options.loss, candidate.options.balanced)
    return Unseen(held, predictions), figures
