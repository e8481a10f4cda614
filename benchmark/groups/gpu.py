"""Mercer on a GPU, beside Mercer on the same machine's cores."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from benchmark import cells, public, synthetic
from benchmark.case import MERCER, Case, Figures, Group, MissingError, Record
from benchmark.data import Data, Loader
from benchmark.fitting import Task, builder, create
from benchmark.measuring import Repeats

_CORES = "Mercer on the cores"


def _device() -> str:
    """MERCER_DEVICE=cpu:0 tries the group out where there is no GPU."""
    try:
        import torch
    except ModuleNotFoundError:
        raise MissingError("needs the extra [gpu]") from None
    if "MERCER_DEVICE" not in os.environ and not torch.cuda.is_available():
        raise MissingError("needs a CUDA device")
    return os.environ.get("MERCER_DEVICE", "cuda")


def _named(model: Any, data: Data) -> Figures:
    import torch

    return {"device": torch.cuda.get_device_name(model.device) if "cuda" in model.device else model.device}


def _case(name: str, title: str, task: Task, machine: str, **parameters: Any) -> Case:
    """The warm-up is large enough to take the device's own route."""
    task, path = replace(task, repeats=Repeats(3, 10), warm_up_rows=6000), f"mercer.{machine}"
    entrants = {
        MERCER: task.entrant(lambda: create(path, device=_device(), **parameters), _named),
        _CORES: task.entrant(builder(path, **parameters)),
    }
    return Case(f"gpu-{name}", title, entrants)


def _fashion_halves() -> Data:
    data = public.fashion_standardised()
    return replace(data, y=data.y < 5, y_test=data.y_test < 5)


def _unsupervised(load: Loader, figure: str) -> Task:
    def score(model: Any, data: Data, answer: Any) -> Figures:
        return {"metric": figure, "score": float(np.sum(getattr(model, f"{figure}_")))}

    return Task(load, lambda model, data: model.transform(data.X_test), score)


def _row(record: Record) -> list[str]:
    ours, cores = (record["entrants"].get(name, {}) for name in (MERCER, _CORES))
    times = [
        cell
        for step in ("fit", "predict")
        for cell in (cells.duration(ours, step), cells.duration(cores, step), cells.time_ratio(cores, ours, step))
    ]
    return [record["title"], cells.shape(record), *times, cells.score(ours, named=True), cells.score(cores)]


def _render(records: list[Record]) -> list[str]:
    header = ["Fit", "Rows × features", "GPU", "Cores", "Speed-up", "Predict: GPU", "Cores", "Speed-up"]
    names = sorted({record["entrants"][MERCER].get("device", "") for record in records} - {""})
    return [
        f"On {', '.join(names) or 'no device'}. The data starts on the host, and its transfer counts.",
        cells.table([*header, "Score: GPU", "Cores"], map(_row, records)),
    ]


_FASHION = {"C": 10, "gamma": 1 / 784}
_FRIEDMAN = synthetic.loader(synthetic.friedman, 50_000)
_CLUSTERS = {rows: synthetic.loader(synthetic.clusters, rows, features=20, spread=0.7) for rows in (20_000, 1_000_000)}
_CASES = [
    _case("fashion-2", "SVC, Fashion-MNIST, 2 classes", Task(public.loader(_fashion_halves)), "SVC", **_FASHION),
    _case("fashion-10", "SVC, Fashion-MNIST", Task(public.loader(public.fashion_standardised)), "SVC", **_FASHION),
    _case("million", "SVC, synthetic clusters", Task(_CLUSTERS[1_000_000]), "SVC"),
    _case("least", "SVC, synthetic clusters", Task(_CLUSTERS[20_000]), "SVC"),
    _case("letter", "SVC, letter, 26 classes", Task(public.loader(public.letter)), "SVC", C=10),
    _case("cod-rna", "SVC, cod-rna", Task(public.loader(public.cod_rna)), "SVC"),
    _case("diamonds", "SVR, diamonds", Task(public.loader(public.diamonds)), "SVR"),
    _case("ridge", "ridge, synthetic", Task(_FRIEDMAN), "KernelRidge", kernel="rbf", alpha=0.1, gamma=0.5),
    _case("pca", "PCA, synthetic", _unsupervised(_FRIEDMAN, "eigenvalues"), "KernelPCA", kernel="rbf", n_components=20),
    _case("kmeans", "k-means, synthetic", _unsupervised(_CLUSTERS[20_000], "inertia"), "KernelKMeans"),
    _case("learned", "learned kernel, synthetic", Task(_FRIEDMAN), "LearnedKernelRegressor"),
]
GROUP = Group("gpu", "On a GPU", _CASES, _render)
