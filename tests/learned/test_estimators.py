"""The learned-kernel estimators on planted data."""

import itertools
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import r2_score

import mercer
from mercer import LearnedKernelClassifier as Classifier
from mercer import LearnedKernelRegressor as Regressor
from mercer.io import TableEncoder
from mercer.kernels import Gaussian, Linear, Spectrum
from mercer.learned import optimiser, ridge
from mercer.tables.notices import TableWarning

WORDS = np.array(["late", "fine", "quick", "parcel", "again", "very", "order", "box", "today", "the"])


def customers(n, seed):
    """A table with every kind of column. All matter but `id`, `noise` and `same`."""
    random = np.random.default_rng(seed)
    age, town = random.uniform(18, 80, n), random.choice(["Graz", "Linz", "Wien"], n)
    day, angry = random.integers(0, 700, n), random.random(n) < 0.3
    income = np.where(random.random(n) < 0.2, np.nan, random.lognormal(10, 1, n))
    notes = [" ".join([*random.choice(WORDS, 5), *["broken"] * int(mad)]) for mad in angry]
    table = pd.DataFrame({"id": np.arange(n), "note": notes, "age": age, "noise": random.normal(size=n), "same": 1})
    table = table.assign(town=town, joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), income=income)
    return table, 3.0 * (age > 50) + 2 * (town == "Linz") + day / 200 + 2 * np.isnan(income) + 3 * angry


@pytest.fixture(scope="module")
def fitted():
    X, y = customers(400, 0)
    with pytest.warns(TableWarning, match="left out"):
        return Regressor().fit(X, y + np.random.default_rng(0).normal(0, 0.2, len(y))), X, y


def test_every_kind_of_column_is_learned_from(fitted):
    model, X, _ = fitted
    assert model.score(*customers(300, 1)) > 0.95
    shares = dict(zip(X.columns, model.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["id"] == shares["same"] == 0
    assert min(shares[name] for name in ("note", "age", "town", "joined", "income")) > 0.04 > 10 * shares["noise"]


def test_the_learned_kernel_takes_raw_tables_in_other_machines(fitted):
    (model, X, y), (new, truth) = fitted, customers(200, 1)
    kernel = model.kernel_
    assert kernel.diag(X).mean() == pytest.approx(1)
    assert mercer.SVC(kernel=kernel, C=100).fit(X, y > 5).score(new, truth > 5) > 0.9
    assert mercer.KernelRidge(model.noise_, kernel=kernel, fit_intercept=True).fit(X, y).score(new, truth) > 0.95
    assert mercer.KernelPCA(2, kernel=kernel).fit(X).transform(new).shape == (200, 2)
    assert len(set(mercer.KernelKMeans(2, kernel=kernel).fit_predict(X))) == 2
    assert mercer.KernelSearchCV(mercer.SVR(kernel=kernel), {"C": [100]}, cv=2).fit(X, y).score(new, truth) > 0.9
    assert clone(kernel) == kernel


def test_the_kernel_prints_its_columns_and_thresholds(fitted):
    text = str(fitted[0].kernel_)
    low, high = map(float, text.split("rules(age: ")[1].split("most from ")[1].split(")")[0].split(" to "))
    assert low - 2 < 50 < high + 2
    assert (
        all(f"{part}(" in text for part in ("additive", "thresholds", "directions", "bagofwords")) and len(text) < 900
    )


def test_saving_and_pickling(fitted, tmp_path):
    model, X, y = fitted
    mercer.save(model, tmp_path / "model")
    for copy in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(X, return_std=True), model.predict(X, return_std=True), 1e-9)
        assert str(copy.kernel_) == str(model.kernel_)
    machine = mercer.SVR(kernel=model.kernel_).fit(X, y)
    mercer.save(machine, tmp_path / "svr")
    np.testing.assert_allclose(mercer.load(tmp_path / "svr").predict(X), machine.predict(X), 1e-9)


def test_a_few_rows_are_read_as_many_are():
    X, y = customers(150, 0)
    X = X.drop(columns=["id", "note", "same"])
    X.loc[1, "town"], X.loc[2, "joined"] = None, pd.NaT
    model = Regressor().fit(X, y)
    together = model.predict(X)
    np.testing.assert_allclose([model.predict(X[row : row + 1])[0] for row in range(20)], together[:20], atol=1e-6)
    np.testing.assert_allclose(model.predict(X[:3].iloc[:, ::-1].astype({"age": str})), together[:3], atol=1e-6)
    with pytest.warns(TableWarning, match="'Rome', not seen in training"):
        assert model.predict(X[1:2].assign(town="Rome")) == pytest.approx(together[1])
    with pytest.raises(ValueError, match="'age' is missing"):
        model.predict(X[:1].drop(columns="age"))


def test_an_encoder_says_how_to_read_the_columns():
    codes = np.random.default_rng(0).integers(0, 12, 200)
    model = Regressor(encoder=TableEncoder({"zip": "category"})).fit(pd.DataFrame({"zip": codes}), codes % 2)
    assert model.encoder_.kinds_ == {"zip": "category"}
    assert model.predict(pd.DataFrame({"zip": [4, 7]})) == pytest.approx([0, 1], abs=0.05)


def test_directions_are_found():
    random = np.random.default_rng(0)
    X, direction = random.normal(size=(2500, 8)), np.ones(8) / np.sqrt(8)
    y = np.sin(2.5 * X @ direction)
    assert Regressor().fit(X[:1500], y[:1500] + random.normal(0, 0.1, 1500)).score(X[1500:], y[1500:]) > 0.95


def test_the_weights_of_a_sum_come_from_the_data():
    random = np.random.default_rng(0)
    dna = ["".join(random.choice(list("ACGT"), 30)) for _ in range(300)]
    X = pd.DataFrame({"dna": dna, "x": random.normal(0, 1000, 300)})
    kernel = Spectrum(2).normalized().on("dna") + Gaussian().on("x")
    for y, winner in ((np.array([text.count("GA") for text in dna]), 0), (np.sin(X.x / 500), 1)):
        model = Regressor(kernel).fit(X[:200], y[:200])
        assert model.kernel_.parts[winner].amplitude > 0.9
        assert model.feature_importances_[winner] > 0.95
        assert model.score(X[200:], y[200:]) > 0.9
    assert kernel == Spectrum(2).normalized().on("dna") + Gaussian().on("x")


def test_a_given_kernel_gets_its_widths():
    X = np.random.default_rng(0).normal(size=(200, 3))
    widths = Regressor(Gaussian([1.0, 1.0, 1.0])).fit(X, np.sin(2 * X[:, 0])).kernel_.get_params()["sigma"]
    assert widths[1:].min() > 10 * widths[0]


@pytest.mark.parametrize("kernel", ["rbf", Linear(), Gaussian() + Linear()], ids=str)
@pytest.mark.filterwarnings("ignore::mercer.tables.notices.TableWarning")
def test_a_numeric_kernel_gets_a_raw_table_encoded(kernel):
    model = Regressor(kernel).fit(*customers(200, 0))
    assert model.score(*customers(200, 1)) > 0.8
    assert len(model.feature_importances_) == 8 and model.feature_importances_[3] < 0.02


@pytest.mark.parametrize("kernel", [None, Spectrum(3).normalized()], ids=str)
def test_a_list_of_strings(kernel):
    table, _ = customers(200, 0)
    notes, angry = table.note.tolist(), table.note.str.contains("broken")
    assert Classifier(kernel).fit(notes[:150], angry[:150]).score(notes[150:], angry[150:]) > 0.95


@pytest.mark.parametrize("width", [30, 3000])
def test_sparse_rows(width):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 300)
    X = sparse.hstack([y[:, None], sparse.random_array((300, width), density=3 / width, rng=random)], "csr")
    model = Classifier().fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.97
    assert model.feature_importances_[0] > 0.8


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated(n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 4))
    chances = np.exp(1.5 * X[:, :n_classes])
    chances /= chances.sum(axis=1, keepdims=True)
    y = (random.random((5000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    found = Classifier().fit(X[:900], y[:900]).predict_proba(X[900:])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    for fifth in np.array_split(np.argsort(found[:, 0]), 5):
        assert found[fifth, 0].mean() == pytest.approx(chances[900:][fifth, 0].mean(), abs=0.05)


@pytest.mark.usefixtures("few_steps")
def test_weights_shift_the_model():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 2)), random.random(400) < 0.2
    assert Classifier().fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(0.2, abs=0.05)
    assert Classifier(class_weight="balanced").fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.08)
    weighted = Regressor().fit(X, y, sample_weight=np.where(y, 4000, 1000))
    assert np.median(weighted.predict(random.normal(size=(400, 2)))) == pytest.approx(0.5, abs=0.08)
    dropped = Regressor().fit(X, np.where(y, 1e6, X[:, 0]), sample_weight=~y)
    np.testing.assert_allclose(dropped.predict(X), Regressor().fit(X[~y], X[~y, 0]).predict(X))


def test_error_bars_follow_the_noise():
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (4000, 2))
    noise = 0.1 + X[:, 1]
    y = np.sin(6 * X[:, 0]) + noise * random.normal(size=4000)
    model = Regressor().fit(X[:900], y[:900])
    mean, std = model.predict(X[900:], return_std=True)
    for third in np.array_split(np.argsort(noise[900:]), 3):
        assert 0.91 < np.mean(np.abs(y[900:] - mean)[third] < 1.96 * std[third]) < 0.99
    assert model.predict([[50, 0.1]], return_std=True)[1] > 2 * model.predict([[1, 0.1]], return_std=True)[1]


@pytest.mark.usefixtures("few_steps")
def test_the_fit_is_the_same_on_any_number_of_threads_and_in_any_order():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    y, order = X[:, 0] + random.normal(size=300), random.permutation(300)
    one, two = Regressor(n_jobs=1).fit(X, y), Regressor(n_jobs=2).fit(X[order], y[order])
    np.testing.assert_allclose(one.predict(X), two.predict(X), atol=1e-6)


def test_progress_is_printed_on_request(capsys):
    X = np.random.default_rng(0).normal(size=(30, 2))
    Regressor().fit(X, X[:, 0])
    assert not capsys.readouterr().out
    Regressor(verbose=True).fit(X, X[:, 0])
    assert "leave-one-out loss" in capsys.readouterr().out


def test_ctrl_c_leaves_the_last_fit(monkeypatch):
    X = np.random.default_rng(0).normal(size=(1100, 2))
    model = Regressor().fit(X[:30], X[:30, 0])
    before = model.predict(X)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(optimiser, "batch_process", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, X[:, 1])
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_iterating_gives_what_factorising_does(n_classes, monkeypatch, any_device):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (1500, 2))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + random.normal(0, 0.4, len(X))
    y = np.digitize(y, [-0.3, 0.3][: n_classes - 1]) if n_classes else y
    model = (Classifier if n_classes else Regressor)(device=any_device)
    exact = clone(model).fit(X[:900], y[:900])
    monkeypatch.setattr(ridge, "_SIZES", replace(ridge._SIZES, exact_rows=0))
    monkeypatch.setattr(ridge, "ExactRidge", None)
    monkeypatch.setattr(ridge, "LocalRidge", None)
    iterated = model.fit(X[:900], y[:900])
    answers = [(each.predict_proba if n_classes else each.predict)(X[900:]) for each in (exact, iterated)]
    assert r2_score(*answers) > 0.995
    assert iterated.loo_score_ == pytest.approx(exact.loo_score_, abs=0.025)


def test_near_copies_lend_their_targets():
    """Each item is listed twice, with a price of its own. Only its many numbers together tell which it is."""
    random = np.random.default_rng(0)
    items, own = random.uniform(size=(300, 8)), random.normal(size=300)
    X = np.vstack([items, items]) + random.normal(0, 0.005, (600, 8))
    y = 4 * X[:, 0] + np.tile(own, 2) + random.normal(0, 0.1, 600)
    assert Regressor().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_more_effort_takes_more_steps():
    X = np.random.default_rng(0).normal(size=(40, 2))
    quick, default, best = (Regressor(effort=name).fit(X, X[:, 0]) for name in ("quick", "default", "best"))
    assert quick.n_iter_ < default.n_iter_ < best.n_iter_ and quick.score(X, X[:, 0]) > 0.99
    for name, value in ("effort", "hard"), ("time_budget", 0):
        with pytest.raises(ValueError, match=name):
            Classifier(**{name: value}).fit(X, X[:, 0] > 0)


def test_steps_are_skipped_once_the_loss_has_settled(monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    y = X[:, 0] * X[:, 1] + random.normal(0, 0.5, 400) > 0
    sooner = Classifier().fit(X[:200], y[:200])
    monkeypatch.setattr(optimiser, "_TUNING", replace(optimiser._TUNING, skipped_steps=0))
    later = Classifier().fit(X[:200], y[:200])
    assert sooner.n_iter_ < later.n_iter_
    assert r2_score(later.predict_proba(X[200:]), sooner.predict_proba(X[200:])) > 0.98


def test_the_time_budget_ends_the_steps_and_the_progress_tells_what_is_left(monkeypatch, capsys):
    seconds = itertools.count()
    monkeypatch.setattr(optimiser, "time", SimpleNamespace(monotonic=seconds.__next__))  # a step takes a second
    X = np.random.default_rng(0).normal(size=(80, 2))
    with pytest.warns(UserWarning, match="time budget ran out"):
        model = Classifier(time_budget=10, verbose=True).fit(X, X[:, 0] > 0)
    assert model.n_iter_ == 10 and model.score(X, X[:, 0] > 0) > 0.9
    assert " s left" in capsys.readouterr().out


@pytest.mark.usefixtures("few_steps")
def test_cells_are_nearly_exact_and_can_be_saved(tmp_path):
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (2500, 2))
    truth = np.sin(14 * X[:, 0]) * np.cos(9 * X[:, 1])
    y = truth[:990] + random.normal(0, 0.1, 990)
    exact, local = (Regressor(cache_size=size).fit(X[:990], y) for size in (None, 1))
    assert type(local._expansion).__name__ == "Cells" != type(exact._expansion).__name__
    assert r2_score(exact.predict(X), local.predict(X)) > 0.998
    assert local.loo_score_ == pytest.approx(exact.loo_score_, abs=0.003)
    assert local.predict(X[5:6]) == pytest.approx(local.predict(X)[5])
    mercer.save(local, tmp_path / "model")
    for copy in (mercer.load(tmp_path / "model"), pickle.loads(pickle.dumps(local))):
        np.testing.assert_allclose(copy.predict(X), local.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("model", "X", "cause"),
    [
        (Regressor("precomputed"), np.eye(3), "nothing to learn"),
        (Regressor(encoder="onehot"), np.eye(3), "encoder"),
        (Regressor(), np.full((3, 1), np.inf), "infinity"),
        (Regressor(), pd.DataFrame({"a": [1, 1, 1]}), "no column to learn from"),
        (Classifier(class_weight="even"), np.eye(3), "class_weight"),
    ],
    ids=["precomputed", "encoder", "infinity", "constant", "class_weight"],
)
def test_bad_input_is_named(model, X, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(X, [0, 1, 1])
