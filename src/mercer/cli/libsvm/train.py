"""mercer-svm-train"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mercer.cli.libsvm.tool import Flag, Options, Tool, UsageError, number, ranged, switch

_positive, _type = ranged(0, above=True), ranged(0, 4, whole=True)
_FLAGS = {
    "-s": Flag("svm_type", "TYPE", "0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR", 0, _type),
    "-t": Flag("kernel_type", "KERNEL", "0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed", 2, _type),
    "-d": Flag("degree", "DEGREE", "of the polynomial kernel (default 3)", 3, ranged(0, whole=True)),
    "-g": Flag("gamma", "GAMMA", "of the kernel (default, or 0: 1 / the largest index)", 0.0, ranged(0)),
    "-r": Flag("coef0", "COEF0", "of the polynomial and sigmoid kernels (default 0)", 0.0, number),
    "-c": Flag("C", "COST", "C in C-SVC and both SVRs (default 1)", 1.0, number),
    "-n": Flag("nu", "NU", "in nu-SVC, one-class and nu-SVR (default 0.5)", 0.5, number),
    "-p": Flag("epsilon", "EPSILON", "the tube's half width in epsilon-SVR (default 0.1)", 0.1, number),
    "-m": Flag("cache_size", "MB", "memory for kernel values (default: a share of the machine's)", None, _positive),
    "-e": Flag("tol", "TOLERANCE", "at which to stop (default 0.001)", 1e-3, _positive),
    "-h": Flag("shrinking", "0|1", "use shrinking (default 1)", 1, switch),
    "-b": Flag("probability", "0|1", "fit probability estimates (default 0)", 0, switch),
    "-w": Flag("weights", "WEIGHT", "multiply one class's C, as in -w-1 5", read=ranged(0), suffix="LABEL"),
    "-v": Flag("folds", "N", "cross-validate in N folds, and write no model", None, ranged(2, whole=True)),
    "-q": Flag("quiet", "", "print nothing but the result of -v", False),
}


def _train(options: Options, training_file: str, model_file: str | None = None) -> None:
    if training_file == "-" and not (model_file or options["folds"]):
        raise UsageError("name a model_file when reading standard input")

    from mercer.cli.libsvm import reports
    from mercer.libsvm.scores import Scores
    from mercer.libsvm.training import Training

    training = Training(training_file, options)
    if options["folds"]:
        scores = Scores()
        scores.add(training.cross_validate(options["folds"], bool(options["probability"])), training.y)
        print(reports.of_cross_validation(scores, training.is_regression))
        return
    model = training.fit(probability=bool(options["probability"]))
    extras = training.probability_lines(model) if options["probability"] else {}
    training.write(model, extras, model_file or f"{Path(training_file).name}.model", bool(options["probability"]))
    if not options["quiet"]:
        print("\n".join(reports.of_training(training, model, extras)))


def main(argv: Sequence[str] | None = None) -> int:
    return Tool("mercer-svm-train", "training_file [model_file]", _FLAGS, _train, compiles=True).run(argv)
