"""Counts, exposure, monotone columns, quantiles and the scores of totals, from the command line."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mercer.tables.targets import _suggested_task

pytestmark = pytest.mark.usefixtures("few_steps")


@pytest.fixture
def policies(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(18, 80, 500), "town": random.choice(["Graz", "Linz"], 500)})
    table["years"] = random.uniform(0.1, 1, 500).round(2)
    table["claims"] = random.poisson(2 * table.years * np.exp(-table.age / 25))
    table.to_csv("policies.csv", index=False)
    return table


def task_of(values, name="y"):
    return _suggested_task(pd.Series(values, dtype=float, name=name), by_type=False)[0]


@pytest.mark.parametrize("n", [300, 2000, 50_000])
@pytest.mark.parametrize("mean", [0.2, 0.7, 2.0])
def test_counts_are_recognised(n, mean):
    random = np.random.default_rng(n)
    drawn = [random.poisson(mean * random.choice([0.7, 1.5], n)) for _ in range(20)]
    assert np.mean([task_of(values) == "regression" for values in drawn]) >= 0.95


@pytest.mark.parametrize(
    ("first", "rows"),
    [
        (1, [50, 100, 300, 400, 150]),
        (1, [700, 200, 60, 10, 2]),
        (3, [10, 53, 681, 638, 199, 18]),
        (0, [50, 50, 50]),
        (0, [700, 200, 100]),
        (0, [164, 55, 36, 35, 13]),
        (0, [900, 20, 300, 2]),
        (0, [30, 100, 300, 400, 170]),
        (0, [990, 10]),
    ],
    ids=str,
)
def test_ratings_and_coded_classes_stay_classes(first, rows):
    assert task_of(np.repeat(first + np.arange(len(rows)), rows)) == "classification"


def test_a_name_tells_counts_from_classes():
    assert task_of(np.repeat([0, 1, 2], [800, 150, 9]), "riskClass") == "classification"
    assert task_of(np.repeat([0, 1, 2], [700, 200, 100]), "claim_count") == "regression"


def test_pricing_claims(run, policies):
    text = run("train policies.csv -o model --exposure Years --monotone age=down --report report.html")
    for words in (
        "as asked",
        "Exposure",
        "age down",
        "(Poisson)",
        "Poisson deviance",
        "predicted over actual",
        "the mean:",
    ):
        assert words in text
    assert "predicted total" in Path("report.html").read_text()

    pd.DataFrame({"age": [10, 30, 30, 95], "town": "Graz", "years": [1, 1, 3, 0]}).to_csv("new.csv", index=False)
    found = pd.read_csv(io.StringIO(run("predict model new.csv --quantiles 0.1,0.9")))
    assert list(found) == ["prediction", "quantile_0.1", "quantile_0.9"]
    young, one, three, none = found.prediction
    assert young > one > none == 0 and three == pytest.approx(3 * one, rel=1e-4)

    scores = run.json("evaluate model policies.csv")
    assert scores["total_ratio"] == pytest.approx(1, abs=0.03) and scores["deviance_power"] == 1
    assert sum(tenth["actual"] for tenth in scores["totals_by_tenth"]) == policies.claims.sum()
    assert "actual total" in run("evaluate model policies.csv")
    assert set(run.json("explain model policies.csv --row 1")["contributions"]) >= {"age", "years"}


def test_counts_need_no_flag(run, policies):
    assert "regression, as it holds counts" in run("train policies.csv -o model")
    assert pd.read_csv(io.StringIO(run("predict model policies.csv"))).prediction.min() > 0


@pytest.mark.parametrize("positive", ["claimed", "none"])
def test_a_monotone_probability_is_that_of_the_class_of_interest(run, policies, positive):
    policies.assign(claims=np.where(policies.claims, "claimed", "none")).to_csv("yes.csv", index=False)
    way = "down" if positive == "claimed" else "up"
    assert run.json(f"train yes.csv -o model --positive {positive} --monotone age={way}")["held_out"]["total_ratio"] > 0
    pd.DataFrame({"age": np.arange(100), "town": "Graz", "years": 1}).to_csv("new.csv", index=False)
    risks = pd.read_csv(io.StringIO(run("predict model new.csv --proba"))).probability_claimed
    assert risks.is_monotonic_decreasing and risks.iloc[20] > 2 * risks.iloc[75]


def test_a_model_that_loses_to_the_baseline_is_not_passed_off_as_good(run):
    days = np.arange(150)
    pd.DataFrame({"day": days, "y": np.minimum(days, 120) + np.sin(days**2)}).to_csv("stalls.csv", index=False)
    (notice,) = run.json("train stalls.csv -o model --time day")["notices"]
    assert "does worse than the baseline, the last" in notice


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--exposure town", 1, "'town'"),
        ("--exposure claims --target age", 1, "events need exposure"),
        ("--exposure claims --target claims", 1, "different columns"),
        ("--monotone town=up", 1, "'town' is a category"),
        ("--monotone claims=up", 1, "'claims' is left out"),
        ("--monotone age", 2, "COLUMN=WAY"),
        ("--loss gamma", 1, "--loss tweedie"),
        ("--loss logistic", 1, "--loss softmax"),
        ("--loss hinge", 1, "poisson"),
        ("--loss poisson --task classification", 2, "not for classification"),
        ("--loss poisson --model svr", 2, "--loss needs a learned kernel"),
        ("--exposure years --folds 3", 2, "--folds does not apply"),
    ],
)
def test_bad_input_is_named(run, policies, flags, status, cause):
    run(f"train policies.csv -o model {flags}", status=status)
    assert cause in run.errors and not Path("model").exists()


@pytest.mark.parametrize(("shares", "status", "cause"), [("10,90", 1, "between 0 and 1"), ("low", 2, "0.1,0.9")])
def test_bad_quantiles_are_named(run, policies, shares, status, cause):
    run("train policies.csv -o model --model ridge --alpha 1 --gamma 1")
    run(f"predict model policies.csv --quantiles {shares}", status=status)
    assert cause in run.errors
