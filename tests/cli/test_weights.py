"""Row weights, through the fit, the search, the scores and the intervals of every model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from sklearn import metrics
from sklearn.base import clone

import mercer
from mercer.intervals import calibrate_intervals
from mercer.io import write_libsvm

rng = np.random.default_rng(0)
N = 160
# Half of the rows follow one law and half its opposite. Only the weights tell which to believe.
ROWS = pd.DataFrame({"x": rng.uniform(-1, 1, N), "z": rng.normal(size=N), "w": np.where(np.arange(N) % 2, 50.0, 1.0)})
ROWS["value"] = np.where(ROWS.w > 1, 1, -1) * ROWS.x + 0.05 * rng.normal(size=N)
ROWS["side"] = np.where(ROWS.value > 0, "up", "down")
VALUES, SIDES = ROWS.drop(columns="side"), ROWS.drop(columns="value")
NEW = pd.DataFrame({"x": [-0.7, 0.7], "z": 0.0})
QUICK = {"C": 3, "gamma": 0.1}
SEARCH = {"folds": 2, "gamma": 0.1}


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "learned"},
        {"model": "learned", "kernel": "rbf"},
        {"model": "svr", **SEARCH},
        {"model": "svr", "landmarks": 20, **QUICK},
        {"model": "nu-svr", "nu": 0.5, **QUICK},
        {"model": "ridge", **SEARCH},
        {"model": "gp"},
    ],
    ids=str,
)
def test_a_regression_believes_the_heavy_rows(settings):
    model = mercer.train(VALUES, weight="w", **settings)
    found = mercer.predict(model, NEW, level=0.8)
    np.testing.assert_allclose(found.prediction, NEW.x, atol=0.15)
    assert (found.upper - found.lower < 0.5).all()  # they would be 1.4 apart if the light rows counted as much
    assert model.summary_["held_out"]["r2"] > 0.75 and model.summary_.get("search", {"score": 1})["score"] > 0.75
    assert model.summary_["weight"] == "w" and model.summary_["columns"]["w"] == "ignore"


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "learned"},
        {"model": "svc", **SEARCH},
        {"model": "svc", "landmarks": 20, "balanced": True, **QUICK},
        {"model": "nu-svc", "nu": 0.3, "gamma": 0.1},
        {"model": "gp"},
    ],
    ids=str,
)
def test_a_classifier_believes_the_heavy_rows(settings):
    model = mercer.train(SIDES, weight="w", **settings)
    probabilities = mercer.predict(model, NEW, proba=True).probability_up
    assert probabilities[0] < 0.2 and probabilities[1] > 0.8
    assert model.summary_["held_out"]["accuracy"] > 0.8


def test_a_one_class_model_surrounds_the_heavy_rows():
    rows = ROWS[["x", "z", "w"]].assign(x=ROWS.x + 10 * (ROWS.w > 1))
    found = mercer.predict(mercer.train(rows, model="one-class", weight="w", nu=0.2), rows).prediction
    inside = found == found[rows.w > 1].mode()[0]
    assert inside[rows.w > 1].mean() > 0.7 and inside[rows.w == 1].mean() < 0.1


@pytest.mark.parametrize("settings", [{"model": "learned"}, {"model": "svr", **QUICK}, {"model": "gp"}], ids=str)
def test_only_the_ratios_matter_and_a_row_of_no_weight_is_left_out(settings):
    def answers(rows, weight="w"):
        return mercer.predict(mercer.train(rows, "value", weight=weight, holdout=0, **settings), NEW, proba=True)

    rows, wild = VALUES[:60], VALUES[60:70].assign(x=1e6, value=np.nan, w=0.0)
    expected = answers(rows)
    np.testing.assert_allclose(answers(pd.concat([wild, rows.assign(w=rows.w * 1024)])), expected, rtol=1e-6)
    np.testing.assert_allclose(answers(rows.drop(columns="w"), rows.w.to_numpy()), expected, rtol=1e-6)


def test_evaluate_weighs_as_training_did_unless_told_otherwise(run):
    ROWS.to_csv("rows.csv", index=False)
    run("train rows.csv -o values --target value --ignore side --weight w -C 3 --gamma 0.1")
    found = mercer.predict("values", ROWS, proba=True)
    for flag, weights in (("", ROWS.w), ("--weight ''", None)):
        scores = run.json(f"evaluate values rows.csv {flag}")
        assert scores["r2"] == pytest.approx(metrics.r2_score(ROWS.value, found.prediction, sample_weight=weights))
        covered = np.average(ROWS.value.between(found.lower, found.upper), weights=weights)
        assert scores["coverage"] == pytest.approx(covered)
    assert "w" not in run.json("explain values rows.csv")["importance"]

    model = mercer.SVC(probability=True, random_state=0).fit(X := ROWS[["x", "z"]], ROWS.side, ROWS.w)
    scores, weighted = mercer.evaluate(model, X, ROWS.side, weight=ROWS.w), {"sample_weight": ROWS.w}
    probabilities = model.predict_proba(X)[:, 1]
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(ROWS.side, probabilities, **weighted))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(ROWS.side, probabilities, **weighted))


@pytest.mark.parametrize(("cell", "fault"), [("-2", "is negative (-2)"), ("", "is missing"), ("n/a", "is missing")])
def test_a_bad_weight_is_refused_with_its_line(run, cell, fault):
    VALUES.assign(w=VALUES.w.astype(str).mask(VALUES.index == 5, cell)).to_csv("bad.csv", index=False)
    error = run.error("train bad.csv -o model --weight w")
    assert "line 7" in error and f"the weight in column 'w' {fault}" in error


def test_weights_that_cannot_be_used_are_refused(run):
    with pytest.raises(ValueError, match="0 in every row"):
        mercer.train(VALUES.assign(w=0), weight="w")
    with pytest.raises(ValueError, match="one value for each of the 160 rows"):
        mercer.train(VALUES, weight=[1, 2])
    with pytest.raises(ValueError, match="must be different columns"):
        mercer.train(VALUES, "w", weight="w")
    write_libsvm("rows", ROWS[["x", "z"]].to_numpy(), ROWS.value)
    assert "--weight does not apply" in run.error("train rows -o model --weight 2")


@given(st.lists(st.tuples(st.floats(-9, 9), st.integers(1, 5)), min_size=30, max_size=60), st.floats(0.5, 0.9))
def test_intervals_cover_their_share_of_the_weight(rows, level):
    y, weights = np.array(rows).T
    X, mean, guess = np.empty((len(y), 0)), np.zeros(len(y)), np.ones(len(y))
    intervals = calibrate_intervals(X, y, weights, mean, guess, least_target=-9)
    lower, upper = intervals.bounds(mean, intervals.scales(mean, guess, X), level)
    assert np.average((lower - 1e-9 <= y) & (y <= upper + 1e-9), weights=weights) >= level


@pytest.mark.parametrize(("spread", "heaviest"), [(1, 1), (1.5, 1), (0, 100), (0, 1e6)])
def test_a_few_heavy_rows_neither_narrow_nor_widen_the_intervals(spread, heaviest):
    random, covered = np.random.default_rng(0), []
    X, mean, guess = np.empty((300, 0)), np.zeros(300), np.ones(300)
    for _ in range(200):
        weights = np.append(heaviest, random.lognormal(0, spread, 299))
        intervals = calibrate_intervals(X, random.normal(size=300), weights, mean, guess, -9)
        lower, upper = intervals.bounds(mean, intervals.scales(mean, guess, X), 0.95)
        covered.append(ndtr(upper[0]) - ndtr(lower[0]))
    assert 0.935 < np.mean(covered) < 0.965


def test_a_trained_model_is_refitted_and_explained_with_weights():
    model = mercer.train(VALUES, weight="w", **QUICK)
    refitted = clone(model).fit(VALUES.drop(columns="value"), VALUES.value, sample_weight=VALUES.w)
    np.testing.assert_allclose(refitted.predict(NEW), model.predict(NEW))
    table = VALUES.assign(x=VALUES.x + 5 * (VALUES.w > 1))
    shifted = mercer.train(table, weight="w", **QUICK)
    with pytest.warns(UserWarning, match="training rows stand in"):
        weighted, plain = (
            mercer.explain(shifted, NEW, weight=weight, training=table)["effects"]["x"] for weight in (None, "")
        )
    assert np.median(weighted["values"]) > 4 > np.quantile(plain["values"], 0.3)


@pytest.mark.parametrize("heavy", range(5))
def test_one_dominant_row_gets_a_notice_and_leaves_nu_feasible(heavy):
    with pytest.warns(UserWarning, match=f"row {heavy}: the weights are so uneven that 60 rows count as 1;.* 94%"):
        weights = np.where(np.arange(60) == heavy, 1000, 1)
        model = mercer.train(SIDES[:60], weight=weights, model="nu-svc", holdout=0.5, **SEARCH)
    assert 0 < model.machine_.nu < 2 * 59 / 1059
