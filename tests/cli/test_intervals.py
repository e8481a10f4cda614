"""Conformal intervals, and targets on a log scale."""

import numpy as np
import pandas as pd
import pytest

import mercer


def uneven(n, seed):
    """The noise grows tenfold with the mean, and threefold with a column that the mean does not depend on."""
    rng = np.random.default_rng(seed)
    x, rough = rng.uniform(0, 1, n), rng.integers(2, size=n)
    return pd.DataFrame({"x": x, "rough": rough, "y": 20 * x + (0.1 + 0.9 * x) * (1 + 2 * rough) * rng.normal(size=n)})


def prices(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)})
    return table.assign(price=1000 * np.exp(table.a + 0.5 * table.b + 0.2 * rng.normal(size=n)))


@pytest.mark.parametrize("flags", ["svr -C 1 --gamma 0.1 --epsilon 0.05", "gp --landmarks 50 --gamma 0.1", "learned"])
@pytest.mark.usefixtures("few_steps")
def test_intervals_hold_in_every_fifth(run, flags):
    uneven(3000, 0).to_csv("train.csv", index=False)
    (new := uneven(10_000, 1)).to_csv("new.csv", index=False)
    run(f"train train.csv -o model --model {flags}")
    out = run.table("predict model new.csv --proba").astype(float)
    covered, widths = new.y.between(out.lower, out.upper), out.upper - out.lower
    fifths = covered.groupby(pd.qcut(out.prediction, 5), observed=True).mean()
    assert fifths.between(0.92, 0.98).all() and covered.groupby(new.rough).mean().between(0.92, 0.98).all()
    scores = run.json("evaluate model new.csv")
    assert [scores["coverage"], scores["width"]] == pytest.approx([covered.mean(), widths.mean()])
    assert scores["coverage_by_fifth"] == pytest.approx(fifths.tolist(), abs=1e-3)
    assert run.json("evaluate model new.csv --level 0.8")["coverage"] == pytest.approx(0.8, abs=0.025)
    assert run.table("predict model new.csv --level 0.9999").upper.between(out.upper, 100).all()


@pytest.mark.parametrize("model", ["svr", "ridge", "gp"])
def test_a_skewed_price_gets_a_log_scale_and_no_negative_bound(model, tmp_path):
    fitted, new = mercer.train(prices(300, 0), model=model), prices(3000, 1)
    mercer.save(fitted, tmp_path / "model")
    out = mercer.predict(mercer.load(tmp_path / "model"), new, proba=True)
    assert fitted.summary_["loss"] == "log" and (out.lower > 0).all()
    assert 0.9 < new.price.between(out.lower, out.upper).mean() < 0.99
    assert out.prediction.mean() == pytest.approx(new.price.mean(), rel=0.05)
    assert mercer.plot.regression(fitted, new[["a", "b"]][:50], new.price[:50], column="a").lines


def test_a_skewed_target_with_even_noise_keeps_its_scale():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.exponential(size=300), "b": rng.exponential(size=300)})
    table["y"] = 0.1 + table.a + table.b + rng.uniform(-0.1, 0.1, 300)
    assert "loss" not in mercer.train(table, model="ridge", kernel="linear").summary_


def test_a_level_is_a_share_and_needs_intervals(run, models, plants):
    assert "such as 0.95" in run.error(f"predict {models}/price plants.csv --level 95")
    assert "--threshold does not apply" in run.error(f"evaluate {models}/price plants.csv --threshold 0.5")
    mercer.save(mercer.SVR().fit(plants[["sun"]], plants.height), "plain")
    assert "coverage" not in run.json("evaluate plain plants.csv --target height")
    assert "Error bars need" in run.error("evaluate plain plants.csv --target height --level 0.9")
