import io
import json
import pickle
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_models import MODELS, SAVED, X, Y, answers, save_all, stored_fields
from scipy import sparse
from sklearn import model_selection, svm
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import mercer
from mercer import SVC, KernelKMeans, KernelRidge, KernelSearchCV, load, save
from mercer import kernels as mk
from mercer.io import DataError
from mercer.persistence import archive as model_archive
from mercer.persistence.classes import BORROWED, find_class, parameters
from mercer.persistence.migrations import FORMAT_VERSION
from mercer.saved import declared


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("saved")


@pytest.fixture(scope="module")
def models(folder, few_steps_throughout):
    return save_all(folder)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch") / "m.mercer"


@pytest.fixture(scope="module")
def good(path):
    save(SVC().fit(sparse.csr_array(X), Y), path)
    return path.read_bytes()


def reloaded(model, path):
    save(model, path)
    return load(path)


def rezipped(content, name, change, *, sealed=True):
    """The archive with one member changed and, if `sealed`, its checksum made to match."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members.get(name))
    if sealed and name != "header.json":
        header = json.loads(members["header.json"])
        header["crc32"][name] = zlib.crc32(members[name])
        members["header.json"] = json.dumps(header)
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
    return stream.getvalue()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize("name", MODELS)
def test_identical_answers_after_loading(models, folder, name, path):
    loaded = load(folder / f"{name}.mercer")
    assert type(loaded) is type(models[name]) and vars(loaded).keys() == vars(models[name]).keys()
    assert answers(loaded, MODELS[name][0]) == answers(models[name], MODELS[name][0])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_still_give_their_answers(version):
    saved = SAVED / f"format-{version}"
    for name, expected in json.loads((saved / "answers.json").read_text()).items():
        found = answers(load(saved / f"{name}.mercer"), MODELS[name][0])
        for method, values in expected.items():
            numeric = np.asarray(values).dtype.kind == "f"
            assert found[method] == values or (numeric and np.allclose(found[method], values, 1e-7, 1e-9)), name


def test_no_field_is_dropped_or_renamed_without_a_migration(models, folder):
    """If this fails, add a step to persistence/migrations.py and run tests/saved_models.py."""
    now, then = (stored_fields(place.glob("*.mercer")) for place in (folder, SAVED / f"format-{FORMAT_VERSION}"))
    lost = {name: then[name] - now.get(name, set()) for name in then.keys() - BORROWED.keys()}
    assert {name: missing for name, missing in lost.items() if missing} == {}


def test_every_fitted_attribute_is_declared(models, folder):
    """If this fails, add the attribute to its class's `_saved`."""
    stored = {find_class(name): fields for name, fields in stored_fields(folder.glob("*.mercer")).items()}
    ours = {kind: fields for kind, fields in stored.items() if hasattr(kind, "_saved")}
    undeclared = {kind: fields - {*parameters(kind), *declared(kind)} for kind, fields in ours.items()}
    assert {kind: fields for kind, fields in undeclared.items() if fields} == {}
    exported = (getattr(module, name) for module in (mercer, mercer.features) for name in module.__all__)
    assert {kind for kind in exported if hasattr(kind, "_saved")} <= ours.keys()
    assert set(map(find_class, mk.Kernel._built_in)) - {None} <= stored.keys()


MOVED = {
    "centre_": lambda model: model.likelihood_.centre,
    "scale_": lambda model: model.likelihood_.scale,
    "limits_": lambda model: list(model.likelihood_.limits),
    "log": lambda model: model.likelihood and [model.likelihood.shift, model.likelihood.factor],
    "state.calibration": lambda model: model._likelihood.calibration,
}
"""Where a migration has put the fields that are no longer attributes."""
DROPPED = {"examples_"}
"""The fields that a migration leaves out: a model no longer holds a copy of its table."""


def holds(found, node):
    """Whether a value is the number, the tuple or the array that a file's node stands for."""
    if not isinstance(node, dict):
        return found == node
    return found == node["fields"]["items"] if node["type"] == "tuple" else isinstance(found, np.ndarray)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_open_whole(version):
    """Every stored field becomes a parameter or a declared attribute, or is moved into one, and none is lost."""
    for file in (SAVED / f"format-{version}").glob("*.mercer"):
        model = load(file)
        if hasattr(kind := type(model), "_saved"):
            with zipfile.ZipFile(file) as archive:
                stored = json.loads(archive.read("model.json"))["fields"]
            stored = {name: node for name, node in stored.items() if name not in DROPPED}
            for name in stored.keys() & MOVED.keys():
                assert holds(MOVED[name](model), stored.pop(name)), (file.name, name)
            known = {*parameters(kind), *declared(kind).values(), *getattr(kind, "_not_saved", ())}
            assert vars(model).keys() <= known and len(vars(model)) >= len(stored), file.name
            assert all(hasattr(model, name) for name in stored if not name.startswith(("_", "state."))), file.name


def test_private_state_and_a_users_attributes_come_through_the_first_migration(models, path):
    added = b'"fields":{"weights":"mine","_note":1,"source_":[2],'
    old = (SAVED / "format-1" / "ridge.mercer").read_bytes()
    path.write_bytes(rezipped(old, "model.json", lambda text: text.replace(b'"fields":{', added, 1)))
    for model in (load(path), reloaded(load(path), path)):
        assert (model.weights, model._note, model.source_) == ("mine", 1, [2])
        np.testing.assert_allclose(model.loo_residuals(), models["ridge"].loo_residuals(), atol=1e-9)


def test_a_parameter_that_a_file_lacks_takes_its_default(path):
    def without(text):
        tree = json.loads(text)
        del tree["fields"]["n_jobs"], tree["fields"]["kernel"]["fields"]["nu"]
        return json.dumps(tree).encode()

    save(SVC(C=3, kernel=mk.Matern(2.0, nu=2.5), n_jobs=1).fit(X, Y), path)
    path.write_bytes(rezipped(path.read_bytes(), "model.json", without))
    assert load(path).get_params() == SVC(C=3, kernel=mk.Matern(2.0)).get_params()


def test_renaming_a_private_attribute_is_no_change_of_format(path, monkeypatch):
    save(KernelRidge().fit(X, Y), path)
    monkeypatch.setitem(KernelRidge._saved, "state.targets", "_responses")
    before, model = path.read_bytes(), load(path)
    assert model._responses.ravel().tolist() == Y.tolist() and not hasattr(model, "_targets")
    save(model, path)
    assert path.read_bytes() == before


def test_saving_loses_nothing(path):
    near = np.array([[1000.00001], [1000.00004]])
    model = SVC(gamma=1e8, C=100).fit(near, [0, 1])
    assert np.array_equal(reloaded(model, path).decision_function(near), model.decision_function(near))


def test_shared_arrays_are_stored_once_and_equal_models_give_equal_files(path):
    wide = np.random.default_rng(0).normal(size=(40, 1000))
    loaded = reloaded(SVC().fit(wide, wide[:, 0] > 0), path)
    assert loaded.support_vectors_ is loaded._expansion.basis
    assert path.stat().st_size < 1.1 * loaded.support_vectors_.nbytes
    first = path.read_bytes()
    loaded.predict(wide)
    save(loaded, path)
    assert path.read_bytes() == first


def test_plain_data_comes_back_with_its_types(path):
    model = SVC(C=np.inf).fit([[0], [1]], [0, 1])
    model.notes = {(1, "a"): [np.float32(0.1), np.str_("\ud800"), range(3), slice(2), b"\0", {3}, 10**30, -np.inf]}
    model.table = pd.DataFrame(
        {
            "kind": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "count": pd.array([1, None], "Int64"),
            "text": ["x", None],
            "mixed": [1, "a"],
            "day": pd.to_datetime(["2020-01-02", None]),
            "zoned": pd.to_datetime(["2020-01-02", "2021-01-02"], utc=True),
            7: [0.5, np.nan],
        },
        index=["r", "r"],
    )
    loaded = reloaded(model, path)
    assert repr(loaded.notes) == repr(model.notes) and np.isinf(loaded.C)
    pd.testing.assert_frame_equal(loaded.table, model.table)


@pytest.mark.filterwarnings("error")
def test_a_fit_on_dask_is_saved_without_its_lazy_labels(path):
    rows = pytest.importorskip("dask.array").from_array(X, chunks=(12, -1))
    model = KernelKMeans(2, n_landmarks=6, random_state=0).fit(rows)
    save(model, path)
    np.testing.assert_array_equal(load(path).predict(X), model.labels_.compute())


def test_a_pipeline_that_passes_frames_on(path):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), SVC(kernel=mk.Gaussian().on(["a", "b"])))
    assert np.array_equal(reloaded(model.fit(frame, Y), path).decision_function(frame), model.decision_function(frame))


@pytest.mark.parametrize(
    "cv", [model_selection.RepeatedKFold(n_splits=2, n_repeats=1), model_selection.PredefinedSplit(np.arange(24) % 2)]
)
def test_a_search_scores_and_refits_after_loading(path, cv):
    scoring = ["accuracy", "f1_macro"]
    search = KernelSearchCV(SVC(), {"C": [0.1, 5]}, cv=cv, scoring=scoring, refit="f1_macro").fit(X, Y)
    loaded = reloaded(search, path)
    assert loaded.score(X, Y) == search.score(X, Y) and loaded.best_params_ == search.best_params_
    pd.testing.assert_frame_equal(pd.DataFrame(loaded.cv_results_), pd.DataFrame(search.cv_results_))
    assert loaded.fit(X, Y).n_splits_ == 2


class Gaussian(mk.Gaussian):
    """A user's class, with the name of one of ours and a profile that is no formula."""

    def profile(self, r):
        return np.interp(r, [0, 3], [1, 0])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVC(kernel=lambda A, B: A @ B.T), r"SVC\.kernel: it holds a function of your own"),
        (SVC(kernel=mk.Linear() + mk.Radial(np.sinc)), r"kernel\.parts\[1\]: it holds a function"),
        (SVC(kernel=Gaussian()), "a kernel class of your own"),
        (svm.SVC(), "from_sklearn"),
        (make_pipeline(FunctionTransformer(lambda X: X), SVC()), "function"),
    ],
)
def test_code_is_refused_before_anything_is_written(tmp_path, model, cause):
    (tmp_path / "m").write_text("old")
    with pytest.raises(TypeError, match=cause):
        save(model.fit(X, Y), tmp_path / "m")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_mistaken_calls(path, monkeypatch):
    with pytest.raises(NotFittedError):
        save(SVC(), path)
    with pytest.raises(TypeError, match="model and then a path"):
        save(path, SVC())
    monkeypatch.setattr(model_archive, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="larger than the limit"):
        save(SVC().fit(X, Y), path)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr(model_archive.npy, "write_array", full)
    with pytest.raises(OSError, match="No space"):
        save(SVC().fit(X, Y), tmp_path / "m")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("header.json", lambda old: json.dumps(json.loads(old) | {"version": 99}), "version 99.*Upgrade"),
        ("header.json", lambda old: b"[]", "not a Mercer model"),
        ("model.json", lambda old: old.replace(b'"SVC"', b'"os.system"'), "'os.system', which this release"),
        ("model.json", lambda old: old.replace(b'"Gaussian"', b'"Radial"'), "'Radial', which this release"),
        ("model.json", lambda old: old.replace(b'"Gaussian"', b'"DistanceKernel"'), "which this release"),
        ("model.json", lambda old: old.replace(b'"SVC"', b'"Classifier"'), "which this release"),
        ("model.json", lambda old: old.replace(b'"SVC"', b'"save"'), "which this release"),
        ("model.json", lambda old: old.replace(b'"tol"', b'"predict"', 1), "damaged"),
        ("model.json", lambda old: old.replace(b'"shape_fit_"', b'"__class__"'), "cannot have a field"),
        ("model.json", lambda old: b"[" * 100_000, "damaged"),
        ("model.json", lambda old: b"3", "holds no model"),
        ("arrays/0.npy", lambda old: npy(np.array([print], object)), "not a plain array"),
        ("arrays/0.npy", lambda old: old.replace(b"(3,), }       ", b"(3000000000,)}"), "not a plain array"),
        ("arrays/0.npy", lambda old: npy(np.arange(9)), "classes do not match"),
        ("padding", lambda old: bytes(30 << 20), "limit of 200 times"),
    ],
)
def test_bad_files_are_refused_with_the_cause(good, path, name, change, cause):
    path.write_bytes(rezipped(good, name, change))
    with pytest.raises(DataError, match=rf"m\.mercer: .*{cause}"):
        load(path)


def test_sparse_indices_are_checked(good, path):
    with zipfile.ZipFile(io.BytesIO(good)) as archive:
        basis = json.loads(archive.read("model.json"))["fields"]["state.expansion"]["fields"]["basis"]["fields"]
    path.write_bytes(rezipped(good, basis["indices"]["file"], lambda old: npy(np.load(io.BytesIO(old)) + 50)))
    with pytest.raises(DataError, match="damaged"):
        load(path)


def test_zipping_again_is_harmless_but_an_edit_is_noticed(good, path):
    path.write_bytes(rezipped(good, "model.json", lambda old: old))
    assert load(path).classes_.tolist() == [0, 1, 2]
    path.write_bytes(rezipped(good, "model.json", lambda old: old.replace(b"0.001", b"0.002"), sealed=False))
    with pytest.raises(DataError, match="was changed"):
        load(path)


def test_a_pickle_is_not_opened(path):
    path.write_bytes(pickle.dumps(SVC().fit(X, Y)))
    with pytest.raises(DataError, match="not a model file"):
        load(path)


@given(st.data())
def test_damaged_files_load_unchanged_or_are_refused(good, path, data):
    place, length = data.draw(st.integers(0, len(good))), data.draw(st.sampled_from([0, 1, 1, 4, 100, len(good)]))
    piece = data.draw(st.binary(min_size=min(length, 4), max_size=4))
    path.write_bytes(good[:place] + piece + good[place + length :])
    try:
        model = load(path)
    except DataError as error:
        assert str(error).startswith(str(path)) and str(error).isprintable()
    else:
        save(model, path)
        assert path.read_bytes() == good
