"""The hour, the weekday and the time of year in a column of dates."""

import numpy as np
import pandas as pd
import pytest

import mercer
from mercer.io import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like a time")

DAYS = pd.date_range("2021-01-01", periods=800)
NOISE = np.random.default_rng(0).normal(size=800)


@pytest.mark.parametrize(
    ("frequency", "count", "seasons"),
    [
        ("h", 30, []),
        ("h", 100, ["hour"]),
        ("D", 10, []),
        ("D", 60, ["weekday"]),
        ("7h", 2000, ["hour", "weekday", "day of year"]),
        ("W", 60, ["day of year"]),
        ("MS", 12, ["day of year"]),
        ("YS", 30, []),
    ],
)
def test_a_season_needs_its_span_and_its_detail(frequency, count, seasons):
    table = pd.DataFrame({"when": pd.date_range("1960-01-01", periods=count, freq=frequency)})
    assert TableEncoder().fit(table).columns_[0]["seasons"] == seasons


def test_seasons_follow_the_other_outputs():
    table = pd.DataFrame({"day": DAYS.where(np.arange(800) != 1), "x": NOISE})
    encoder = TableEncoder().fit(table)
    out = pd.DataFrame(encoder.transform(table), columns=encoder.get_feature_names_out())
    assert list(out)[:4] == ["day", "day is missing", "x", "day on Monday"]
    assert out["day on Friday"].equals(pd.Series(DAYS.day_of_week == 4, dtype=float)) and not out.iloc[1, 3:].any()
    np.testing.assert_allclose(out["day day of year sine"][2:], np.sin(2 * np.pi * DAYS.day_of_year[2:] / 365.25))


@pytest.mark.parametrize("model", ["ridge", "learned"])
def test_weekends_and_summers_are_forecast(model):
    table = pd.DataFrame(
        {"day": DAYS, "births": 9 * (DAYS.day_of_week < 5) + 4 * np.sin(DAYS.day_of_year / 58.1) + NOISE}
    )
    fitted = mercer.train(table, model=model, time="day")
    assert fitted.summary_["held_out"]["r2"] > 0.85
    np.testing.assert_allclose(fitted.predict(table[:3]), fitted.predict(table)[:3], rtol=1e-3)


@pytest.mark.parametrize("kernel", ["periodic(period=10)", 'periodic(period=10).on("day") + linear'])
@pytest.mark.parametrize("model", ["ridge", "gp"])
def test_a_period_is_in_days(model, kernel, tmp_path):
    table = pd.DataFrame({"day": DAYS, "tide": 5 * np.sin(np.arange(800) * 2 * np.pi / 10) + NOISE})
    mercer.save(mercer.train(table[:200], model=model, kernel=kernel, time="day"), tmp_path / "model")
    fitted = mercer.load(tmp_path / "model")
    assert fitted.summary_["held_out"]["r2"] > 0.85 and fitted.score(table[200:300], table.tide[200:300]) > 0.85
    assert "period=10" in str(fitted.machine_.kernel_)


def test_a_width_for_each_column_leaves_the_seasons_out():
    table = pd.DataFrame({"day": DAYS, "x": NOISE, "y": np.sin(NOISE)})[:100]
    assert mercer.train(table, model="ridge", kernel="gaussian(sigma=[9, 1])").score(table, table.y) > 0.99
