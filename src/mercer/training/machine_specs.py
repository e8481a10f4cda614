"""The models that can be asked for by name, and which of Mercer's machines each stands for."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from mercer.arguments import argument
from mercer.tables.targets import BY_TYPE, CLASSIFICATION, ONE_CLASS, REGRESSION


@dataclass(frozen=True)
class MachineSpec:
    model: str
    """The name by which a user asks for it."""
    task: str
    machine: str
    """The name of its class."""
    most_exact_rows: int | None = None
    """Beyond this many an exact fit takes minutes. None if the machine has no landmarks."""
    landmarks: int = 2000
    defaults: dict[str, Any] = field(default_factory=dict)
    has_neighbors: bool = False

    @property
    def is_searched(self) -> bool:
        """One class has no score to search by, and a Gaussian process and a learned kernel learn their parameters."""
        return self.task != ONE_CLASS and self.model not in (LEARNED, "gp")


LEARNED = "learned"
SPECS = [
    MachineSpec(LEARNED, CLASSIFICATION, "LearnedKernelClassifier"),
    MachineSpec(LEARNED, REGRESSION, "LearnedKernelRegressor"),
    MachineSpec("svc", CLASSIFICATION, "SVC", 120_000),
    MachineSpec("nu-svc", CLASSIFICATION, "NuSVC"),
    MachineSpec("svr", REGRESSION, "SVR", 120_000),
    MachineSpec("nu-svr", REGRESSION, "NuSVR"),
    MachineSpec("ridge", REGRESSION, "KernelRidge", 12_000, defaults={"fit_intercept": True}),
    MachineSpec("gp", REGRESSION, "GaussianProcessRegressor", 3000, 500, has_neighbors=True),
    MachineSpec("gp", CLASSIFICATION, "GaussianProcessClassifier", 2000, 500),
    MachineSpec("one-class", ONE_CLASS, "OneClassSVM", 120_000, defaults={"nu": 0.05}),
]
EMBEDDING = MachineSpec("embed", ONE_CLASS, "KernelPCA", 10_000, 1000)
CLUSTERING = MachineSpec("cluster", ONE_CLASS, "KernelKMeans", 10_000, 1000)


def specs_named(name: str) -> list[MachineSpec]:
    """The machines that a model's name or a class's stands for, however it is hyphenated: one for each task."""
    key = _key(name).replace("gaussianprocess", "gp")
    specs = [spec for spec in SPECS if key in (_key(spec.model), _key(spec.machine).replace("gaussianprocess", "gp"))]
    if not specs:
        names = ", ".join(dict.fromkeys(spec.model for spec in SPECS))
        raise ValueError(f"There is no {argument('model', name)}. Choose from {names}.")
    return specs


def spec_for(name: str, task: str) -> MachineSpec:
    return next(spec for spec in specs_named(name) if spec.task == task)


def svm_spec(task: str) -> MachineSpec:
    return spec_for("svc" if task == CLASSIFICATION else "svr", task)


def implied_task(name: str) -> str | None:
    """The task that a model's name sets, or None if the target is to say."""
    specs = specs_named(name)
    if len(specs) == 1:
        return specs[0].task
    return None if specs[0].model == LEARNED else BY_TYPE


def _key(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
