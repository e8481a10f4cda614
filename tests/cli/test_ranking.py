"""Scores that rank, the class of interest, and thresholds."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import mercer


def loans(n, seed):
    """About one in twenty-five is late. `risk` is the true probability."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"debt": rng.normal(size=n), "income": rng.normal(size=n)})
    risk = expit(2 * table.debt - 4.8)
    return table.assign(risk=risk, paid=np.where(rng.random(n) < risk, "late", "on time"))


NEW = loans(4000, 1)
LATE = NEW.paid == "late"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("loans")):
        NEW.to_csv("new.csv", index=False)
        mercer.save(mercer.train(loans(1500, 0), model="svc", ignore="risk"), "model")
    return folder


@pytest.fixture(autouse=True)
def in_folder(run, folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_a_rare_class_is_ranked_nearly_as_well_as_it_can_be(run):
    assert run.json("evaluate model new.csv")["roc_auc"] > metrics.roc_auc_score(LATE, NEW.risk) - 0.02
    assert {"roc_auc", "average_precision", "log_loss", "brier"} <= run.json("inspect model")["held_out"].keys()
    assert "the positive class is late" in run("inspect model")


@pytest.mark.parametrize(("flag", "label"), [("", "late"), ("--positive 'ON TIME'", "on time")])
def test_the_scores_are_scikit_learns(run, flag, label):
    scores, hits = run.json(f"evaluate model new.csv {flag}"), NEW.paid == label
    chances = run.table("predict model new.csv --proba")[f"probability_{label}"]
    theirs = metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss, metrics.brier_score_loss
    ours = [scores[name] for name in ("roc_auc", "average_precision", "log_loss", "brier")]
    assert scores["positive"] == label and ours == pytest.approx([each(hits, chances) for each in theirs])
    for row in scores["thresholds"]:
        assert row["recall"] == pytest.approx(metrics.recall_score(hits, chances >= row["threshold"]))


def test_a_threshold_moves_the_decision(run):
    out = run.table("predict model new.csv --proba --threshold 0.07")
    assert ((out.prediction == "late") == (out.probability_late >= 0.07)).all()
    assert run.table("predict model new.csv --threshold 0.07").prediction.equals(out.prediction)
    usual, moved = (run.json(f"evaluate model new.csv {flag}") for flag in ("", "--threshold 0.07"))
    assert moved["per_class"]["late"]["recall"] > usual["per_class"]["late"]["recall"] + 0.3
    (row,) = (row for row in moved["thresholds"] if row["threshold"] == 0.07)
    assert row["precision"] == moved["per_class"]["late"]["precision"]
    assert "threshold precision recall f1 flagged" in " ".join(run("evaluate model new.csv").split())


def test_python_gives_the_same(run):
    model, printed = mercer.load("model"), run.json("evaluate model new.csv --threshold 0.1")
    for arguments in ([NEW], [NEW[["income", "debt"]], NEW.paid]):
        scores = mercer.evaluate(model, *arguments, threshold=0.1)
        assert scores["confusion_matrix"] == printed["confusion_matrix"]
        assert scores["roc_auc"] == pytest.approx(printed["roc_auc"])
    assert mercer.predict(model, NEW[5:9], proba=True).index.tolist() == [5, 6, 7, 8]


def test_several_classes(run, models, plants):
    plants.assign(species=np.roll(plants.species, 1)).to_csv("rolled.csv", index=False)
    scores, truth = run.json(f"evaluate {models}/species rolled.csv"), np.roll(plants.species, 1)
    chances = mercer.load(models / "species").predict_proba(plants)
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, chances, multi_class="ovr"))
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(truth, chances))
    assert "needs --positive" in run.error(f"predict {models}/species rolled.csv --threshold 0.1")
    out = run.table(f"predict {models}/species rolled.csv --threshold 0.03 --positive ilex")
    assert ((out.prediction == "Ilex") == (chances[:, 0] >= 0.03)).all() and out.prediction.nunique() == 3


def test_decision_values_rank_where_there_are_no_probabilities():
    X, y = NEW[["debt", "income"]].to_numpy(), np.digitize(NEW.debt + NEW.income, [-1, 1])
    scores = mercer.evaluate(mercer.SVC(decision_function_shape="ovo").fit(X[:200], y[:200]), X, y)
    assert scores["roc_auc"] > 0.95 and "log_loss" not in scores
    model = mercer.SVC().fit(X[:200], y[:200] > 0)
    with pytest.warns(UserWarning, match="decision values"):
        assert (mercer.predict(model, X, threshold=1).prediction == (model.decision_function(X) >= 1)).all()


def test_a_table_of_one_class_has_no_auc(run):
    NEW[~LATE].to_csv("paid.csv", index=False)
    assert run.json("evaluate model paid.csv")["roc_auc"] is None


def test_the_search_scores_the_class_of_interest(run):
    line = "train new.csv -o other --ignore risk -C 1 --gamma 0.1 --no-proba --scoring recall --search-rows 400"
    assert run.json(f"{line} --positive late")["search"]["score"] < 0.5 < run.json(line)["search"]["score"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train new.csv -o out --positive lost", "'lost', but the labels are 'late', 'on time'"),
        ("train new.csv -o out --target risk --positive 1", "--positive is for classes"),
        ("predict model new.csv -o out --positive lost", "'lost', but the labels are"),
        ("predict model new.csv -o out --threshold 30", "a probability, from 0 to 1"),
        ("predict model new.csv -o out --threshold nan", "a probability, from 0 to 1"),
        ("predict model new.csv -o out --level 0.9", "--level does not apply"),
    ],
)
def test_a_bad_flag_is_named_and_leaves_nothing(run, line, cause):
    assert cause in run.error(line)
    assert not Path("out").exists()


def test_probabilities_stay_calibrated_when_rare_classes_are_weighted():
    table = pd.concat([loans(1500, 2), NEW], ignore_index=True)
    table.loc[np.random.default_rng(3).random(len(table)) < expit(2 * table.income - 4), "paid"] = "early"
    model = mercer.train(table[:1500], model="svc", ignore="risk")
    shares = table.paid[1500:].value_counts(normalize=True).sort_index().to_numpy()
    assert model.machine_.class_weight == "balanced"
    assert model.predict_proba(table[1500:]).mean(axis=0) == pytest.approx(shares, abs=0.02)
