import re

import numpy as np
import pytest
from sklearn import metrics

import mercer


def test_classes_agree_with_scikit_learn(run, models, plants):
    truth = np.append(plants.species[:70], plants.species[:20])
    plants.assign(actual=truth).to_csv("new.csv", index=False)
    predicted = mercer.load(models / "species").predict(plants)
    scores = run.json(f"evaluate {models}/species new.csv --target actual")
    assert scores["accuracy"] == metrics.accuracy_score(truth, predicted) < 0.95
    assert scores["confusion_matrix"] == metrics.confusion_matrix(truth, predicted).tolist()
    for label, own in scores["per_class"].items():
        theirs = metrics.classification_report(truth, predicted, output_dict=True)[label]
        assert list(own.values()) == pytest.approx(list(theirs.values()))
    printed = run(f"evaluate {models}/species new.csv --target actual")
    assert re.search(rf"accuracy +{scores['accuracy']:.2%}", printed)
    assert re.search("Ilex +" + " +".join(map(str, scores["confusion_matrix"][0])), printed)


def test_regression_agrees_with_scikit_learn(run, models, plants):
    predicted = mercer.load(models / "price").predict(plants)
    scores = run.json(f"evaluate {models}/price plants.csv")
    theirs = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    assert [scores["r2"], scores["rmse"], scores["mae"]] == pytest.approx([f(plants.price, predicted) for f in theirs])


def test_labels_that_training_did_not_have_are_named(run, models, plants):
    plants.replace("Ilex", "fir").to_csv("some.csv", index=False)
    scores = run.json(f"evaluate {models}/species some.csv")
    assert scores["unknown_labels"] == {"fir": (plants.species == "Ilex").sum()}
    assert "'fir' never occurred in training" in run.errors
    plants.assign(species=plants.species + ".").to_csv("dots.csv", index=False)
    assert "only in punctuation" in run.error(f"evaluate {models}/species dots.csv")


def test_the_target_must_be_there(run, models, plants):
    plants.drop(columns="species").to_csv("new.csv", index=False)
    assert "the target 'species' is not there" in run.error(f"evaluate {models}/species new.csv")
