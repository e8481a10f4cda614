"""mercer-svm-predict"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mercer.cli.libsvm.tool import Flag, Options, Tool, switch

_FLAGS = {
    "-b": Flag("probability", "0|1", "write probability estimates (default 0)", 0, switch),
    "-q": Flag("quiet", "", "print nothing", False),
}


def _predict(options: Options, test_file: str, model_file: str, output_file: str) -> None:
    from sklearn.base import is_classifier, is_regressor

    from mercer.cli.libsvm import reports
    from mercer.files import atomic_output, data_error
    from mercer.libsvm.data import read_rows
    from mercer.libsvm.machines import features_for
    from mercer.libsvm.model import load_libsvm_model

    model, wanted, notes = load_libsvm_model(model_file), bool(options["probability"]), []
    header = model.libsvm_header_
    available = getattr(model, "probability", False) or bool(header.keys() & {"probA", "prob_density_marks"})
    if wanted and not available:
        raise data_error(model_file, "the model does not support probability estimates. Train it with -b 1")
    if available and not wanted:
        notes.append("Model supports probability estimates, but disabled in prediction.")
    if is_classifier(model):
        model.probability = wanted  # without probabilities, votes decide
    if wanted and is_regressor(model):
        notes.append(reports.of_laplace(header["probA"][0]))
        wanted = False

    scores = reports.Scores()
    with atomic_output(output_file) as output:
        if wanted:
            names = ["labels", *header["label"]] if is_classifier(model) else ["label", "normal", "outlier"]
            output.write(f"{' '.join(map(str, names))}\n".encode())
        for rows in read_rows(test_file):
            X = features_for(model, rows, test_file)
            predicted, probabilities = _with_probabilities(model, X) if wanted else (model.predict(X), None)
            scores.add(predicted, rows.leading[:, 0])
            lines = [f"{value:.17g}" for value in predicted.tolist()]
            if probabilities is not None:
                ends = (" ".join(f"{value:g}" for value in row) for row in probabilities.tolist())
                lines = [f"{line} {end}" for line, end in zip(lines, ends, strict=True)]
            output.write("\n".join([*lines, ""]).encode())
    if not options["quiet"]:
        print(*notes, scores.of_prediction(is_regressor(model)), sep="\n")


def _with_probabilities(model: Any, X: Any) -> tuple[Any, Any]:
    """Predictions, and probabilities in the order of the model file's classes."""
    import numpy as np

    from mercer.libsvm.estimates import normal_probability

    header = model.libsvm_header_
    if "label" not in header:
        normal = normal_probability(model.decision_function(X), header["prob_density_marks"])
        return model.predict(X), np.column_stack([normal, 1 - normal])
    probabilities = model.predict_proba(X)[:, np.searchsorted(model.classes_, header["label"])]
    return np.array(header["label"])[probabilities.argmax(axis=1)], probabilities


def main(argv: Sequence[str] | None = None) -> int:
    return Tool("mercer-svm-predict", "test_file model_file output_file", _FLAGS, _predict, compiles=True).run(argv)
