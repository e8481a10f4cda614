"""How much worse a model scores against the truth when a column is shuffled."""

from __future__ import annotations

import numpy as np
from sklearn.metrics import roc_auc_score

from mercer.importance import Swaps
from mercer.inference.predictor import Predictor
from mercer.tables.encoding.levels import positions


def score_drops(
    predictor: Predictor, swaps: Swaps, truth: np.ndarray, columns: np.ndarray
) -> tuple[str, np.ndarray] | None:
    """The name of a score, and its fall for each of these columns. None if the truth does not vary."""
    wanted = _wanted_outputs(predictor, truth[swaps.rows])
    counts = np.ptp(wanted, axis=0) > 0
    if predictor.positive is not None:
        counts &= np.arange(len(counts)) == predictor.positive
    if not counts.any():
        return None
    measure, score = "r2", _explained_share
    if predictor.has_probabilities:
        measure = "brier_skill"
    elif predictor.labels:
        measure, score = "roc_auc", _mean_auc
    before = score(wanted[:, counts], swaps.before[:, counts])
    after = [score(wanted[:, counts], swaps.outputs_with(column)[:, counts]) for column in columns]
    return measure, before - np.array(after)


def _wanted_outputs(predictor: Predictor, truth: np.ndarray) -> np.ndarray:
    """Rows × outputs: the true value, or a mark at the true label."""
    if not predictor.labels:
        return truth[:, None]
    return 1.0 * (positions(truth, predictor.labels)[:, None] == np.arange(len(predictor.labels)))


def _explained_share(wanted: np.ndarray, outputs: np.ndarray) -> float:
    size = np.abs(wanted).max()  # so that the squares stay finite
    return float(1 - np.mean(((outputs - wanted) / size) ** 2) / (wanted / size).var(axis=0).mean())


def _mean_auc(wanted: np.ndarray, outputs: np.ndarray) -> float:
    return float(roc_auc_score(wanted.squeeze(), outputs.squeeze()))
