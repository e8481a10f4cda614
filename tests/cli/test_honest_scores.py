"""Subjects and times: no score may come from rows that a model could not have had."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mercer
from mercer.machines.dependence import Dependence

rng = np.random.default_rng(0)
WHO = np.arange(160).repeat(4)
# Each patient can be recognised, and the outcome is the patient's alone.
VISITS = pd.DataFrame(rng.normal(size=(160, 3))[WHO] + 0.02 * rng.normal(size=(640, 3)), columns=list("abc"))
VISITS = VISITS.assign(patient=[f"P{n}" for n in WHO], ill=rng.permutation(["no", "yes"] * 80)[WHO])
WALK = pd.DataFrame({"step": np.arange(300), "level": rng.normal(size=300).cumsum()})


@pytest.mark.parametrize("model", ["svc", "learned"])
def test_a_leak_through_groups_vanishes(run, model):
    VISITS.to_csv("visits.csv", index=False)
    assert run.json(f"train visits.csv -o model --model {model}")["held_out"]["accuracy"] > 0.9
    assert "'patient' looks like a subject" in run.errors
    facts = run.json(f"train visits.csv -o model --model {model} --group patient")
    assert facts["columns"]["patient"] == "ignore" and all("baseline" in notice for notice in facts["notices"])
    assert facts["held_out"]["accuracy"] < 0.72 and facts.get("loo_score", 0) < 0.72
    assert facts["search"]["score"] < 0.72 if model == "svc" else "search" not in facts
    assert facts["held_out"]["log_loss"] < 0.9  # and so it does not claim to know


@pytest.mark.parametrize("model", ["ridge", "gp", "learned"])
def test_what_is_tuned_for_groups_serves_new_subjects(model):
    table = VISITS.assign(ill=VISITS.a + rng.normal(size=160)[WHO])
    new = pd.DataFrame(np.random.default_rng(1).normal(size=(500, 3)), columns=list("abc"))
    out = mercer.predict(mercer.train(table, model=model, group="patient"), new, proba=True)
    assert np.sqrt(np.mean((out.prediction - new.a) ** 2)) < 0.45
    assert 3 < (out.upper - out.lower).median() < 5.5  # the subjects' noise makes it 3.9


@pytest.mark.parametrize("model", ["ridge", "learned"])
def test_the_latest_rows_are_held_out(run, model):
    WALK.sample(frac=1, random_state=0).to_csv("walk.csv", index=False)
    usual, facts = (run.json(f"train walk.csv -o model --model {model} {flag}") for flag in ("", "--time step"))
    assert facts["columns"] == {"step": "number"} and facts["held_out"]["rows"] == 60
    assert usual["held_out"]["r2"] > 0.8 and facts["held_out"]["rmse"] > 2 * usual["held_out"]["rmse"]
    across, forwards = (each.get("loo_score") or each["search"]["score"] for each in (usual, facts))
    assert 1 - forwards > 4 * (1 - across)


@pytest.mark.usefixtures("few_steps")
def test_a_class_that_only_the_latest_rows_have(run):
    kinds = np.where(WALK.step > 280, "new", np.where(WALK.level > WALK.level.median(), "high", "low"))
    WALK.assign(kind=kinds)[::2].to_csv("walk.csv", index=False)
    for flags in ("--model learned", "-C 1 --gamma 1"):
        facts = run.json(f"train walk.csv -o model --time step {flags} --report r.html")
        assert facts["held_out"]["per_class"]["new"]["recall"] == 0 and len(facts["classes"]) == 3


@pytest.mark.parametrize("both", [False, True])
def test_folds_keep_groups_apart_and_look_forwards(both):
    times = rng.integers(30, size=640).astype(float)
    folds = Dependence(WHO, times if both else None).folds(VISITS.ill.to_numpy())
    assert len(folds) == 5 and not any(set(WHO[train]) & set(WHO[test]) for train, test in folds)
    for train, test in folds if both else Dependence(times=times).folds(times):
        assert times[train].max() < times[test].min()


def test_suspicious_columns_are_pointed_out(run, plants):
    days = pd.date_range("2024-01-01", periods=90)
    plants.assign(sown=days, label=plants.species.str[0]).to_csv("leaky.csv", index=False)
    run("train leaky.csv -o model --target species -C 1 --gamma 0.1 --no-proba")
    assert "'sown' looks like a time" in run.errors and "'label' alone gives the target away" in run.errors
    assert len(run.json("train plants.csv -o model -C 1 --gamma 0.1 --no-proba")["notices"]) == 1  # of the identifier
    VISITS.assign(patient=WHO).rename(columns={"patient": "chick"}).to_csv("chicks.csv", index=False)
    run("train chicks.csv -o model -C 1 --gamma 0.1 --no-proba")
    assert "'chick' looks like a subject" in run.errors


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--group farm", "has only the group 'Hof'"),
        ("--group field", "'field', which is not there"),
        ("--time soil", "needs dates or numbers to put the rows in order, but 'soil' holds text"),
        ("--time year", "at least two different times"),
        ("--group species", "must be different columns"),
    ],
)
def test_a_bad_column_is_named_and_leaves_nothing(run, plants, flags, cause):
    plants.assign(farm="Hof", year=2024).to_csv("farm.csv", index=False)
    assert cause in run.error(f"train farm.csv --target species -o model --report r.html {flags}")
    assert not Path("model").exists() and not Path("r.html").exists()
