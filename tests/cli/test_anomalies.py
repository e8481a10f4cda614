"""One-class models: their defaults, and scores against labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import mercer

rng = np.random.default_rng(0)
ODD = np.arange(1000) < 60
# The anomalies form a tight cluster, which a small nu would take in. A few wild cells stretch that column's deviation.
READINGS = pd.DataFrame(rng.normal(size=(1000, 4)), columns=list("abcd"))
READINGS.loc[ODD, ["a", "b"]] = 4 + 0.1 * rng.normal(size=(60, 2))
READINGS.loc[:2, "a"] = 5000.0


@pytest.fixture(autouse=True)
def model(run):
    mercer.save(mercer.train(READINGS, model="one-class"), "model")


def scored(run, normal, anomalous, flags=""):
    READINGS.assign(label=np.where(ODD, anomalous, normal)).to_csv("labelled.csv", index=False)
    return run.json(f"evaluate model labelled.csv --target label {flags}")


def test_the_defaults_rank_as_well_as_a_forest(run):
    forest = -IsolationForest(random_state=0).fit(READINGS).score_samples(READINGS)
    assert scored(run, "normal", "anomaly")["roc_auc"] > max(roc_auc_score(ODD, forest) - 0.02, 0.95)


@pytest.mark.parametrize("labels", [("normal", "anomaly"), (0, 1), (1, -1), ("pump", "leak")])
def test_labels_of_several_kinds_give_the_same_auc(run, labels):
    scores = scored(run, *labels)
    expected = roc_auc_score(ODD, -mercer.load("model").decision_function(READINGS))
    assert scores["roc_auc"] == pytest.approx(expected) and scores["positive"] == str(labels[1])


def test_the_label_and_the_threshold_can_be_given(run):
    assert scored(run, "pump", "leak", "--positive pump")["roc_auc"] < 0.05
    recalls = [scored(run, 0, 1, f"--threshold {each}")["per_class"]["1"]["recall"] for each in (-1e6, 1e6)]
    assert recalls == [0, 1]
    assert "'valve'" in run.error("evaluate model labelled.csv --target label --positive valve")


@pytest.mark.parametrize(("flag", "nu"), [("", 0.05), ("--nu 0.2", 0.2), ("--nu 0.7", 0.7)])
def test_nu_is_the_share_left_outside(run, flag, nu):
    READINGS.to_csv("readings.csv", index=False)
    facts = run.json(f"train readings.csv -o other --model one-class {flag}")
    assert facts["parameters"]["nu"] == nu and facts["held_out"]["inside"] == pytest.approx(1 - nu, abs=0.07)
    assert nu - 0.04 <= 1 - run.json("evaluate other readings.csv")["inside"] <= nu + 1e-9
