"""The figures by which LIBSVM describes each problem that it has solved."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mercer.libsvm.training import Training
from mercer.libsvm.weightless import pair_table
from mercer.machines.svm.parts import SvmParts
from mercer.runtime.spans import spans

_SLAB_VALUES = 1 << 22


@dataclass(frozen=True)
class Summary:
    steps: int
    equivalent: dict[str, float]
    """The parameter with which the machine's other form has this solution: ν for C, and C or ε for ν."""
    objective: float
    rho: float
    n_support: int
    n_bounded: int


def summarise(training: Training, model: Any) -> Iterator[Summary]:
    """One for each pair of classes, or one alone."""
    summaries = _of_solved(training, model)
    if training.labels is None:
        return summaries
    pairs = zip(*pair_table(training.weighted), strict=True)
    return (next(summaries) if solved else Summary(0, {}, 0.0, 0.0 - intercept, 0, 0) for solved, intercept in pairs)


def _of_solved(training: Training, model: Any) -> Iterator[Summary]:
    parts, kind = SvmParts.of(model), training.svm_type
    functions, targets = sparse.csr_array(parts.functions()), training.targets[model.support_]
    norms = _squared_norms(model, training.X[model.support_])
    factors, totals = np.ones(len(targets)), [len(training.y)]
    if training.labels is not None:
        (first, second), sizes = np.triu_indices(len(model.classes_), 1), np.bincount(training.targets)
        factors = model.class_weight_[np.searchsorted(model.classes_, targets)]
        weights = sizes[model.classes_] * model.class_weight_
        totals = weights[first] + weights[second]
    for number, total in enumerate(totals):
        span = slice(*functions.indptr[number : number + 2])
        coef, used = functions.data[span], functions.indices[span]
        mass, bound, objective = np.abs(coef).sum(), getattr(model, "C", 1.0), norms[number] / 2
        equivalent = {"nu": mass / (bound * total)} if kind in ("c_svc", "epsilon_svr") else {}
        if kind == "c_svc":
            objective -= mass
        elif kind == "nu_svc":
            bound = equivalent["C"] = mass / (model.nu * total)
        elif training.is_regression:
            objective += getattr(model, "epsilon", 0.0) * mass - coef @ targets[used]
        if kind == "nu_svr" and len(used):
            errors = np.sign(coef) * (targets[used] - model.predict(training.X[model.support_[used]]))
            equivalent["epsilon"] = np.mean(errors - model.slack_[0, used])
        bounded = np.count_nonzero(np.abs(coef) >= bound * factors[used] * (1 - 1e-9))
        steps = np.ravel(model.n_iter_)[number]
        yield Summary(steps, equivalent, objective, 0.0 - parts.intercepts[number], len(coef), int(bounded))


def _squared_norms(model: Any, vectors: Any) -> np.ndarray:
    """β'Kβ for each function, which an indefinite kernel can make negative."""
    expansion = model._expansion
    coef = sparse.csc_array(expansion.coef)
    norms = np.zeros(coef.shape[0])
    for slab in spans(vectors.shape[0], max(_SLAB_VALUES // coef.shape[0], 1)):
        norms += (coef[:, slab] * (model._evaluate(vectors[slab]) - expansion.offsets).T).sum(axis=1)
    return norms
