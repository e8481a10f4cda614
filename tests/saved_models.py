"""Small models that between them use all of the model file format.

`python tests/saved_models.py` saves them, with their answers, in tests/persistence/saved/format-N for the current
version N. Run it when the version is raised. It refuses a folder that exists, because the files of a released
version are never written again; until a version is released, delete its folder first.
"""

import json
import warnings
import zipfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import svm
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.gaussian_process import kernels as gp
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

import mercer
from mercer import kernels as mk
from mercer.features.fourier import RandomFourierFeatures
from mercer.features.landmarks import Landmarks
from mercer.inference.table_model import TableModel
from mercer.io import TableEncoder, from_sklearn, save_libsvm_model, write_libsvm
from mercer.persistence.migrations import FORMAT_VERSION

SAVED = Path(__file__).parent / "persistence" / "saved"

# No generator is involved, whose stream might change.
X = (np.arange(1, 73).reshape(24, 3) ** 2 % 29) / 10
Y = (X[:, 0] > 1) * (1 + (X[:, 1] > 1))
REAL = X @ [1, -2, 0.5]
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "dna": [f"AC{'GT'[y % 2] * (1 + y)}A C" for y in Y]})
TABLE = FRAME.assign(b=FRAME.b.where(Y > 0), day=pd.date_range("2020-01-01", periods=24, freq="9D")[np.argsort(REAL)])
_ROW = np.arange(120)
LONG = pd.DataFrame({"a": _ROW * 37 % 101 / 50, "b": _ROW**2 % 53 / 25, "town": np.array(["P", "Q", "R"])[_ROW % 3]})
LONG["value"] = np.exp(2.0 * (LONG.a > 1.3) + LONG.a + (_ROW**3 % 17 - 8) / 40 * (1 + 3 * (LONG.town == "P")))
LONG["kind"] = np.where((LONG.a > 1.3) ^ (_ROW % 19 == 0), "high", "low")
SERIES = LONG[["a", "town"]].assign(week=_ROW // 3, years=1 + _ROW % 4 / 2)
SERIES["claims"] = np.floor(
    SERIES.years * (_ROW % 3 + _ROW / 30 + 3 * (SERIES.week % 4 == 0) + LONG.a) * (_ROW % 7 > 0)
)
INPUTS = {"dense": X, "sparse": sparse.csr_array(X), "gram": X @ X.T, "frame": FRAME, "table": TABLE, "long": LONG}
INPUTS["series"] = SERIES[::9][::-1].assign(week=lambda rows: rows.week + 9)
INPUTS["graphs"] = [nx.lollipop_graph(2 + y, row % 4) for row, y in enumerate(Y.tolist())]
for _graph in INPUTS["graphs"]:
    nx.set_node_attributes(_graph, {node: "CN"[node % 2] for node in _graph}, "label")
    nx.set_edge_attributes(_graph, {edge: sum(edge) % 3 for edge in _graph.edges}, "bond")


def every_kernel():
    numeric = mk.Gaussian([1.0, 2.0]) * mk.Cosine() + (0.5 * mk.Linear()).named("trend") + mk.Polynomial(2) ** 2
    numeric += mk.AdditiveChiSquared() + mk.BSpline() + mk.ChiSquared() + mk.Constant() + mk.Exponential()
    numeric += mk.Laplacian() + mk.Matern() + mk.Periodic() + mk.RationalQuadratic() + mk.Sigmoid()
    numeric += mk.Tanimoto() + mk.GlobalAlignment() + mk.Radial(lambda r: 1 / (1 + r), 2.0)
    text = mk.Spectrum(2).normalized() + mk.Mismatch(3, 1) + mk.BagOfWords() + mk.WeightedDegree(2)
    return numeric.on(["a", "b"]) + text.on("dna")


def _through_libsvm(model, y, folder):
    save_libsvm_model(model.fit(X, y), folder / "libsvm.tmp")
    model = mercer.load(folder / "libsvm.tmp")
    (folder / "libsvm.tmp").unlink()
    return model


def _fitted(make, y=None, data="dense"):
    return data, lambda folder: make().fit(INPUTS[data], y)


def _imported(name, y):
    return "dense", lambda folder: _through_libsvm(getattr(mercer, name)(), y, folder)


def _scaled():
    scalers = StandardScaler(), MinMaxScaler(), MaxAbsScaler(), RobustScaler(), Normalizer()
    features = Landmarks(n_landmarks=4, random_state=0), RandomFourierFeatures(mk.Gaussian(), 4, random_state=0)
    return make_pipeline(*scalers, "passthrough", *features, mercer.SVR())


def _composed():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    parts = [("numbers", numbers, make_column_selector(dtype_include=np.number))]
    parts += [("marks", OneHotEncoder(min_frequency=9), ["dna"]), ("codes", OrdinalEncoder(), ["dna"])]
    regressor = make_pipeline(ColumnTransformer(parts), mercer.SVR())
    return TransformedTargetRegressor(regressor, func=np.log1p, inverse_func=np.expm1)


def _search():
    folds = KFold(2, shuffle=True, random_state=np.random.RandomState(0))
    return mercer.KernelSearchCV(mercer.SVC(), [{"C": np.array([1.0, 9.0])}, {"kernel": [mk.Gaussian()]}], cv=folds)


def _in_cells():
    """More rows than the budget lets it fit exactly, and a category of many levels."""
    rows = np.arange(520)
    levels = np.array([*FRAME.dna.unique(), *(f"level{level}" for level in range(67))])
    table = pd.DataFrame({"a": rows % 3, "dna": pd.Categorical(levels[rows % 70])})
    return mercer.LearnedKernelClassifier(cache_size=1).fit(table, (rows % 3 == 0) ^ (rows % 11 == 0))


def _trained():
    """On a log scale, with intervals, and with a period in days."""
    table = pd.concat([TABLE.assign(y=np.exp(REAL) * wobble) for wobble in (0.9, 1.1)]).drop(columns="dna")
    return mercer.train(table, model="ridge", kernel="periodic(period=7).on('day') + gaussian")


def _trained_long(target, **options):
    other = "kind" if target == "value" else "value"
    return "long", lambda folder: mercer.train(LONG, target, ignore=[other], **options)


def _trained_on_libsvm(folder):
    write_libsvm(folder / "rows.tmp", X, REAL)
    model = mercer.train(folder / "rows.tmp", model="learned")
    (folder / "rows.tmp").unlink()
    model.summary_["file"] = "rows"
    return model


def _each_kind_in(name, make, y):
    """The machine with each kind of kernel: they differ in what a model keeps of its rows."""
    kinds = {
        "linear": ("linear", "dense"),
        "wrapped-linear": ((2.0 * mk.Linear()).named("trend") + mk.Linear().on([0, 2]), "dense"),
        "composite": (0.5 * mk.Matern([1.0, 2.0, 3.0]) * mk.Periodic() + mk.Polynomial(2, 1.0).normalized(), "sparse"),
        "strings": (mk.Spectrum(2).normalized().on("dna") + mk.Laplacian().on("a"), "frame"),
    }
    return {f"{name}-{kind}": _fitted(partial(make, kernel=k), y, data) for kind, (k, data) in kinds.items()}


FEW = {"n_landmarks": 6, "random_state": 0}
THEIRS = gp.Matern([1.0, 2.0, 3.0]) * gp.ExpSineSquared(9, 50) + gp.DotProduct() ** 2 + gp.RationalQuadratic()
THEIRS += gp.WhiteKernel(0.1, "fixed")
MODELS = {
    "svc": _fitted(lambda: mercer.SVC(probability=True, class_weight={0: 2}, random_state=0), Y),
    "svc-kernels": _fitted(lambda: mercer.SVC(kernel=every_kernel()), np.array(["x", "é", "z"], object)[Y], "frame"),
    "svc-landmarks": _fitted(lambda: mercer.SVC(**FEW), Y),
    "nu-svc": _fitted(lambda: mercer.NuSVC(kernel="linear", nu=0.3, probability=True, random_state=0), Y, "sparse"),
    "svr": _fitted(lambda: mercer.SVR(kernel="precomputed"), REAL, "gram"),
    "svr-landmarks": _fitted(lambda: mercer.SVR(**FEW), REAL),
    "nu-svr": _fitted(lambda: mercer.NuSVR(kernel="poly"), REAL),
    "one-class": _fitted(lambda: mercer.OneClassSVM()),
    "one-class-landmarks": _fitted(lambda: mercer.OneClassSVM(**FEW)),
    "ridge": _fitted(lambda: mercer.KernelRidge(kernel="rbf", fit_intercept=True), REAL),
    "ridge-landmarks": _fitted(lambda: mercer.KernelRidge(kernel="rbf", **FEW), REAL),
    "pca": _fitted(lambda: mercer.KernelPCA(2, kernel="rbf", fit_inverse_transform=True)),
    "pca-landmarks": _fitted(lambda: mercer.KernelPCA(2, kernel="rbf", **FEW)),
    "k-means": _fitted(lambda: mercer.KernelKMeans(2, random_state=0)),
    "k-means-landmarks": _fitted(lambda: mercer.KernelKMeans(2, **FEW)),
    "process": _fitted(lambda: mercer.GaussianProcessRegressor(noise=0.1, optimizer=None), REAL),
    "process-landmarks": _fitted(lambda: mercer.GaussianProcessRegressor(noise=0.1, optimizer=None, **FEW), REAL),
    "process-neighbours": _fitted(
        lambda: mercer.GaussianProcessRegressor(noise=0.1, optimizer=None, n_neighbors=5, **FEW), REAL
    ),
    "process-theirs": _fitted(
        lambda: mercer.GaussianProcessRegressor(THEIRS, normalize_y=True, optimizer=None), np.column_stack([REAL, Y])
    ),
    "process-classes": _fitted(lambda: mercer.GaussianProcessClassifier(1.0 * gp.RBF()), Y),
    "process-classes-landmarks": _fitted(lambda: mercer.GaussianProcessClassifier(**FEW), Y > 0),
    **_each_kind_in("svc", mercer.SVC, Y),
    **_each_kind_in("svr", mercer.SVR, REAL),
    **_each_kind_in("one-class", mercer.OneClassSVM, None),
    **_each_kind_in("ridge", partial(mercer.KernelRidge, fit_intercept=True), REAL),
    **_each_kind_in("pca", partial(mercer.KernelPCA, 2), None),
    **_each_kind_in("k-means", partial(mercer.KernelKMeans, 2), None),
    **_each_kind_in("process", partial(mercer.GaussianProcessRegressor, noise=0.1, optimizer=None), REAL),
    "pipeline": _fitted(_scaled, REAL),
    "composed": _fitted(_composed, np.exp(REAL), "table"),
    "svc-graphs": _fitted(
        lambda: mercer.SVC(kernel=mk.WeisfeilerLehman(2, edge_label="bond") + mk.ShortestPath()), Y, "graphs"
    ),
    "search": _fitted(_search, Y),
    "table-classes": _fitted(lambda: TableModel(TableEncoder(), mercer.SVC()), Y, "table"),
    "table-values": _fitted(lambda: TableModel(TableEncoder(), mercer.SVR(), base=1), REAL, "sparse"),
    "trained-values": ("table", lambda folder: _trained()),
    "trained-anomalies": ("table", lambda folder: mercer.train(TABLE, model="one-class")),
    "trained-learned-values": _trained_long("value"),
    "trained-learned-classes": _trained_long("kind"),
    "trained-learned-kernel": _trained_long("value", model="learned", kernel="matern + linear"),
    "trained-forecast": (
        "series",
        lambda folder: mercer.train(SERIES, time="week", exposure="years", monotone={"a": "up"}),
    ),
    "trained-compressed": (
        _trained_long("value")[0],
        lambda folder: mercer.compress(_trained_long("value")[1](folder), centres=60),
    ),
    "trained-process": _trained_long("value", model="gp"),
    "trained-weighted": _trained_long("value", weight="b", C=3, gamma=0.3),
    "trained-libsvm": ("sparse", _trained_on_libsvm),
    "learned-classes": _fitted(mercer.LearnedKernelClassifier, Y, "table"),
    "learned-values": _fitted(mercer.LearnedKernelRegressor, np.exp(REAL), "table"),
    "learned-several": _fitted(mercer.LearnedKernelRegressor, np.column_stack([REAL, np.exp(REAL)]), "table"),
    "learned-robust": _fitted(
        lambda: mercer.LearnedKernelRegressor(loss="huber"), REAL + 99 * (np.arange(len(REAL)) == 3)
    ),
    "learned-sum": _fitted(lambda: mercer.LearnedKernelRegressor(mk.Gaussian() + mk.Linear()), REAL),
    "learned-cells": ("frame", lambda folder: _in_cells()),
    "from-sklearn": ("dense", lambda folder: from_sklearn(svm.SVC().fit(X, Y))),
    **{f"libsvm-{name}": _imported(name, Y > 0) for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")},
}


def answers(model, data):
    """What each of the model's methods gives."""
    methods = [name for name in ("predict", "decision_function", "predict_proba", "transform") if hasattr(model, name)]
    found = {name: getattr(model, name)(INPUTS[data])[:6] for name in methods}
    if isinstance(model, mercer.GaussianProcessRegressor | mercer.LearnedKernelRegressor):
        found["std"] = model.predict(INPUTS[data], return_std=True)[1][:6]
    if hasattr(model, "calibration_"):
        found |= dict(mercer.predict(model, INPUTS[data], proba=True)[["std", "lower", "upper"]][:6])
    if getattr(model, "fit_inverse_transform", False):
        found["inverse_transform"] = model.inverse_transform(found["transform"])
    return {name: np.asarray(values).tolist() for name, values in found.items()}


def stored_fields(paths):
    """For each type of node in these files, the names of its fields."""
    fields = defaultdict(set)

    def note(node):
        if isinstance(node.get("fields"), dict):
            fields[node["type"]] |= node["fields"].keys()
        return node

    for path in paths:
        with zipfile.ZipFile(path) as archive:
            json.loads(archive.read("model.json"), object_hook=note)
    return dict(fields)


def save_all(folder):
    """Returns the models."""
    with warnings.catch_warnings(action="ignore"):
        models = {name: make(folder) for name, (_, make) in MODELS.items()}
    for name, model in models.items():
        mercer.save(model, folder / f"{name}.mercer")
    return models


if __name__ == "__main__":
    folder = SAVED / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    expected = {name: answers(model, MODELS[name][0]) for name, model in save_all(folder).items()}
    lines = (f"{json.dumps(name)}: {json.dumps(values)}" for name, values in expected.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
