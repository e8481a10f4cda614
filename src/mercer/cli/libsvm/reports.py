"""The lines that LIBSVM's tools print, to the letter, as scripts read them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mercer.libsvm.scores import Scores
from mercer.libsvm.summary import summarise
from mercer.libsvm.training import Training


def of_training(training: Training, model: Any, extras: dict[str, Any]) -> Iterator[str]:
    if "probA" in extras:
        yield of_laplace(extras["probA"][0])
    for problem in summarise(training, model):
        yield f"optimization finished, #iter = {problem.steps}"
        yield from (f"{name} = {value:f}" for name, value in problem.equivalent.items())
        yield f"obj = {problem.objective:f}, rho = {problem.rho:f}"
        yield f"nSV = {problem.n_support}, nBSV = {problem.n_bounded}"
    if training.labels is not None:
        yield f"Total nSV = {0 if model is None else len(model.support_)}"


def of_laplace(scale: float) -> str:
    return (
        "Prob. model for test data: target value = predicted value + z,\n"
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={scale:g}"
    )


def of_cross_validation(scores: Scores, regression: bool) -> str:
    return "\n".join(f"Cross Validation {line}" for line in _score_lines(scores, regression))


def of_prediction(scores: Scores, regression: bool) -> str:
    ending = "(regression)" if regression else f"({scores.right}/{scores.n}) (classification)"
    return "\n".join(f"{line} {ending}" for line in _score_lines(scores, regression))


def _score_lines(scores: Scores, regression: bool) -> list[str]:
    if not regression:
        return [f"Accuracy = {100 * scores.right / scores.n:g}%"]
    return [
        f"Mean squared error = {scores.squared_error / scores.n:g}",
        f"Squared correlation coefficient = {scores.squared_correlation:g}",
    ]
