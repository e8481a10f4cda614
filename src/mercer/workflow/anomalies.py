"""Which of a column's labels mark the rows that a one-class model should find."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from mercer.tables.cells import folded
from mercer.tables.encoding.levels import positions, unify
from mercer.tables.options import Notes, listed, shown
from mercer.workflow.predictor import find_label

_MOST_LABELS = 50
_NORMAL = {"normal", "nominal", "inlier", "benign", "legitimate", "legit", "ok", "good", "0", "no", "false"}
_ANOMALOUS = {"anomaly", "anomalous", "abnormal", "outlier", "attack", "fraud", "fault", "bad", "-1", "yes", "true"}


def are_labels(truth: np.ndarray, positive: Any, name: str, notes: Notes) -> bool:
    """A column that the model left out may be an identifier."""
    if positive is None and len(set(truth)) > max(min(_MOST_LABELS, len(truth) / 2), 2):
        notes.add(f"{shown(name)} has too many values to be labels, so the predictions are not held against it")
        return False
    return True


def anomalies_among(truth: np.ndarray, positive: Any, name: str, notes: Notes) -> tuple[np.ndarray, list[str]]:
    """A mask of the anomalies; and what to call them, and the other rows."""
    truth = unify(truth, name, notes)
    labels = [label for label, _ in Counter(truth).most_common()]
    words = [folded(label) for label in labels]
    if positive is not None:
        anomalous = [labels[find_label(positive, labels)]]
    elif set(words) <= {"1", "-1"}:  # as the model's own predictions
        return np.array([folded(label) == "-1" for label in labels])[positions(truth, labels)], ["-1", "1"]
    else:
        normal = [label for label, word in zip(labels, words, strict=True) if word in _NORMAL]
        unmarked = [label for label, word in zip(labels, words, strict=True) if word not in _ANOMALOUS]
        anomalous = [label for label in labels if label not in (normal or unmarked[:1])]
        if anomalous and not (normal and len(labels) == 2):
            notes.add(f"{listed(anomalous)} in {shown(name)} counted as anomalies; --positive names another label")
    others = [label for label in labels if label not in anomalous]
    names = [own[0] if len(own) == 1 else usual for own, usual in ((anomalous, "(anomalies)"), (others, "(normal)"))]
    return np.isin(truth, anomalous), names
