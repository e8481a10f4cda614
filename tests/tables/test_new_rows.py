"""New rows that are written otherwise than the training rows: flags, units and scales."""

import warnings

import numpy as np
import pandas as pd
import pytest

import mercer
from mercer.io import DataError, TableEncoder
from mercer.tables import batching

RNG = np.random.default_rng(0)
FLAG, NORMAL = RNG.random(200) < 0.4, RNG.normal(size=200)
SPELLINGS = [(True, False), (1, 0), (1.0, 0.0), ("yes", "no"), ("Y", "N"), ("TRUE", "FALSE"), ("WAHR", "FALSCH")]
QUICK = {"model": "ridge", "alpha": 0.1, "gamma": 0.1}


def notices(encoder, cells, name="x"):
    with warnings.catch_warnings(record=True, action="always") as caught:
        encoder.transform(pd.DataFrame({name: cells}))
    return " ".join(str(warning.message) for warning in caught)


def fitted(cells, name="x"):
    with warnings.catch_warnings(action="ignore"):
        return TableEncoder().fit(pd.DataFrame({name: cells}))


@pytest.mark.parametrize("trained", SPELLINGS)
def test_a_flag_in_any_spelling(trained):
    encoder = fitted(np.where(FLAG, *trained))
    expected = encoder.transform(pd.DataFrame({"x": np.where(FLAG, *trained)}))
    for given in SPELLINGS:
        np.testing.assert_array_equal(encoder.transform(pd.DataFrame({"x": np.where(FLAG, *given)})), expected)
        assert not notices(encoder, [given[0]])


def test_flags_in_files_and_as_the_truth(tmp_path):
    table = pd.DataFrame({"member": FLAG, "x": NORMAL, "buys": FLAG ^ (NORMAL > 1)})
    model = mercer.train(table, C=10, gamma=0.5)
    table.astype({"member": int, "buys": int}).to_csv(path := tmp_path / "new.csv", index=False)
    assert mercer.evaluate(model, path) == mercer.evaluate(model, table)


def test_a_full_stop_after_a_category():
    encoder = fitted(["Graz", "Graz.", "Graz", "Linz", "Linz", "A.1", "A.1.", "A.1"])
    assert encoder.columns_[0]["levels"] == ["A.1", "A.1.", "Graz", "Linz"]
    assert encoder.transform(pd.DataFrame({"x": ["Graz.", "linz."]})).argmax(axis=1).tolist() == [2, 3]


def test_other_words_and_numbers_are_no_flags():
    assert "not seen in training" in notices(fitted(["yes", "no", "maybe"] * 3), [1])
    assert "'yes' in column 'x' is not a number" in notices(fitted(NORMAL), ["yes"])


@pytest.mark.parametrize(
    ("trained", "given", "units"),
    [
        ("{} kg", "26.5 lb", ("lb", "kg")),
        ("${}", "€5", ("€", r"\$")),
        ("{}°C", "70°F", ("°F", "°C")),
        ("{} mW", "5 MW", ("MW", "mW")),
        ("{} min", "2 h", ("h", "min")),
        ("{} kg", "7:25", ("h:mm", "kg")),
    ],
)
def test_another_unit_is_an_error_that_names_both(trained, given, units):
    encoder = fitted([trained.format(n) for n in (12, 15, 19, 12)])
    with pytest.raises(DataError, match="row 3: column 'x' is in '{}' here, but was in '{}'".format(*units)):
        notices(encoder, [trained.format(12)] * 3 + [given])


@pytest.mark.parametrize(
    ("trained", "given"),
    [("{} kg", "15KG"), ("{} kg", "15"), ("{} lb", "15 lbs"), ("${}", "USD 15"), ("{} ml", "15 mL")],
)
def test_the_same_unit_in_another_spelling(trained, given):
    encoder = fitted([trained.format(n) for n in (12, 15, 19, 12)])
    assert not notices(encoder, [given])
    assert encoder.transform(pd.DataFrame({"x": [given]})) == encoder.transform(pd.DataFrame({"x": [15]}))


@pytest.mark.filterwarnings("ignore:.*carry 'kg'")
def test_a_saved_model_holds_its_columns_and_its_target_to_their_units(tmp_path):
    weights = [f"{60 + 10 * x:.1f} kg" for x in NORMAL]
    table = pd.DataFrame({"before": weights, "after": weights[::-1]})
    mercer.train(table, output=(model := tmp_path / "model"), **QUICK)
    table.assign(before="26.5 lb").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(DataError, match=r"new.csv, line 2: column 'before' is in 'lb' here, but was in 'kg'"):
        mercer.predict(model, tmp_path / "new.csv")
    with pytest.raises(DataError, match=r"column 'after' is in 'lb' here, but was in 'kg'"):
        mercer.evaluate(model, table.assign(after="26.5 lb"))


DRAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "height": lambda rng, n: rng.normal(170, 10, n),
    "uniform": lambda rng, n: rng.uniform(0, 100, n),
    "long tail": lambda rng, n: rng.lognormal(3, 2, n),
    "mostly 0": lambda rng, n: rng.lognormal(7, 1.3, n) * (rng.random(n) < 0.2),
    "rating": lambda rng, n: rng.integers(1, 6, n),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_shifted_column_gets_a_notice_and_ordinary_rows_none(name):
    rng, draw = np.random.default_rng(0), DRAWS[name]
    encoder = fitted(draw(rng, 300))
    assert "column 'x' has values of" in notices(encoder, 100 * draw(rng, 100))
    assert name == "rating" or "column 'x' has values of" in notices(encoder, draw(rng, 100) / 100)
    for n in (5, 10, 30, 100) * 5:
        assert not notices(encoder, draw(rng, n))
        assert not notices(encoder, np.append(draw(rng, n), [1e9, -1e9]))


def test_the_notice_has_both_ranges_and_comes_once_for_a_file(tmp_path, monkeypatch):
    table = pd.DataFrame({"height": 1.5 + np.arange(200) * 7 % 41 / 100, "y": NORMAL})
    model = mercer.train(table, holdout=0, **QUICK)
    with pytest.warns(UserWarning, match=r"'height' has values of 150 to 190 here, but had 1.5 to 1.9 in training"):
        model.predict(table * 100)
    (table * 100).to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr(batching, "BATCH_CELLS", 40)
    with pytest.warns(UserWarning, match="'height' has values of") as caught:
        mercer.predict(model, tmp_path / "new.csv")
    assert len(caught) == 1


def test_time_moves_on_and_any_exposure_will_do(few_steps):
    assert not notices(fitted(np.arange(5, 105)), np.arange(105, 400))
    assert not notices(fitted(RNG.integers(2015, 2019, 50), "sale_year"), [2026] * 9, "sale_year")
    assert notices(fitted(np.arange(5, 105)), 100 * np.arange(5, 105))
    X = pd.DataFrame({"when": RNG.permutation(60), "span": RNG.uniform(0.5, 1, 60)})
    model = mercer.LearnedKernelRegressor(time="when", exposure="span").fit(X, RNG.poisson(3 * X.span))
    with warnings.catch_warnings(action="error"):
        model.predict(X.assign(when=X.when + 200, span=10))
