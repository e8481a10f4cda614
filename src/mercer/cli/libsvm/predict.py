"""mercer-svm-predict"""

from __future__ import annotations

from collections.abc import Sequence

from mercer.cli.libsvm.tool import Flag, Options, Tool, switch

_FLAGS = {
    "-b": Flag("probability", "0|1", "write probability estimates (default 0)", 0, switch),
    "-q": Flag("quiet", "", "print nothing", False),
}


def _predict(options: Options, test_file: str, model_file: str, output_file: str) -> None:
    from sklearn.base import is_classifier, is_regressor

    from mercer.cli.libsvm import reports
    from mercer.files import data_error
    from mercer.libsvm.model import load_libsvm_model
    from mercer.libsvm.prediction import write_predictions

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

    scores = write_predictions(model, test_file, output_file, wanted)
    if not options["quiet"]:
        print(*notes, reports.of_prediction(scores, is_regressor(model)), sep="\n")


def main(argv: Sequence[str] | None = None) -> int:
    return Tool("mercer-svm-predict", "test_file model_file output_file", _FLAGS, _predict, compiles=True).run(argv)
