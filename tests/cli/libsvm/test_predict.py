from pathlib import Path

import numpy as np
import pytest

import mercer
from mercer.io import read_libsvm, save_libsvm_model

CASES = [
    ("", "many"),
    ("-t 0", "signs"),
    ("-t 1 -r 1", "two"),
    ("-t 3", "many"),
    ("-t 4", "gram"),
    ("-s 1 -n 0.3", "many"),
    ("-s 2", "signs"),
    ("-s 3", "real"),
    ("-s 3 -t 4", "gram"),
    ("-s 4", "real"),
]


@pytest.mark.parametrize("trainer", ["ours", "theirs"])
@pytest.mark.parametrize(("flags", "name"), CASES)
def test_both_tools_read_both_tools_models(request, ours, theirs, trainer, flags, name):
    request.getfixturevalue(trainer)("train", f"{flags} {name} m")
    assert ours("predict", f"{name}.t m a") == theirs("predict", f"{name}.t m b")
    np.testing.assert_allclose(np.loadtxt("a"), np.loadtxt("b"), atol=1e-12)


@pytest.mark.parametrize("trainer", ["ours", "theirs"])
@pytest.mark.parametrize(("flags", "name"), [("", "many"), ("", "signs"), ("-s 1", "two"), ("-s 3", "real")])
def test_probabilities(request, ours, theirs, trainer, flags, name):
    request.getfixturevalue(trainer)("train", f"-b 1 {flags} {name} m")
    for wanted in (0, 1):
        assert ours("predict", f"-b {wanted} {name}.t m a") == theirs("predict", f"-b {wanted} {name}.t m b")
        skip = int(wanted and name != "real")
        assert Path("a").read_text().splitlines()[:skip] == Path("b").read_text().splitlines()[:skip]
        # LIBSVM couples more than two classes by an iteration that stops at 0.005 / classes.
        tolerance = 5e-3 if name == "many" else 2e-6
        np.testing.assert_allclose(np.loadtxt("a", skiprows=skip), np.loadtxt("b", skiprows=skip), atol=tolerance)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("SVC", "many"), ("SVC", "signs"), ("NuSVC", "two"), ("OneClassSVM", "two"), ("SVR", "real"), ("NuSVR", "real")],
)
def test_libsvm_reads_models_from_python(theirs, kind, name):
    training = read_libsvm(name)
    model = getattr(mercer, kind)().fit(training.X.toarray(), training.y)
    save_libsvm_model(model, "m")
    theirs("predict", f"{name} m out")
    np.testing.assert_allclose(np.loadtxt("out"), model.predict(training.X), atol=1e-12)


def test_narrow_rows_and_an_unknown_index_0(ours, theirs):
    theirs("train", "-s 3 real m")
    for text in ("1\n2 1:1\n", "1 0:2 1:1\n2 2:1 70:1\n"):
        Path("rows").write_text(text)
        assert ours("predict", "-q rows m a") == theirs("predict", "-q rows m b") == ""
        np.testing.assert_allclose(np.loadtxt("a"), np.loadtxt("b"), atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-b 1 gram.t m out", "does not support probability"),
        ("many m out", "many, line 1: a precomputed kernel needs values up to"),
        ("bad m out", "bad, line 81: "),
        ("m gram.t out", "not a model file"),
        ("gram.t zip out", "use mercer.load or mercer predict"),
        ("gram.t m", "expected test_file model_file output_file"),
    ],
)
def test_errors_leave_the_output_alone(ours, arguments, cause):
    ours("train", "-t 4 gram m")
    mercer.save(mercer.load("m"), "zip")
    Path("bad").write_text(Path("gram.t").read_text() + "1 1:nan\n")
    Path("out").write_text("old")
    assert cause in ours("predict", arguments, status=1)
    assert Path("out").read_text() == "old"
