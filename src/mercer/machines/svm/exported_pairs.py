"""The votes and the probabilities of an SVM's pairs of classes, in the operations that can be exported."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from mercer.machines.svm.pairs import class_pairs
from mercer.solvers.svm.calibration import LEAST_PROBABILITY, LEAST_SHARE


def votes_and_scores(values: Any, n_classes: int) -> tuple[Any, Any]:
    """Samples × classes, twice, as `pairs.votes` and `pairs.scores` count them."""
    positive, negative = (sparse.eye_array(n_classes, format="csr")[side] for side in class_pairs(n_classes).T)
    votes = (values > 0) @ (positive - negative) + negative.sum(axis=0)
    confidence = values @ (positive - negative)
    return votes, votes + confidence / (3 * (abs(confidence) + 1))


def coupled(log_odds: Any, n_classes: int) -> Any:
    """The probabilities of `calibration.couple`, from the log-odds of each pair's positive side.

    ONNX has no solver, so the system is solved by elimination. It is definite, and needs no pivoting.
    """
    if n_classes == 2:
        return expit(log_odds * np.array([-1.0, 1.0]))
    pairs = class_pairs(n_classes)
    first = np.clip(expit(log_odds), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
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
    shares = np.maximum(shares.reshape(0, n_classes), LEAST_SHARE)
    return shares / shares.sum()
