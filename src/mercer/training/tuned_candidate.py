"""The candidate with a fixed kernel: an SVM or ridge, whose parameters are searched, or a Gaussian process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer.inference.metrics import probability_errors
from mercer.inference.predictor import Predictions
from mercer.inference.table_model import TableModel
from mercer.intervals import Intervals, calibrate_intervals, first_guess
from mercer.likelihoods.base import Validation
from mercer.likelihoods.choice import choose_likelihood, logarithmic_scale
from mercer.likelihoods.values import NormalLikelihood
from mercer.machines.problem import feasible_nu
from mercer.machines.tags import machine_tags
from mercer.tables.targets import CLASSIFICATION, ONE_CLASS, REGRESSION
from mercer.training import approximation
from mercer.training.candidate import Candidate, StageListener, Unseen, without_warnings
from mercer.training.dataset import Dataset
from mercer.training.machine_builder import bare_machine, landmark_count, set_fixed_kernel
from mercer.training.machine_specs import MachineSpec
from mercer.training.options import Options
from mercer.training.scorers import check_scoring_task
from mercer.training.search import SearchResult, search_parameters
from mercer.training.splits import search_sample

_FEWEST_COMPARED_ROWS = 30  # to choose between two variants on
_LEARNING_ROWS = 600  # on which a Gaussian process learns its kernel for that choice
_DOUBT = 2.0  # standard errors by which a log scale may lose: each search has flattered its own scale
_NU_MARGIN = 0.9  # of the largest nu that is feasible
_UNEVEN = 1.5  # the largest class over the smallest
_OVERLAPPING = 0.5  # the error over that of always guessing the largest class


@dataclass(frozen=True)
class _Variant:
    """One way to set up the machine, with the parameters that were found for it."""

    likelihood: NormalLikelihood | None = None
    weighs_classes_alike: bool = False
    """An SVM ranks a class poorly where it is nowhere in the majority. Its probabilities are corrected afterwards."""
    found: SearchResult | None = None


class TunedCandidate(Candidate):
    """Tuning searches the parameters. It may then try a second variant: a log scale, or classes that weigh alike."""

    def __init__(self, spec: MachineSpec, n_rows: int, options: Options, progress: StageListener | None) -> None:
        super().__init__(options, progress)
        self.spec, self.machine = spec, bare_machine(spec, options)
        self.finds_anomalies = spec.task == ONE_CLASS and not options.shapes_kernel
        """Whether the one-class SVM has its defaults for ranking. It is then fitted on a sample."""
        self.chooses_approximation = approximation.is_open(spec, n_rows, options)
        is_decided = not (self.finds_anomalies or self.chooses_approximation)
        if is_decided and (n_landmarks := landmark_count(spec, n_rows, options)):
            self.machine.set_params(n_landmarks=n_landmarks)
        if options.scoring:
            check_scoring_task(options.scoring, spec.task)
        self.variant = _Variant()

    def tune(self, dataset: Dataset) -> None:
        if self.chooses_approximation:
            chosen = approximation.choose_approximation(self.spec, dataset, self.options, self._fit_approximated)
            self.machine.set_params(**chosen)
        self._begin("Searching")
        plain = self.variant = self._searched(_Variant(), dataset)
        if dataset.task != ONE_CLASS and len(dataset) >= _FEWEST_COMPARED_ROWS:
            other = self._on_log_scale if dataset.task == REGRESSION else self._with_even_classes
            try:
                with without_warnings():
                    self.variant = other(plain, dataset) or plain
            except ValueError:  # there are no folds to compare them on
                pass
        if self.variant.found:
            self.search = self.variant.found.search

    def fit(self, dataset: Dataset) -> TableModel:
        model = self._fit(self._unfitted(self.variant, dataset), dataset)
        if self.variant.found:
            model.summary_["search"] = self.variant.found.facts
        if self.variant.likelihood:
            model.summary_["loss"] = self.variant.likelihood.name
        return model

    def refit(self, model: TableModel, dataset: Dataset) -> TableModel:
        """A Gaussian process keeps the kernel that it has learned."""
        machine = model.machine_._settled() if hasattr(model, "machine_") else None
        return self._fit(clone(model), dataset, machine)

    def predict_unseen(self, model: TableModel, dataset: Dataset) -> Predictions:
        """A regression's `std` is the first guess at its error, which the intervals go on from."""
        if dataset.task != REGRESSION:
            return super().predict_unseen(model, dataset)
        mean, guess = first_guess(model.machine_, model._encoded(dataset.X), model.likelihood_)
        return Predictions(mean, std=guess)

    def intervals(self, model: TableModel, unseen: Callable[[], Unseen | None]) -> Intervals | None:
        self._begin("Calibrating the intervals")
        if (found := unseen()) is None:
            return None
        rows, mean, guess = found.rows, found.predictions.predicted, found.predictions.std
        assert guess is not None
        return calibrate_intervals(
            model._encoded(rows.X), rows.y, rows.relative_weights, mean, guess, rows.table.y.min()
        )

    # Building and fitting

    def _unfitted(self, variant: _Variant, dataset: Dataset, **parameters: Any) -> TableModel:
        """The kernel is made for the encoder of these rows, whose scales a period in days depends on."""
        machine, encoder = clone(self.machine).set_params(**parameters), dataset.encoder(robust=self.finds_anomalies)
        options = self.options
        if self.finds_anomalies and encoder._has_numbers:
            # Outliers stretch neither the scales nor the width. Summed distances let no one column drown the others.
            is_very_sparse = encoder.sparse_ and encoder.sparse_["centre"] is None
            options = replace(options, kernel="rbf" if is_very_sparse else "laplacian", gamma="median")
        set_fixed_kernel(machine, dataset, encoder, options, gamma="scale")
        if variant.weighs_classes_alike:
            machine.set_params(class_weight="balanced")
        if variant.found:
            machine.set_params(**variant.found.parameters)
        ranks = self.finds_anomalies or variant.weighs_classes_alike
        return dataset.unfitted_model(machine, robust=self.finds_anomalies, likelihood=variant.likelihood, ranks=ranks)

    def _fit(self, model: TableModel, dataset: Dataset, machine: Any = None) -> TableModel:
        weights, encoder = dataset.sample_weight, dataset.encoder(robust=self.finds_anomalies)
        X, y = model._prepare(encoder, dataset.table.classes, dataset.X, dataset.y, weights)
        machine = clone(model.machine) if machine is None else machine
        if dataset.task == CLASSIFICATION and hasattr(machine, "nu") and self.options.nu is None:
            # The limit on nu follows the classes' shares of the weight, which these rows need not share with a sample.
            machine.set_params(nu=min(machine.nu, _NU_MARGIN * feasible_nu(machine, y, weights)))
        return model._fit_machine(machine, X, y, dataset.dependence, weights)

    # Choosing

    def _fit_approximated(self, parameters: dict[str, Any], dataset: Dataset) -> TableModel:
        self._begin("Trying " + " and ".join(name.removeprefix("n_") for name in parameters))
        return self._fit(self._unfitted(_Variant(), dataset, **parameters), dataset)

    def _searched(self, variant: _Variant, dataset: Dataset) -> _Variant:
        """The variant with the best parameters, for a model that has a search."""
        model = self._unfitted(variant, dataset)
        if not self.spec.is_searched:
            return variant
        return replace(variant, found=search_parameters(model, dataset, self.options, self.progress is not None))

    def _validated(self, variant: _Variant, dataset: Dataset) -> Unseen:
        """A variant's cross-validated predictions for the search's sample."""
        sample, model = search_sample(dataset, self.options), self._unfitted(variant, dataset)
        if machine_tags(model.machine).learns_kernel:
            self._fit(model, sample.subset(np.arange(len(sample))[:_LEARNING_ROWS]))
        return self.cross_validate(model, sample)

    def _on_log_scale(self, plain: _Variant, dataset: Dataset) -> _Variant | None:
        """The variant on a log scale, if the target is skewed and that validates no worse."""
        scale = logarithmic_scale(dataset.y)
        if scale is None or dataset.table.y.min() < 0 or dataset.table.y.min() + scale.shift == 0:
            return None
        normal, logarithmic = (each.fitted(dataset.y, dataset.sample_weight) for each in (NormalLikelihood(), scale))
        logged = self._searched(_Variant(logarithmic), dataset)
        validations = []
        for likelihood, variant in ((logarithmic, logged), (normal, plain)):
            unseen = self._validated(variant, dataset)
            latent = likelihood.targets(unseen.predictions.predicted)
            validations.append(Validation(unseen.rows.y, unseen.rows.relative_weights, latent))
        if choose_likelihood([logarithmic, normal], validations, _DOUBT) == 1:
            return None
        return replace(logged, likelihood=logarithmic.calibrated(validations[0]))

    def _with_even_classes(self, plain: _Variant, dataset: Dataset) -> _Variant | None:
        """The variant whose classes weigh alike, if they are uneven, overlap much, and get better probabilities so."""
        assert dataset.task == CLASSIFICATION
        options = self.options
        has_chosen = options.balanced or not options.proba or options.given(("scoring", "C", "nu"))
        totals = np.bincount(np.unique(dataset.y, return_inverse=True)[1], dataset.weights)
        if has_chosen or not plain.found or totals.max() < _UNEVEN * totals.min():
            return None
        direct = self._validated(plain, dataset)
        places, weights = _class_places(direct.rows), direct.rows.relative_weights
        error = np.average(direct.predictions.predicted != places, weights=weights)
        if error < _OVERLAPPING * (1 - np.bincount(places, weights).max() / weights.sum()):
            return None
        even = self._searched(_Variant(weighs_classes_alike=True), dataset)
        return even if _brier(self._validated(even, dataset)) < _brier(direct) else None


def _class_places(dataset: Dataset) -> np.ndarray:
    assert dataset.table.classes
    return np.searchsorted(dataset.table.classes.values, dataset.y)


def _brier(unseen: Unseen) -> float:
    assert unseen.predictions.scores is not None
    figures = probability_errors(_class_places(unseen.rows), unseen.predictions.scores, unseen.rows.relative_weights)
    return figures["brier"]
