"""The file of predictions that svm-predict writes."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from mercer.files import PathLike, atomic_output
from mercer.libsvm.data import read_rows
from mercer.libsvm.estimates import normal_probability
from mercer.libsvm.machines import features_for
from mercer.libsvm.scores import Scores


def write_predictions(model: Any, test_file: PathLike, output_file: PathLike, probability: bool) -> Scores:
    """For a model from a LIBSVM file. With `probability`, each class's follows the prediction."""
    header = model.libsvm_header_
    scores = Scores()
    with atomic_output(output_file) as output:
        if probability:
            names = ["labels", *header["label"]] if is_classifier(model) else ["label", "normal", "outlier"]
            output.write(f"{' '.join(map(str, names))}\n".encode())
        for rows in read_rows(test_file):
            X = features_for(model, rows, test_file)
            predicted, probabilities = _with_probabilities(model, X) if probability else (model.predict(X), None)
            scores.add(predicted, rows.leading[:, 0])
            lines = [f"{value:.17g}" for value in predicted.tolist()]
            if probabilities is not None:
                ends = (" ".join(f"{value:g}" for value in row) for row in probabilities.tolist())
                lines = [f"{line} {end}" for line, end in zip(lines, ends, strict=True)]
            output.write("\n".join([*lines, ""]).encode())
    return scores


def _with_probabilities(model: Any, X: Any) -> tuple[Any, Any]:
    """Predictions, and probabilities in the order of the model file's classes."""
    header = model.libsvm_header_
    if "label" not in header:
        normal = normal_probability(model.decision_function(X), header["prob_density_marks"])
        return model.predict(X), np.column_stack([normal, 1 - normal])
    probabilities = model.predict_proba(X)[:, np.searchsorted(model.classes_, header["label"])]
    return np.array(header["label"])[probabilities.argmax(axis=1)], probabilities
