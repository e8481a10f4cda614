"""One pipeline behind the commands and the functions."""

import inspect
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import mercer
from mercer.cli.app import app
from mercer.io import TableEncoder
from mercer.tables.values.parser import Parser

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|looks like a time|gives the target)")

rng = np.random.default_rng(0)
RENTS = pd.DataFrame({"area": rng.uniform(30, 130, 140).round(1), "town": rng.choice(["Graz", "Linz", "Wien"], 140)})
RENTS["let"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=140), "D")).astype(str)
RENTS["share"] = rng.integers(1, 4, 140)
RENTS["rent"] = (10 * RENTS.area * (1 + 0.1 * rng.normal(size=140)) + 300 * (RENTS.town == "Wien")).round()
SVM = {"C": 30, "gamma": 0.1}


@pytest.fixture(autouse=True)
def rents(run):
    RENTS.to_csv("rents.csv", index=False)


@pytest.fixture(scope="module")
def learned():
    return mercer.train(RENTS, holdout=0)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--model svr --search-rows 100 --folds 2",
        "--model gp --time let --weight share",
        "--model learned --kernel matern",
        "--target share --task classification -C 1 --folds 2",
    ],
)
@pytest.mark.usefixtures("few_steps")
def test_each_column_is_parsed_once_and_the_encoder_is_fitted_at_most_twice(run, monkeypatch, flags):
    parsed, fitted_rows, parse, fit = Counter(), [], Parser.column, TableEncoder.fit

    def counted_parse(self, cells, name, *others):
        parsed[name] += 1
        return parse(self, cells, name, *others)

    def counted_fit(self, X, y=None):
        fitted_rows.append(X.shape[0])
        return fit(self, X, y)

    monkeypatch.setattr(Parser, "column", counted_parse)
    monkeypatch.setattr(TableEncoder, "fit", counted_fit)
    held_out = run.json(f"train rents.csv -o model {flags}")["held_out"]["rows"]
    assert parsed.keys() >= {"area", "town", "let", "rent"} and set(parsed.values()) == {1}
    # The kernel that Mercer makes takes the codes, and needs no encoder.
    assert fitted_rows in (([140 - held_out], [140 - held_out, 140]) if flags else ([],))


def test_an_estimator_and_its_saved_model_give_the_same_intervals(run, learned):
    X = RENTS.drop(columns="rent")
    estimator = mercer.LearnedKernelRegressor(random_state=0).fit(X, RENTS.rent)
    expected = mercer.predict(estimator, X, level=0.8)
    assert 0.7 < RENTS.rent.between(expected.lower, expected.upper).mean() < 0.95
    np.testing.assert_allclose(expected["std"], estimator.predict(X, return_std=True)[1])
    mercer.save(estimator, "estimator")
    mercer.save(learned, "trained")
    for name in ("estimator", "trained"):
        np.testing.assert_allclose(mercer.predict(name, X, level=0.8), expected, rtol=1e-7)
        np.testing.assert_allclose(
            run.table(f"predict {name} rents.csv --level 0.8").astype(float), expected, rtol=1e-4
        )


def test_train_and_explain_mean_one_thing_by_importance(learned):
    told = learned.summary_["importance"]
    for rows in (RENTS, RENTS.drop(columns="rent")):
        assert mercer.explain(learned, rows)["importance"] == pytest.approx(told, abs=0.03)
    assert list(told)[:2] == ["area", "town"] and sum(told.values()) == pytest.approx(1)


@pytest.mark.parametrize("name", ["train", "predict", "evaluate", "explain"])
def test_each_flag_is_an_argument(name):
    options = {each.name for each in get_command(app).commands[name].params if each.param_type_name == "option"}
    assert len(options) > 10
    assert options - inspect.signature(getattr(mercer, name)).parameters.keys() <= {"as_json"}


def test_the_functions_take_paths_and_frames_and_agree_with_the_commands(run):
    RENTS.to_csv("other.txt", sep=";", decimal=",", index=False)
    settings = {"target": "town", "kind": {"share": "category"}, "balanced": True, **SVM}
    facts = run.json("train rents.csv -o cli --target town --kind share=category --balanced -C 30 --gamma 0.1")
    model = mercer.train(Path("other.txt"), output="model", report="report.html", separator=";", **settings)
    assert model.summary_["held_out"] == mercer.train(RENTS, **settings).summary_["held_out"]
    assert model.summary_["held_out"]["accuracy"] == facts["held_out"]["accuracy"]
    assert model.summary_["columns"]["share"] == "category" and "<h1" in Path("report.html").read_text("utf-8")

    from_frame = mercer.predict(model, RENTS, proba=True)
    pd.testing.assert_frame_equal(mercer.predict("model", "other.txt", proba=True, output="out.csv"), from_frame)
    assert Path("out.csv").read_text("utf-8") == run("predict cli rents.csv --proba")
    for function in (mercer.evaluate, mercer.explain):
        found = json.loads(json.dumps(function("model", "other.txt")))
        assert found == json.loads(json.dumps(function(model, RENTS)))
        assert found.items() <= run.json(f"{function.__name__} cli rents.csv").items()


@pytest.mark.parametrize(
    ("flags", "arguments", "on_the_command_line", "in_python"),
    [
        ("--weight size", {"weight": "size"}, "--weight", "weight="),
        ("--group rent --target rent", {"group": "rent", "target": "rent"}, "--group", "group="),
        ("--time town", {"time": "town"}, "--time needs", "time= needs"),
        ("--model svr --balanced", {"model": "svr", "balanced": True}, "--balanced does", "balanced=True does"),
        ("--model learned --gamma 1", {"model": "learned", "gamma": 1}, "with --kernel", "with kernel="),
    ],
)
def test_an_error_names_the_flag_or_the_argument(run, flags, arguments, on_the_command_line, in_python):
    assert on_the_command_line in run.error(f"train rents.csv -o model {flags}")
    with pytest.raises(ValueError, match=in_python) as error:
        mercer.train("rents.csv", **arguments)
    assert "--" not in str(error.value)


def test_a_report_holds_no_value_of_a_column_that_was_left_out():
    mercer.train(RENTS.assign(tenant="Ada Byron"), "rent", ignore=["tenant"], report="report.html", **SVM)
    page = Path("report.html").read_text("utf-8")
    assert "tenant" in page and "Byron" not in page


@pytest.mark.parametrize(
    "arguments",
    [
        {"random_state": -1},
        {"model": mercer.SVC()},
        {"missing": -1},
        {"report": True},
        {"separator": 3},
        {"data": None},
    ],
    ids=lambda arguments: next(iter(arguments)),
)
def test_a_value_of_the_wrong_type_is_refused_by_name(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        mercer.train(**{"data": RENTS} | arguments)
