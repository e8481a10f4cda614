import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mercer
from mercer.tables import targets
from mercer.training import machine_specs
from mercer.training.options import Options
from mercer.training.reading import read_dataset

SET = "-C 30 --gamma 0.1"  # which leaves nothing to search


def test_one_command_reads_decides_searches_and_scores(run, plants):
    printed = run("train plants.csv -o model")
    for line in ("90 rows from plants.csv (CSV)", "species: classification", "Ilex, oak, red, Érable", "5 folds"):
        assert line in printed
    assert float(re.search(r"Held out +accuracy ([\d.]+)%.* 18 rows", printed)[1]) > 85
    assert "left out: 'id' as an identifier" in run.errors
    assert mercer.load("model").score(plants, plants.species) > 0.95


@pytest.mark.parametrize("model", ["svr -C 30", "nu-svr -C 30 --nu 0.5", "ridge", "gp"])
def test_regression_is_in_the_targets_own_units(run, plants, model):
    facts = run.json(f"train plants.csv --target 5 -o model --gamma 0.05 --model {model}")
    assert (facts["task"], facts["target"]) == ("regression", "price")
    assert facts["held_out"]["r2"] > 0.9
    assert 1000 < facts["held_out"]["rmse"] < 20_000
    assert mercer.load("model").score(plants, plants.price) > 0.95
    assert mercer.load("model").machine_.kernel_.sigma == pytest.approx(10**0.5)


def test_the_score_is_honest(run):
    noise = np.random.default_rng(0).normal(size=(200, 6))
    pd.DataFrame(noise, columns=list("abcdef")).assign(f=noise[:, 5] > 0).to_csv("noise.csv", index=False)
    assert run.json("train noise.csv -o model -C 1000 --gamma 5 --no-proba")["held_out"]["accuracy"] < 0.7
    assert run.json("evaluate model noise.csv")["accuracy"] == 1


def test_flags_are_not_searched_and_runs_repeat(run):
    for name in ("one", "two"):
        facts = run.json(f"train plants.csv -o {name} --kernel 'matern(sigma=3) + linear' --folds 2")
    assert facts["search"]["searched"] == ["C"]
    assert facts["kernel"].startswith("matern(sigma=3")
    assert Path("one").read_bytes() == Path("two").read_bytes()


def test_a_large_file_is_sampled_for_the_search_and_fitted_on_landmarks(run, plants, monkeypatch):
    svc = replace(machine_specs.svm_spec("classification"), most_exact_rows=100, landmarks=30)
    monkeypatch.setattr(machine_specs, "SPECS", [svc])
    pd.concat([plants] * 3).to_csv("many.csv", index=False)
    facts = run.json(f"train many.csv -o model {SET} --ignore id --search-rows 100")
    assert facts["parameters"]["n_landmarks"] == 30
    assert "30 landmarks; --exact overrides" in run.errors
    assert facts["search"]["rows"] == pytest.approx(100, abs=2)
    assert "n_landmarks" not in run.json(f"train many.csv -o model {SET} --ignore id --exact")["parameters"]


@pytest.mark.parametrize(
    ("values", "flags", "task"),
    [
        ([1, 2, 3], "", "classification"),
        ([1, 2, 3], "--task regression", "regression"),
        ([0.5, 1.5], "", "classification"),
        ([0.5, 1.5, 2.5], "", "regression"),
        (range(30), "", "regression"),
        (range(30), "--task classification", "classification"),
    ],
)
def test_the_target_sets_the_task(run, plants, values, flags, task):
    plants.assign(species=np.resize(values, 90)).to_csv("data.csv", index=False)
    fixed = "--epsilon 0.1" if task == "regression" else "--no-proba"
    assert run.json(f"train data.csv -o model {SET} {fixed} {flags}")["task"] == task


def test_other_machines_and_scores(run, plants):
    assert run.json("train plants.csv -o model --model NuSVC --nu 0.3 --gamma 0.1")["machine"] == "NuSVC"
    assert run.json("train plants.csv -o model --model one-class --gamma 0.02")["held_out"]["inside"] > 0.6
    plants.assign(species=np.where(plants.height > 260, "yes", "no")).to_csv("rare.csv", index=False)
    for scoring in ("f1", "roc_auc"):
        assert run.json(f"train rare.csv -o model {SET} --balanced --scoring {scoring}")["search"]["score"] > 0.7


@pytest.mark.parametrize("kind", ["text", "sequence"])
def test_strings_get_a_string_kernel(run, kind):
    rng = np.random.default_rng(0)
    parts, gap, signs = (
        (["at", "we", "go", "it"], " ", ("soon", "prize"))
        if kind == "text"
        else (list("ACG"), "", ("CGCGCGC", "TATATAT"))
    )
    rows = (f"{'ab'[n % 2]}\t{gap.join([*rng.choice(parts, 8), signs[n % 2]])}\n" for n in range(40))
    Path("data").write_text("".join(rows))
    facts = run.json("train data --target 1 -o model -C 10")
    assert (facts["rows"], facts["columns"], facts["held_out"]["accuracy"]) == (40, {"column2": kind}, 1)
    assert run.table("predict model data").prediction.tolist() == ["a", "b"] * 20


def test_text_beside_a_category_that_only_held_out_rows_have(run, plants):
    remarks = plants.species + " grows in bed " + plants.id
    plants.assign(soil=[f"plot {min(n, 40)}" for n in range(90)], remark=remarks).to_csv("mixed.csv", index=False)
    facts = run.json("train mixed.csv --target species -o model -C 10 --gamma 0.1")
    assert (facts["columns"]["soil"], facts["columns"]["remark"]) == ("category", "text")
    assert facts["held_out"]["accuracy"] == 1


@pytest.mark.parametrize("model", ["svr --epsilon 0.05", "ridge"])
@pytest.mark.parametrize(
    ("scoring", "usual"),
    [("root_mean_squared_error", 5e3), ("mean_absolute_percentage_error", 4e-3), ("root_mean_squared_log_error", 4e-3)],
)
def test_the_search_scores_in_the_targets_own_units(run, model, scoring, usual):
    facts = run.json(f"train plants.csv --target price -o model --gamma 0.02 --model {model} --scoring neg_{scoring}")
    assert usual / 3 < -facts["search"]["score"] < usual * 3


def test_rows_without_a_target_and_tiny_files_are_told_of(run):
    Path("few.csv").write_text("x,y\n1,a\n2,a\n3,\n7,b\n8,b\n")
    facts = run.json("train few.csv -o model")
    assert facts["rows"] == 4
    assert "held_out" not in facts
    assert "few.csv, line 4: the target 'y' is missing" in facts["notices"][0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target speces", "'speces', which is not there. Is 'species' meant"),
        ("--target id", "90 different values in 90 rows"),
        ("--target id", "Choose another with --target, such as 'soil'"),
        ("--target price --model svc", "or treat it as regression"),
        ("--target price --scoring f1", "--scoring f1 is for classes"),
        ("--kernel chi2", "no negative values, and the columns have some once they are scaled"),
        ("--kernel 'linear + chisquared'", "once they are scaled"),
        ("--task regression", "line 2: .* in column 'species' is not a number"),
        ("--model forest", "Choose from learned, svc"),
        ("--kernel gausian", "Did you mean gaussian"),
        ("--kernel 'spectrum(3)'", "no column is read as text"),
        ("--nu 0.3", "--nu does not apply to SVC"),
        ("-C -1", "--C must be a number above 0"),
        ("--exact --landmarks 5", "contradict"),
        ("--scoring f1_makro", "such as 'f1_macro'"),
        ("--scoring f1", "is for two classes, and the target has 3. Use --scoring f1_macro"),
        ("--scoring roc_auc", "Use --scoring roc_auc_ovr"),
        ("--scoring recall_samples", "Use --scoring recall_macro"),
        ("--scoring r2", "is for regression, and the target holds labels"),
        ("--ignore 1 --ignore 2 --ignore 3 --ignore 4 --ignore 5", "plants.csv: There is no column to learn from"),
        ("-o plants.csv", "would be overwritten"),
        ("-o nowhere/model", "nowhere.model: No such file"),
    ],
)
def test_an_error_names_the_cause_and_leaves_the_old_model(run, flags, cause):
    Path("model").write_text("old")
    assert re.search(cause, run.error(f"train plants.csv -o model {flags}"))
    assert Path("model").read_text() == "old"
    assert len(list(Path().iterdir())) == 2


def test_one_class_and_too_many(run, plants, monkeypatch):
    plants.assign(species="oak").to_csv("same.csv", index=False)
    assert "is 'oak' in every row" in run.error("train same.csv -o model")
    monkeypatch.setattr(targets, "MAX_CLASSES", 2)
    assert "more than the limit of 2" in run.error("train plants.csv -o model")


def test_a_score_that_the_values_rule_out(run, plants):
    plants.assign(price=np.arange(90) / 2 - 5).to_csv("losses.csv", index=False)
    errors = run.error("train losses.csv -o model --target price --scoring neg_mean_poisson_deviance")
    assert "needs a target of at least 0, and its least value is -5. Use --scoring r2" in errors


def test_a_class_for_each_of_many_rows_is_refused(run):
    Path("ids.csv").write_text("x,y\n" + "".join(f"{n % 7},label {n}\n" for n in range(50_000)))
    assert "50,000 different values in 50,000 rows, more than the limit" in run.error("train ids.csv -o model")


def test_the_text_of_a_table_is_not_held_during_training(run):
    assert read_dataset("plants.csv", Options(ignore=["id"])).table.copied.shape == (90, 0)
    assert list(read_dataset("plants.csv", Options(model="one-class", ignore=["id"]), ["ID"]).table.copied) == ["id"]


def test_a_process_classifies_labels_and_regresses_on_numbers(run, plants):
    facts = run.json("train plants.csv -o model --model gp --folds 2 --report r.html")
    assert facts["machine"] == "GaussianProcessClassifier" and facts["held_out"]["accuracy"] > 0.9
    assert run.json("explain model plants.csv --row 1")["similar"]
    plants.assign(species=plants.species.factorize()[0], plot=plants.index % 30).to_csv("coded.csv", index=False)
    train = "train coded.csv -o model --target species --model gp"
    assert run.json(train)["task"] == "regression"
    assert run.json(f"{train} --task classification --group plot --landmarks 20")["held_out"]["log_loss"] < 0.6


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--monotone sun=up --monotone sun=down", "'sun' cannot be both up and down"),
        ("--monotone sun=up --monotone SUN=down", "'sun' cannot be both up and down"),
        ("--kind sun=number --kind 4=category", "'sun' cannot be both number and category"),
        ("--model gp --scoring accuracy", "--scoring does not apply to --model gp"),
        ("--model gp --time-budget 5", "--time-budget does not apply to --model gp"),
    ],
)
def test_no_flag_is_silently_dropped(run, flags, cause):
    assert cause in run.error(f"train plants.csv -o model {flags}", 2)


def test_text_as_the_default_target_of_a_regression_is_named(run):
    assert "target of a regression; choose another with --target" in run.error("train plants.csv -o m --model ridge")
