"""From a user's few wishes to a machine that suits a data set."""

from __future__ import annotations

import re
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import mercer
from mercer.kernels import AdditiveChiSquared, ChiSquared, Kernel, parse
from mercer.machines.named_kernels import KERNEL_NAMES, check_kernel_parameters, resolve_kernel, takes_gamma
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.options import counted
from mercer.workflow.dataset import Dataset
from mercer.workflow.targets import CLASSIFICATION, ONE_CLASS, REGRESSION


@dataclass(frozen=True)
class Recipe:
    machine: str
    task: str
    most_exact_rows: int | None
    """Beyond this many an exact fit takes minutes. None if the machine has no landmarks."""
    landmarks: int = 2000
    defaults: dict[str, Any] = field(default_factory=dict)


RECIPES = {
    "svc": Recipe("SVC", CLASSIFICATION, 120_000),
    "nu-svc": Recipe("NuSVC", CLASSIFICATION, None),
    "svr": Recipe("SVR", REGRESSION, 120_000),
    "nu-svr": Recipe("NuSVR", REGRESSION, None),
    "ridge": Recipe("KernelRidge", REGRESSION, 12_000, defaults={"fit_intercept": True}),
    "gp": Recipe("GaussianProcessRegressor", REGRESSION, 3000, 500),
    "one-class": Recipe("OneClassSVM", ONE_CLASS, 120_000, defaults={"nu": 0.05}),
}
GP_CLASSIFIER = Recipe("GaussianProcessClassifier", CLASSIFICATION, 2000, 500)
"""What "gp" stands for on labels."""
LEARNED = "learned"
"""The name of whichever of these suits the target."""
_LEARNED = {
    CLASSIFICATION: Recipe("LearnedKernelClassifier", CLASSIFICATION, None),
    REGRESSION: Recipe("LearnedKernelRegressor", REGRESSION, None),
}
EMBEDDING = Recipe("KernelPCA", ONE_CLASS, 10_000, 1000)
CLUSTERING = Recipe("KernelKMeans", ONE_CLASS, 10_000, 1000)

_GP_NAMES = ("gp", "gaussianprocess")
_KERNEL_PARAMETERS = ("gamma", "degree", "coef0")


@dataclass(frozen=True)
class Wishes:
    kernel: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    """Those of the machine that the user has set."""
    exact: bool = False
    landmarks: int | None = None
    seed: int = 0
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if self.exact and self.landmarks:
            raise ValueError("--exact and --landmarks contradict each other. Give one of them.")
        self.parsed_kernel()  # a slip in it should not wait for the data to be read

    def parsed_kernel(self) -> Kernel | str | None:
        name = (self.kernel or "").strip().lower()
        if name == "precomputed":
            raise ValueError(
                "A table holds features, so the kernel cannot be precomputed. mercer-svm-train -t 4 takes one."
            )
        return None if self.kernel is None else name if name in KERNEL_NAMES else parse(self.kernel)

    def leaves_kernel_open(self) -> bool:
        return not (self.kernel or self.exact or self.landmarks or self.parameters.keys() & set(_KERNEL_PARAMETERS))

    def fixed(self) -> tuple[str, ...]:
        """What a search must leave alone."""
        kernel = self.parsed_kernel()
        widths = [np.any(np.asarray(value) != 1) for value in _widths(kernel).values()]
        spelled_out = any(widths) or bool(widths and re.search(r"sigma|\(\s*[\d.]", self.kernel or ""))
        names = {*self.parameters, *(["gamma"] if spelled_out else [])}
        return tuple(sorted(names & {"C", "nu", "alpha", "gamma", "epsilon"}))


def _widths(kernel: Kernel | str | None) -> dict[str, Any]:
    values = kernel.get_params() if isinstance(kernel, Kernel) else {}
    return {name: value for name, value in values.items() if name.endswith("sigma")}


def recipe_named(name: str, task: str | None = None) -> Recipe | None:
    """By its name here or its class's, however hyphenated. None for the learned kernel, which goes by the target."""
    key = _key(name)
    if key in (LEARNED, *(recipe.machine.lower() for recipe in _LEARNED.values())):
        return None
    if key == GP_CLASSIFIER.machine.lower() or (key in _GP_NAMES and task == CLASSIFICATION):
        return GP_CLASSIFIER
    for own, recipe in RECIPES.items():
        if key in (own.replace("-", ""), recipe.machine.lower(), recipe.machine.lower().removesuffix("regressor")):
            return recipe
    raise ValueError(f"There is no model {name!r}. Choose from {', '.join([LEARNED, *RECIPES])}.")


def takes_either_task(name: str) -> bool:
    return _key(name) in _GP_NAMES


def _key(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())


def svm_for(dataset: Dataset) -> Recipe:
    return RECIPES["svc" if dataset.target and dataset.target.task == CLASSIFICATION else "svr"]


def learned_for(dataset: Dataset) -> Recipe:
    assert dataset.target
    return _LEARNED[dataset.target.task]


def for_anomalies(dataset: Dataset, wishes: Wishes) -> tuple[Dataset, Wishes]:
    """Outliers stretch neither the scales nor the width. Summed distances let no one column drown the others."""
    with warnings.catch_warnings(action="ignore"):
        encoder = clone(dataset.encoder).set_params(robust=True).fit(dataset.X)
    if encoder._numeric() or encoder.sparse_:
        kernel = "rbf" if encoder.sparse_ and encoder.sparse_["centre"] is None else "laplacian"
        wishes = replace(wishes, kernel=kernel, parameters=wishes.parameters | {"gamma": "median"})
    return replace(dataset, encoder=encoder, ranks=True), replace(wishes, exact=True)


def is_learned(recipe: Recipe) -> bool:
    return recipe in _LEARNED.values()


def build(recipe: Recipe, dataset: Dataset, wishes: Wishes, **settings: Any) -> Any:
    """An unfitted machine. Of the `settings`, it gets those that it has a parameter for."""
    machine = getattr(mercer, recipe.machine)()
    accepted = machine.get_params(deep=False)
    for name in wishes.parameters:
        if name not in accepted and name not in _KERNEL_PARAMETERS:
            raise ValueError(f"--{'balanced' if name == 'class_weight' else name} does not apply to {recipe.machine}.")
    own = {name: value for name, value in wishes.parameters.items() if name not in _KERNEL_PARAMETERS}
    settings |= {"random_state": wishes.seed, "n_jobs": wishes.n_jobs}
    chosen = recipe.defaults | {name: value for name, value in settings.items() if name in accepted} | own
    if "encoder" in accepted and wishes.kernel is None:  # it makes its own kernel
        if unused := [name for name in wishes.parameters if name in _KERNEL_PARAMETERS]:
            raise ValueError(f"--{unused[0]} goes with --kernel. Without that, the whole kernel is learned.")
        chosen["encoder"] = None if dataset.encoder.sparse_ else TableEncoder(**dataset.settled)
    else:
        chosen |= _kernel_parameters(dataset, wishes, "gamma" in accepted, settings.get("gamma", "scale"))
    if isinstance(chosen.get("kernel"), Kernel):
        chosen["kernel"] = dataset.encoder._suited(chosen["kernel"])
    if "bounds" in accepted and "gamma" in wishes.fixed():  # a Gaussian process would learn the width anew
        chosen["bounds"] = {f"kernel__{name}": "fixed" for name in _widths(chosen["kernel"])}
    if n_landmarks := _landmarks(recipe, dataset.X.shape[0], wishes):
        chosen["n_landmarks"] = n_landmarks
    machine.set_params(**chosen)._check_parameters()
    return machine


def _landmarks(recipe: Recipe, n: int, wishes: Wishes) -> int | None:
    if recipe.most_exact_rows is None:
        if wishes.landmarks:
            raise ValueError(f"{recipe.machine} has no form on landmarks. Use --model svc or --model svr.")
        return None
    if wishes.landmarks or wishes.exact or n <= recipe.most_exact_rows:
        return wishes.landmarks
    landmarks = counted(recipe.landmarks, "landmark")
    warnings.warn(f"{n:,} rows are many, so the kernel is approximated on {landmarks}; --exact overrides", stacklevel=2)
    return recipe.landmarks


def _kernel_parameters(dataset: Dataset, wishes: Wishes, takes_names: bool, gamma: str) -> dict[str, Any]:
    encoder, kernel = dataset.encoder, wishes.parsed_kernel()
    given = {name: value for name, value in wishes.parameters.items() if name in _KERNEL_PARAMETERS}
    has_strings, has_numbers = bool(encoder._strings()), bool(encoder._numeric() or encoder.sparse_)
    _check_signs(dataset, kernel)
    if isinstance(kernel, Kernel):
        if given:
            raise ValueError(
                f"--{next(iter(given))} goes with a name such as rbf or poly. Put it into --kernel's text."
            )
        if not kernel._numeric:
            return {"kernel": _on_columns(kernel, dataset)}
    if not has_numbers and (kernel or given):
        raise ValueError("The table has only text, so it needs a string kernel, such as --kernel 'spectrum(k=3)'.")
    if isinstance(kernel, Kernel):
        return {"kernel": encoder._kernel(numbers=kernel)}
    name = kernel or "rbf"
    values: dict[str, Any] = {"gamma": gamma if name == "rbf" else "scale", "degree": 3, "coef0": float("poly" in name)}
    values |= given
    for flag in given:
        if not {"gamma": takes_gamma(name), "degree": "poly" in name}.get(flag, "poly" in name or name == "sigmoid"):
            raise ValueError(f"--{flag} does not apply to the kernel {name}.")
    if takes_names and not has_strings:
        return {"kernel": name} | values
    if not kernel and not given:
        return {"kernel": encoder.kernel_} if has_strings else {}
    check_kernel_parameters(name, **values)
    with warnings.catch_warnings(action="ignore"):
        X = encoder.transform(dataset.X[:2000])
    X = X.iloc[:, : -len(encoder._strings())].to_numpy(np.float64) if has_strings else X
    numbers = resolve_kernel(name, values["gamma"], values["degree"], values["coef0"], X, np.ones(X.shape[0]))
    return {"kernel": encoder._kernel(numbers=numbers)}


def _check_signs(dataset: Dataset, kernel: Kernel | str | None) -> None:
    if isinstance(kernel, Kernel) and kernel._selects_columns:
        return  # it may keep to columns that are never negative
    parts = kernel._walk() if isinstance(kernel, Kernel) else ()
    named = isinstance(kernel, str) and kernel.endswith("chi2")
    if not (named or any(isinstance(part, AdditiveChiSquared | ChiSquared) for part in parts)):
        return
    with warnings.catch_warnings(action="ignore"):
        X = dataset.encoder.transform(dataset.X[:2000])
    X = X.select_dtypes("number").to_numpy() if isinstance(X, pd.DataFrame) else X
    if X.size and X.min() < 0:
        raise ValueError(
            "The chi-squared kernels take no negative values, and the columns have some once they are scaled. "
            "Use another kernel, or fit the raw counts from Python."
        )


def _on_columns(kernel: Kernel, dataset: Dataset) -> Kernel:
    """A kernel that names its columns stays as it is. A bare string kernel goes on the text."""
    if kernel._selects_columns:
        return kernel
    if not dataset.encoder._strings():
        raise ValueError("That kernel is for text, but no column is read as text. Name one with --kind COLUMN=text.")
    return dataset.encoder._kernel(strings=kernel)
