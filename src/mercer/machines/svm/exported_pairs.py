"""The votes and the probabilities of an SVM's pairs of classes, in the operations that can be exported."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import expit

from mercer.machines.svm.pairs import class_pairs
from mercer.solvers.svm.calibration import LEAST_PROBABILITY


def elected(values: Any, n_classes: int, break_ties: bool) -> Any:
    """The place of the class with the most votes, as `pairs.votes` and `pairs.scores` count them."""
    positive, negative = np.eye(n_classes)[class_pairs(n_classes).T]
    wins = values >= 0 if n_classes == 2 else values > 0
    votes = wins @ (positive - negative) + negative.sum(axis=0)
    if break_ties and n_classes > 2:
        confidence = values @ (positive - negative)
        votes = votes + confidence / (3 * (abs(confidence) + 1))
    return votes.argmax()


def coupled(values: Any, n_classes: int, slopes: np.ndarray, offsets: np.ndarray) -> Any:
    """The probabilities of `calibration.couple`, from the pairs' decision values and Platt's sigmoids.

    ONNX has no solver, so the system is solved by elimination. It is definite, and needs no pivoting.
    """
    if n_classes == 2:
        second = expit(values * -slopes + offsets)
        return np.hstack([1 - second, second])
    pairs = class_pairs(n_classes)
    first = np.clip(expit(values * -slopes - offsets), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    # Each pair's two probabilities, and a 0 for a class against itself; `places` makes a square of them.
    both: Any = np.hstack([first, 1 - first, 0 * first.take([0])])
    places = np.full((n_classes, n_classes), 2 * len(pairs))
    places[tuple(pairs.T)], places[tuple(pairs.T[::-1])] = np.arange(2 * len(pairs)).reshape(2, -1)
    wins, losses = both.take(places), both.take(places.T)

    system = np.eye(n_classes) * np.square(wins).sum(1) - wins * losses + 1
    shares = 0 * system.take([0], 2) + 1
    for pivot, unit in enumerate(np.eye(n_classes)[:, :, None]):
        row = system.take([pivot], 1)
        factors = (system.take([pivot], 2) - unit) / row.take([pivot], 2)
        system, shares = system - factors * row, shares - factors * shares.take([pivot], 1)
    shares = np.maximum(shares.reshape(0, n_classes), 0)
    return shares / shares.sum()
