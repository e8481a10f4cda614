"""From each machine's functions to its answers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mercer.export.graph import INTEGER, UnexportableError, Value
from mercer.export.kernels import expanded, unexplained
from mercer.learned.classifier import LearnedKernelClassifier
from mercer.learned.regressor import LearnedKernelRegressor
from mercer.machines.base import KernelMachine
from mercer.machines.kmeans import KernelKMeans
from mercer.machines.process.classifier import GaussianProcessClassifier
from mercer.machines.svm.classifier import Classifier
from mercer.machines.svm.one_class import OneClassSVM
from mercer.machines.svm.pairs import class_pairs
from mercer.solvers.process.laplace import probits
from mercer.solvers.svm.calibration import LEAST_PROBABILITY


class Answers(NamedTuple):
    values: Any
    """Rows × functions; or for `labels`, each row's place among them."""
    labels: np.ndarray | None = None
    probabilities: Any = None
    score: Any = None


def answers(machine: Any, X: Value) -> Answers:
    if not isinstance(machine, KernelMachine):
        raise UnexportableError(f"{type(machine).__name__}, which is none of Mercer's machines,")
    if isinstance(machine, GaussianProcessClassifier):
        return _likeliest(machine, _of_process(machine, X))
    values: Any = expanded(machine._expansion, X)
    if isinstance(machine, LearnedKernelClassifier):
        return _likeliest(machine, machine._likelihood.scores(values).softmax())
    if isinstance(machine, Classifier):
        if machine._speaks_in_probabilities:
            return _likeliest(machine, _coupled(machine, values))
        return Answers(_elected(machine, values), machine.classes_)
    if isinstance(machine, OneClassSVM):
        return Answers((1 * (values >= 0)).cast(INTEGER).reshape(-1), np.array([-1, 1]), score=values.reshape(-1))
    if isinstance(machine, KernelKMeans):
        return Answers((-values).argmax(), np.arange(machine.n_clusters))
    return Answers(machine._likelihood.mean(values) if isinstance(machine, LearnedKernelRegressor) else values)


def _likeliest(machine: Any, probabilities: Value) -> Answers:
    return Answers(probabilities.argmax(), machine.classes_, probabilities)


def _sides(n_classes: int) -> np.ndarray:
    """For the positive side and the negative, pairs × classes."""
    return np.eye(n_classes)[class_pairs(n_classes).T]


def _elected(machine: Classifier, values: Any) -> Value:
    positive, negative = _sides(n_classes := len(machine.classes_))
    wins = values >= 0 if n_classes == 2 else values > 0
    votes = wins @ (positive - negative) + negative.sum(axis=0)
    if machine.break_ties and n_classes > 2:
        confidence = values @ (positive - negative)
        votes = votes + confidence / (3 * (abs(confidence) + 1))
    return votes.argmax()


def _coupled(machine: Classifier, values: Any) -> Value:
    """As `calibration.couple`, by elimination, as ONNX has no solver. A definite system needs no pivoting."""
    k, pairs = len(machine.classes_), class_pairs(len(machine.classes_))
    chances = special.expit(values * -machine.probA_ + (machine.probB_ if k == 2 else -machine.probB_))
    if k == 2:
        return values.graph.hstack([1 - chances, chances])
    chances = np.clip(chances, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    places = np.full((k, k), 2 * len(pairs))
    places[tuple(pairs.T)], places[tuple(pairs.T[::-1])] = np.arange(2 * len(pairs)).reshape(2, -1)
    both: Any = np.hstack([chances, 1 - chances, 0 * chances.take([0])])
    wins, losses = both.take(places), both.take(places.T)
    system = np.eye(k) * np.square(wins).sum(1) - wins * losses + 1
    shares = 0 * system.take([0], 2) + 1
    for pivot, unit in enumerate(np.eye(k)[:, :, None]):
        row = system.take([pivot], 1)
        factors = (system.take([pivot], 2) - unit) / row.take([pivot], 2)
        system, shares = system - factors * row, shares - factors * shares.take([pivot], 1)
    shares = np.maximum(shares.reshape(0, k), 0)
    return shares / shares.sum()


def _of_process(machine: GaussianProcessClassifier, X: Value) -> Value:
    graph, (scales, weights) = X.graph, probits()
    means: Any = graph.hstack([expanded(mean, X) for mean, *_ in machine._outputs])
    variances: Any = graph.hstack([unexplained(explained, noisy, X) for _, explained, noisy in machine._outputs])
    means = np.hstack([-means, means]) if machine.n_classes_ == 2 else means
    chances = (special.ndtr(means.reshape(0, 0, 1) / np.sqrt(variances.reshape(0, 0, 1) + scales**2)) * weights).sum(
        2, False
    )
    return (np.log(np.maximum(chances, np.finfo(np.float64).tiny)) * machine.sharpness_).softmax()
