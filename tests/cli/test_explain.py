"""Importance, effects, contributions and similar rows, where the answers are known."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer
from mercer.io import write_libsvm
from mercer.kernels import Spectrum

rng = np.random.default_rng(0)
RENTS = pd.DataFrame(
    {
        "id": np.arange(200),
        "noise": rng.normal(size=200),
        "area": rng.uniform(30, 130, 200),
        "built": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(12, size=200), "D"),
        "town": rng.choice(["Graz", "Linz", "Wien"], 200),
    }
)
RENTS["rent"] = 10 * RENTS.area + 300 * (RENTS.town == "Wien") + 5 * rng.normal(size=200)
X = rng.normal(size=(150, 4))
Y = 3 * X[:, 2] - X[:, 0]

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|looks like a time)")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("rents")):
        RENTS.assign(rent=RENTS.rent.where(RENTS.id != 3)).to_csv("rents.csv", index=False)
        for name in ("learned", "ridge"):
            mercer.save(mercer.train("rents.csv", model=name), name)
    return folder


@pytest.fixture(autouse=True)
def in_folder(run, folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("model", ["learned", "ridge"])
def test_the_true_columns_lead_and_have_their_effects(run, model):
    found = run.json(f"explain {model} rents.csv")
    importance, area, town = found["importance"], found["effects"]["area"], found["effects"]["town"]
    assert list(importance)[:2] == ["area", "town"] and importance.keys() == {"area", "town", "noise", "built"}
    share = RENTS.area.var() * 100 / RENTS.rent.var()
    assert importance["area"] == pytest.approx(share, rel=0.1) and sum(importance.values()) == pytest.approx(1)
    assert found["measure"] == "r2" and found["score_drop"]["area"] == pytest.approx(2 * share, rel=0.1)
    assert importance["noise"] < 0.01 and abs(found["score_drop"]["noise"]) < 0.01
    assert np.polyfit(area["values"], area["predictions"], 1)[0] == pytest.approx(10, rel=0.03)
    means = dict(zip(town["values"], town["predictions"], strict=True))
    assert means["Wien"] - means["Graz"] == pytest.approx(300, rel=0.03)


@pytest.mark.parametrize("model", ["learned", "ridge"])
def test_a_rows_contributions_add_up_and_its_likes_are_found(run, model):
    found, row = run.json(f"explain {model} rents.csv --row 10"), RENTS.iloc[9]
    assert found["prediction"] == pytest.approx(float(run.table(f"predict {model} rents.csv").prediction[9]), rel=1e-4)
    assert sum(found["contributions"].values()) == pytest.approx(found["prediction"] - found["baseline"])
    assert found["contributions"]["area"] == pytest.approx(10 * (row.area - RENTS.area.mean()), abs=15)
    assert found["similar"][0]["row"] == 10 and found["similar"][0]["similarity"] == pytest.approx(1)
    for each in found["similar"]:
        assert each["target"] == pytest.approx(RENTS.rent[each["row"] - 1]) and each["values"]["town"] == row.town
    printed = run(f"explain {model} rents.csv --row 10")
    assert all(title in printed for title in ("the fall in r2", "Effects", "baseline", "most similar"))


def test_one_new_row_is_held_against_the_training_rows(run):
    RENTS[:1].assign(area=125.0).drop(columns="rent").to_csv("one.csv", index=False)
    found = run.json("explain ridge one.csv --row 1 --training rents.csv")
    assert "score_drop" not in found and "training rows stand in" in run.errors
    assert found["contributions"]["area"] == pytest.approx(10 * (125 - RENTS.area.mean()), rel=0.1)
    assert all(each["values"]["area"] == RENTS.area[each["row"] - 1] for each in found["similar"][:1])
    assert "as --training" in run.error("explain ridge one.csv --row 1")
    assert "no row 2" in run.error("explain ridge one.csv --row 2")


def test_similar_rows_need_the_training_table(run):
    RENTS[50:].to_csv("some.csv", index=False)
    assert run.json("explain ridge some.csv --row 1")["similar"] == [] and "as --training" in run.errors
    nearest = mercer.explain("ridge", RENTS[50:], row=0, training=RENTS)["similar"][0]
    assert (nearest["row"], nearest["target"]) == (50, RENTS.rent[50])


def test_a_probability_is_explained(run, models, plants):
    plants.to_csv("plants.csv", index=False)
    found = run.json(f"explain {models}/species plants.csv --positive Ilex --row 1")
    assert found["output"] == "probability of Ilex" and next(iter(found["importance"])) == "soil"
    assert found["prediction"] == pytest.approx(mercer.load(models / "species").predict_proba(plants)[0, 0])
    assert "the labels are" in run.error(f"explain {models}/species plants.csv --positive fir")


def test_it_agrees_with_scikit_learn_and_with_a_linear_models_shapley_values():
    model = make_pipeline(StandardScaler(), mercer.KernelRidge(1e-6, fit_intercept=True)).fit(X, Y)
    found = mercer.explain(model, X, Y, row=7)
    theirs = permutation_importance(model, X, Y, n_repeats=10, random_state=0).importances_mean
    names = [f"column{j}" for j in (1, 2, 3, 4)]
    np.testing.assert_allclose([found["score_drop"][name] for name in names], theirs, rtol=0.1, atol=1e-6)
    exact = (X[7] - X.mean(axis=0)) * [-1, 0, 3, 0]
    np.testing.assert_allclose([found["contributions"][name] for name in names], exact, atol=1e-4)


@pytest.mark.parametrize(
    ("machine", "y"),
    [
        (mercer.SVC(), Y > 0),
        (mercer.NuSVC(nu=0.2), np.digitize(Y, [-2, 2])),
        (mercer.SVR(n_landmarks=50), Y),
        (mercer.GaussianProcessRegressor(optimizer=None), Y),
        (mercer.LearnedKernelClassifier(), Y > 0),
    ],
    ids=lambda each: type(each).__name__,
)
def test_every_kind_of_machine(machine, y):
    found = mercer.explain(machine.fit(X, y), X, y, row=0)
    assert list(found["importance"])[:2] == ["column3", "column1"]
    assert sum(found["contributions"].values()) == pytest.approx(found["prediction"] - found["baseline"])
    assert abs(X[found["similar"][0]["row"], 2] - X[0, 2]) < 1


def test_wide_sparse_rows_strings_and_libsvm_files(run):
    wide = sparse.hstack([sparse.random_array((150, 900), density=0.01, rng=0), X[:, 2:3]], format="csr")
    found = mercer.explain(mercer.SVR(kernel="linear").fit(wide, Y), wide, row=3)
    assert next(iter(found["importance"])) == "column901" and "(other columns)" in found["contributions"]
    texts = ["aab", "aac", "bbc", "bbd"]
    found = mercer.explain(mercer.SVC(kernel=Spectrum(k=2)).fit(texts, [0, 0, 1, 1]), texts, row=2)
    assert list(found["importance"]) == ["column1"] and found["label"] == "1"
    write_libsvm("rows", X, Y)
    run("train rows -o rows.model --model ridge --kernel linear --alpha 0.1")
    found = run.json("explain rows.model rows --row 1")
    assert next(iter(found["importance"])) == "column3" and found["similar"][0]["row"] == 1


def test_only_a_prediction_can_be_explained():
    with pytest.raises(ValueError, match="no prediction to explain"):
        mercer.explain(mercer.KernelPCA(2).fit(X), X)
