"""mercer compare"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mercer.drift import reading


def customers(seed, n=400):
    rng = np.random.default_rng(seed)
    age = rng.normal(45, 12, n).round(1)
    return pd.DataFrame(
        {
            "id": seed * n + np.arange(n),
            "age": age,
            "income": (800 * age + rng.normal(0, 4000, n)).round(),
            "noise": rng.normal(size=n).round(3),
            "plan": rng.choice(["basic", "plus", "pro"], n),
            "since": np.datetime64("2020-01-01") + rng.integers(1000, size=n),
            "note": [" ".join(words) for words in rng.choice(["late", "bill", "slow", "fine", "call", "help"], (n, 5))],
            "country": "AT",
        }
    )


@pytest.fixture
def compare(run):
    """The figures for a new table, beside the customers of seed 0."""
    customers(0).to_csv("old.csv", index=False)

    def figures(new, flags=""):
        new.to_csv("new.csv", index=False)
        return run.json(f"compare old.csv new.csv {flags}")

    return figures


def differing(found):
    return {column["name"]: column for column in found["columns"] if column["differs"]}


def test_tables_that_are_alike(compare, run):
    found = compare(customers(1))
    assert not found["differs"] and not differing(found)
    assert {column["name"] for column in found["columns"]} == set(customers(1)) - {"id"}
    assert found["typical_rows"] == {"old": [], "new": []}
    assert "no sign of a difference" in run("compare old.csv new.csv")
    assert run.json("compare old.csv old.csv")["pvalue"] == 1


def test_false_alarms_are_held_to_the_level_over_all_columns(run):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(40):
        for name, n in ("old", 60), ("new", 25):
            pd.DataFrame(rng.poisson(3, (n, 12))).add_prefix("x").to_csv(f"{name}.csv", index=False)
        pvalues.append(run.json("compare old.csv new.csv")["pvalue"])
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("noise", lambda rows: rows.noise + 0.5),
        ("noise", lambda rows: rows.noise * 1.6),
        ("noise", lambda rows: rows.noise.mask(rows.index % 10 == 0)),
        ("noise", lambda rows: None),
        ("plan", lambda rows: rows.plan.mask(rows.index % 10 == 0, "trial")),
        ("since", lambda rows: rows.since + pd.Timedelta(days=200)),
        ("note", lambda rows: rows.note.str.replace("fine", "refund")),
        ("country", lambda rows: rows.country.mask(rows.index % 10 == 0, "DE")),
    ],
)
def test_the_column_that_changed_is_named(compare, run, name, change):
    found = compare(customers(1).assign(**{name: change}))
    assert found["differs"]
    assert list(differing(found)) == [name]
    assert f"), in {name}\n" in run("compare old.csv new.csv --plot drift.png")
    assert Path("drift.png").read_bytes().startswith(b"\x89PNG")


def test_the_figures_and_the_typical_rows(compare):
    old, new = customers(0), customers(1)
    new.loc[100:159, "noise"] += 6
    found = compare(new)
    noise = differing(found)["noise"]
    assert noise["shift"] == pytest.approx(stats.ks_2samp(old.noise, new.noise).statistic, abs=1e-12)
    assert noise["new"] == pytest.approx({"mean": new.noise.mean(), "std": new.noise.std(ddof=0), "missing": 0})
    assert len(found["typical_rows"]["new"]) == 5
    for row in found["typical_rows"]["new"]:
        original = new.iloc[row["line"] - 2]
        assert 100 <= original.name < 160
        assert row["values"]["noise"] == pytest.approx(original.noise)
        assert (row["values"]["plan"], row["values"]["since"]) == (original.plan, str(original.since.date()))


def test_a_change_that_no_column_shows(compare, run):
    found = compare(customers(1).assign(income=customers(2).income), "--ignore note")
    assert found["differs"] and not differing(found)
    assert found["correlation"]["columns"] == ["age", "income"]
    assert found["correlation"]["new"] < 0.2 < 0.8 < found["correlation"]["old"]
    assert "how their columns go together" in run("compare old.csv new.csv --ignore note")


@pytest.mark.parametrize("flags", ["", "--model svr -C 10 --gamma 0.01"])
def test_a_model_tells_the_drift_that_matters(compare, run, flags):
    run(f"train old.csv --target income --ignore note {flags} -o model")
    new = customers(1).drop(columns="income")
    harmless = compare(new.assign(noise=new.noise + 1), "--model model")
    assert not harmless["differs"]
    assert differing(harmless)["noise"]["importance"] < 0.01
    assert "no difference that this model would notice" in run("compare old.csv new.csv --model model")

    harmful = compare(new.assign(age=new.age + 5), "--model model")
    assert harmful["differs"]
    assert differing(harmful)["age"]["importance"] > 0.9
    means = harmful["predictions"]
    assert means["new"]["prediction"] - means["old"]["prediction"] == pytest.approx(
        800 * (new.age.mean() + 5 - customers(0).age.mean()), rel=0.15
    )
    assert all(row["values"]["age"] > 50 for row in harmful["typical_rows"]["new"])

    new.drop(columns="age").to_csv("new.csv", index=False)
    assert "new.csv: the model's column 'age' is missing" in run.error("compare old.csv new.csv --model model")


def test_a_classifier_that_reads_text(compare, run):
    customers(0).assign(late=lambda rows: rows.note.str.contains("late")).to_csv("labelled.csv", index=False)
    run("train labelled.csv --target late --model svc -C 10 --gamma 0.01 -o model")
    found = compare(customers(1).assign(note=lambda rows: rows.note.str.replace("fine", "late")), "--model model")
    assert found["differs"]
    assert found["predictions"]["new"]["probability of True"] > found["predictions"]["old"]["probability of True"] + 0.1


def test_each_file_is_read_in_its_own_way(compare, run):
    expected = compare(customers(1))["columns"]
    new = customers(1).iloc[:, ::-1].rename(columns=str.title)
    new.to_csv("german.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    new.to_parquet("new.parquet")
    for name in "german.csv", "new.parquet":
        assert run.json(f"compare old.csv {name}")["columns"] == expected


def test_a_spreadsheets_serial_numbers_are_dates(run):
    days = np.arange(45_292, 45_332)
    pd.DataFrame({"date": np.datetime64("1899-12-30") + days, "x": days % 7}).to_csv("old.csv", index=False)
    pd.DataFrame({"date": days, "x": days % 7}).to_csv("new.csv", index=False)
    assert [column["shift"] for column in run.json("compare old.csv new.csv")["columns"]] == [0, 0]


def test_other_ways_to_write_the_same_values_are_no_drift(run):
    row = np.arange(300)
    old = pd.DataFrame({"single": row % 3 / 10, "thirds": row % 7 / 3, "flag": row % 2, "word": row % 5 > 1})
    old.to_csv("old.csv", index=False, float_format="%.15g")
    new = old.astype({"single": np.float32, "flag": bool}).assign(word=np.where(old.word, "yes", "no"))
    new.to_parquet("new.parquet")
    found = run.json("compare old.csv new.parquet")
    assert found["pvalue"] > 0.9
    assert [column["shift"] for column in found["columns"]] == [0] * 4


def test_no_pair_of_columns_is_blamed_by_chance(run):
    rng = np.random.default_rng(0)
    for name, agree in ("old", True), ("new", False):
        first = rng.random(300) < 0.5
        table = pd.DataFrame(rng.normal(size=(300, 2)), columns=["u", "v"])
        table.assign(a=np.where(first, "p", "q"), b=np.where(first == agree, "r", "s")).to_csv(name, index=False)
    found = run.json("compare old new")
    assert found["differs"] and not differing(found) and "correlation" not in found


def test_a_column_that_is_ignored_may_be_anything(run):
    Path("old").write_text("a,b,c\n1 kg,1.5,x\n3 kg,2.5,y\n")
    Path("new").write_text("a,b\n1 lb,1.5\n3 lb,2.5\n")
    assert [column["name"] for column in run.json("compare old new --ignore a --ignore c")["columns"]] == ["b"]


def test_a_model_knows_the_columns_of_a_file_without_names(run, models, plants):
    plants.drop(columns="price").to_csv("new.csv", index=False, header=False)
    found = run.json(f"compare plants.csv new.csv --model {models / 'price'} --ignore sun")
    assert found["pvalue"] > 0.9
    assert {column["name"] for column in found["columns"]} == {"soil", "height", "species"}
    assert "the model's predictions still depend on 'sun'" in found["notices"]


def test_a_column_that_changes_its_kind_differs(compare):
    found = compare(customers(1).assign(noise=lambda rows: rows.plan))
    assert list(differing(found)) == ["noise"]
    assert any("'noise' has numbers in the first table and text in the second" in note for note in found["notices"])


def test_a_long_table_is_sampled_throughout(run, monkeypatch):
    monkeypatch.setattr(reading, "_MOST_CELLS", 2000)
    monkeypatch.setattr("mercer.tables.batching.BATCH_CELLS", 2000)
    x = np.arange(20_000) / 7
    pd.DataFrame({"x": x, "y": np.sin(x)}).to_parquet("long.parquet", row_group_size=1000)
    found = run.json("compare long.parquet long.parquet")
    assert found["old"] == {"file": "long.parquet", "rows": 20_000, "rows_compared": 1000}
    assert not found["differs"]
    assert next(each for each in found["columns"] if each["name"] == "x")["old"]["mean"] == pytest.approx(
        x.mean(), 0.06
    )


def test_libsvm_rows(run):
    for name, shift in ("old", 0), ("new", 3):
        Path(name).write_text("".join(f"{row % 2} 1:{row % 7}.5 2:{row % 5 + shift}.5\n" for row in range(70)))
    assert list(differing(run.json("compare old new"))) == ["2"]


def test_text_stays_text(run):
    for name, level in ("old", "plain"), ("new", "\x1b[31m$\\bad$"):
        pd.DataFrame({"$\\name$": [level, "other"] * 20}).to_csv(f"{name}.csv", index=False)
    printed = run("compare old.csv new.csv --plot drift.svg")
    assert "\x1b" not in printed and "\\x1b[31m" in printed
    assert "$\\name$" in Path("drift.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "flags", "cause"),
    [
        ("a,b\n1,2\n3,4\n", "c,d\n1,2\n3,4\n", "", "no column in common: one has 'a', 'b', the other 'c', 'd'"),
        ("a,b\n1,2\n3,4\n", "a,b\n1,2\n", "", "new.csv: the table has 1 row, but a comparison needs at least two"),
        ("a,b\n1 kg,1\n3 kg,2\n", "a,b\n1 lb,1\n3 lb,2\n", "", "'a' is in 'lb' here, but in 'kg' in old.csv"),
        ("a\n1\n3\n", "a\n1\n3\n", "--ignore a", "No column is left"),
        ("a\n1\n3\n", "a\n1\n3\n", "--ignore b", "--ignore asks for column 'b'"),
    ],
)
def test_bad_input_is_explained(run, old, new, flags, cause):
    Path("old.csv").write_text(old)
    Path("new.csv").write_text(new)
    assert cause in run.error(f"compare old.csv new.csv {flags}")
