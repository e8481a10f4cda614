"""`mercer train` with a learned kernel."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import _keys

import mercer
from mercer.cli import main
from mercer.io import write_libsvm
from mercer.learned.base import LearnedKernelMachine


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.uniform(18, 80, 150), "plan": random.choice(["basic", "plus"], 150)})
    table = table.assign(noise=random.normal(size=150), other=random.normal(size=150))
    spend = 100 + 30.0 * (table.age > 50) + 10 * (table.plan == "plus") + random.normal(size=150)
    return table.assign(spend=spend, tier=np.where(spend > 120, "high", "low")).round(2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, shop):
    """With the models `tier` and `spend`."""
    with chdir(folder := tmp_path_factory.mktemp("learned")):
        shop.to_csv("shop.csv", index=False)
        for line in ("-o tier --ignore spend", "-o spend --ignore tier --report spend.html"):
            with pytest.raises(SystemExit, match="0"):
                main(["train", "shop.csv", *line.split()])
    return folder


@pytest.fixture(autouse=True)
def in_folder(run, folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_it_is_the_default_and_says_what_matters(run):
    facts = run.json("inspect spend")
    assert facts["machine"] == "LearnedKernelRegressor" and facts["held_out"]["r2"] > 0.9
    assert list(facts["importance"])[:2] == ["age", "plan"] and facts["importance"]["noise"] < 0.01
    printed = run("inspect spend")
    assert "Matters    age " in printed and "SVR" not in printed and "kkt" not in printed
    assert "Matters" in Path("spend.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "flags"), [("tier", "svc --ignore spend"), ("spend", "svr --ignore tier")])
def test_the_keys_are_an_svms_but_for_its_own(run, name, flags):
    run(f"train shop.csv -o svm --model {flags} --folds 2")
    svm, learned = run.json("inspect svm"), run.json(f"inspect {name}")
    own = {"support_vectors", "margin", "converged", "duality_gap", "kkt_violation", "search"}
    assert svm.keys() - learned.keys() == own and "rival" not in learned and "C" not in learned["parameters"]
    assert _keys({key: svm[key] for key in svm.keys() - own - {"parameters"}}) <= _keys(learned)


def test_predictions_have_probabilities_and_error_bars(run, shop):
    shop.iloc[:, ::-1].assign(plan=shop.plan.str.upper()).to_csv("new.csv", index=False)
    chances = run.table("predict tier new.csv --proba")
    assert (chances.prediction == shop.tier).mean() > 0.97
    np.testing.assert_allclose(chances.probability_high, mercer.load("tier").predict_proba(shop)[:, 0], atol=1e-9)
    values = run.table("predict spend new.csv --proba")
    assert shop.spend.between(values.lower, values.upper).mean() > 0.9 and values["std"].nunique() > 100
    assert run.json("evaluate spend new.csv")["r2"] > 0.97


@pytest.mark.parametrize("name", ["tier", "spend"])
def test_it_can_be_drawn(run, name):
    run(f"plot {name} shop.csv -o picture.png")
    assert Path("picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("flags", ["-C 3", "--kernel linear -C 1", "--no-proba", "--folds 2", "--exact"])
def test_a_flag_of_the_svms_gives_an_svm(run, flags):
    line = f"train shop.csv -o model --ignore spend {flags}"
    assert run.json(line) == run.json(f"{line} --model svc")


@pytest.mark.usefixtures("few_steps")
def test_the_effort_and_the_time_budget_are_the_learned_kernels(run):
    steps = {}
    for effort in ("quick", "best"):
        run(f"train shop.csv -o model --ignore spend --effort {effort} --time-budget 130")
        machine = mercer.load("model").machine_
        steps[effort] = machine.n_iter_
        assert machine.time_budget == pytest.approx(100)
    assert steps["quick"] < steps["best"]
    assert "--effort needs a learned kernel" in run.error("train shop.csv -o model --model svc --effort best", 2)
    assert "'quick'" in run.error("train shop.csv -o model --effort hard")


def test_the_held_out_rows_are_not_learned_from(run, shop, monkeypatch):
    sizes, learn = [], LearnedKernelMachine._learn

    def recorded(self, X, y, *others, **settings):
        sizes.append(len(y))
        return learn(self, X, y, *others, **settings)

    monkeypatch.setattr(LearnedKernelMachine, "_learn", recorded)
    shop.assign(spend=np.random.default_rng(0).normal(size=150)).to_csv("random.csv", index=False)
    facts = run.json("train random.csv -o model --ignore tier --model learned")
    assert sizes == [120, 150] and facts["held_out"]["r2"] < 0.1 and "rival" not in facts


@pytest.mark.usefixtures("few_steps")
def test_a_given_kernel_is_learned(run):
    facts = run.json("train shop.csv -o model --ignore tier --model learned --kernel 'matern(nu=0.5) + linear'")
    assert "matern(sigma=" in facts["kernel"] and " * linear()" in facts["kernel"]
    assert next(iter(facts["importance"])) == "age"
    assert run.json("evaluate model shop.csv")["r2"] > 0.9


@pytest.mark.usefixtures("few_steps")
def test_libsvm_rows(run, shop):
    write_libsvm("rows.txt", shop[["noise", "age"]].to_numpy(), (shop.age > 50).astype(int))
    facts = run.json("train rows.txt -o model --balanced")
    assert facts["machine"] == "LearnedKernelClassifier" and facts["importance"]["column2"] > 0.9
    assert run.json("evaluate model rows.txt")["accuracy"] > 0.97


def test_a_model_from_python_works_on_the_command_line(run, shop):
    X = shop[["age", "plan"]]
    mercer.save(mercer.LearnedKernelRegressor().fit(X, shop.spend), "model")
    assert run.json("evaluate model shop.csv --target spend")["r2"] > 0.97
    assert list(run.json("inspect model")["importance"]) == ["age", "plan"]


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("-C 3", 1, "--C does not apply"),
        ("--gamma 1", 1, "--kernel"),
        ("--folds 3", 2, "search"),
        ("--landmarks 9", 1, "landmarks"),
    ],
)
def test_flags_that_do_not_apply_are_refused(run, flags, status, cause):
    assert cause in run.error(f"train shop.csv -o refused --model learned {flags}", status)
    assert not Path("refused").exists()
