"""Small probabilities, rare classes and rows that repeat."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import mercer
from mercer import LearnedKernelClassifier as Classifier
from mercer.machines.copies import copy_numbers, row_keys

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_small_probabilities_stay_small(random):
    X = random.normal(size=(23_000, 2))
    risks = expit(-6.8 + 2.3 * X[:, 0])
    y, new = random.random(3000) < risks[:3000], X[3000:]
    found, usual = (model.fit(X[:3000], y).predict_proba(new)[:, 1] for model in (Classifier(), LogisticRegression()))
    assert 0.0001 < found[new[:, 0] < 0].mean() < 0.0008  # 0.00033 is true
    assert found.mean() == pytest.approx(usual.mean(), rel=0.1)


def test_small_probabilities_among_three_classes(random):
    X = random.normal(size=(9000, 2))
    risks = softmax(np.column_stack([0 * X[:, 0], X[:, 1], 2.3 * X[:, 0] - 4]), axis=1)
    y = (random.random((1000, 1)) > risks[:1000].cumsum(axis=1)).sum(axis=1)
    found, safer = Classifier().fit(X[:1000], y).predict_proba(X)[:, 2], X[:, 0] < 0
    usual = LogisticRegression().fit(X[:1000], y).predict_proba(X)[:, 2]
    assert 0.5 < found[safer].mean() / usual[safer].mean() < 2


@pytest.mark.usefixtures("few_steps")
def test_rare_events_on_categories_get_their_risks(random):
    levels = {"speed": list("abcd"), "belt": list("uvwxy"), "seat": list("pqr")}
    table = pd.DataFrame({name: random.choice(own, 5000) for name, own in levels.items()})
    y = random.random(5000) < table.speed.map({"a": 0.004, "b": 0.012, "c": 0.016, "d": 0.048})
    found = pd.Series(Classifier().fit(table, y).predict_proba(table)[:, 1]).groupby(table.speed).mean()
    assert found.is_monotonic_increasing
    np.testing.assert_allclose(found, y.groupby(table.speed).mean(), atol=0.004)


@pytest.mark.usefixtures("few_steps")
def test_a_rare_class_in_a_large_table_is_found(random):
    def cluster(n):
        return random.normal([4.2, -4.2, 0], 0.3, (n, 3))

    X, y = np.vstack([cluster(20), random.normal(size=(14_980, 3))]), np.arange(15_000) < 20
    model = Classifier(cache_size=20).fit(X, y)
    assert model.predict(cluster(100)).all() and model.predict(random.normal(size=(3000, 3))).mean() < 0.001


@pytest.mark.usefixtures("few_steps")
def test_the_total_holds_where_rare_rows_are_probed_more_often_than_others(random):
    X = random.normal(size=(11_000, 3))
    y = random.random(len(X)) < expit(-4 + X[:, 0] + X[:, 1] * X[:, 2])
    assert Classifier().fit(X, y).predict_proba(X)[:, 1].sum() == pytest.approx(y.sum(), rel=0.04)


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.filterwarnings("ignore:on the rows held out")
def test_oversampled_rows_are_not_taken_for_evidence(random, copies):
    table = pd.DataFrame(random.normal(size=(4400, 5))).add_prefix("x")
    table["y"] = random.random(4400) < expit(-1.7 + 0.3 * table.x0)
    seen, new = table[:400], table[400:]
    oversampled = pd.concat([seen, *[seen[seen.y]] * copies])
    model = mercer.train(oversampled)
    found = model.predict_proba(new)[:, 1]
    assert log_loss(new.y, found) < 1.05 * log_loss(new.y, np.full(len(new), oversampled.y.mean()))
    assert model.summary_["held_out"]["roc_auc"] < roc_auc_score(new.y, found) + 0.15


def test_an_svms_folds_keep_copies_together_too(random):
    table = pd.DataFrame(random.normal(size=(150, 5))).add_prefix("x").assign(y=random.random(150) < 0.2)
    oversampled = pd.concat([table, *[table[table.y]] * 4])
    assert mercer.train(oversampled, model="svc", holdout=0).summary_["search"]["score"] < 0.7


def copies_in(X, y):
    numbers = copy_numbers(row_keys(X), y, has_classes=True)
    return 0 if numbers is None else len(y) - len(set(numbers))


def test_rows_that_recur_by_nature_are_no_copies(random):
    patterns, classes = random.normal(size=(400, 3)), random.integers(0, 3, 400)
    rows = random.choice(400, 1000, p=(popularity := random.lognormal(0, 1, 400)) / popularity.sum())
    assert copies_in(patterns[rows], classes[rows]) == 0
    assert copies_in(np.tile(patterns, (2, 1)), np.tile(classes, 2)) == 400
    more = np.append(np.arange(400), random.choice(np.flatnonzero(classes == 1), 90))
    assert copies_in(patterns[more], classes[more]) == 90


def test_rows_that_recur_by_nature_are_remembered(random):
    patterns, classes = random.integers(0, 30, (250, 3)), random.integers(0, 2, 250)
    rows = random.choice(250, 1200, p=(popularity := random.lognormal(0, 1, 250)) / popularity.sum())
    X, y = patterns[rows], classes[rows] ^ (random.random(1200) < 0.03)
    assert log_loss(y[700:], Classifier().fit(X[:700], y[:700]).predict_proba(X[700:])) < 0.35


@pytest.mark.parametrize("sizes", [(180, 5, 5, 5, 5), (198, 1, 1)])
@pytest.mark.filterwarnings("ignore:on the rows held out")
def test_one_large_group_is_neither_held_out_nor_a_hindrance(random, sizes):
    table = pd.DataFrame(random.normal(size=(1200, 3))).add_prefix("x")
    table["y"] = np.sin(2 * table.x0) + table.x1 + random.normal(0, 0.3, 1200)
    model = mercer.train(table[:200].assign(site=np.repeat(range(len(sizes)), sizes)), "y", group="site")
    assert model.summary_["held_out"]["rows"] == 200 - sizes[0]
    assert model.score(table[200:], table.y[200:]) > 0.9
