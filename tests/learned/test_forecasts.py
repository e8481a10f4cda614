"""Trends, seasons and several series; and the Kalman filter against the Gaussian process that it stands for."""

import numpy as np
import pandas as pd
import pytest

import mercer
from mercer import LearnedKernelRegressor as Regressor
from mercer.learned.series.periods import likeliest_periods
from mercer.learned.series.state_space import Dynamics, Filter, SeriesRows
from mercer.learned.series.timeline import find_timeline

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:on the rows held out"),
    pytest.mark.usefixtures("few_steps_throughout"),
]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rmse(predicted, truth):
    return np.sqrt(np.mean((np.asarray(predicted) - np.asarray(truth)) ** 2))


def test_the_filter_solves_the_process(random):
    noise, walk, drift, slope, wobble, slope_time, wobble_time, fall, season, season_walk = own = random.uniform(
        1, 2, 10
    )
    dynamics, steps = Dynamics([5.0], own), np.append(0, random.uniform(0, 2, 19).cumsum().round(1))
    weights, values = random.uniform(0.5, 2, 20), random.normal(size=(20, 1))
    early, late, gaps = np.minimum.outer(steps, steps), np.maximum.outer(steps, steps), np.subtract.outer(steps, steps)
    fading = np.exp(-early / slope_time) + np.exp(-late / slope_time) - np.exp(-np.abs(gaps) / slope_time) - 1
    covariance = 100 + walk * early + drift * early * late + wobble * np.exp(-np.abs(gaps) / wobble_time)
    covariance += slope * slope_time * (2 * early + slope_time * fading)
    covariance += (season + season_walk * early) * sum(k**-fall * np.cos(2 * np.pi * k * gaps / 5) for k in (1, 2))

    def twice(array):
        return np.concatenate([array, array])

    rows = SeriesRows(np.repeat([0, 1], 20), twice(steps), twice(dynamics.waves(steps[:, None])), twice(weights))
    expected = np.linalg.solve(covariance + np.diag(noise / weights), values)
    np.testing.assert_allclose(Filter(dynamics, rows).solve(twice(values)), twice(expected), atol=1e-9)
    earlier = Filter(dynamics, rows._replace(weights=twice(weights * (np.arange(20) < 15))))
    expected = covariance[:, :15] @ np.linalg.solve((covariance + np.diag(noise / weights))[:15, :15], values[:15])
    np.testing.assert_allclose(earlier.signal(twice(values)), twice(expected), atol=1e-8)


@pytest.mark.parametrize("days", [np.arange(300), pd.date_range("2020-01-01", periods=300)], ids=["numbers", "dates"])
def test_a_trend_goes_on_and_its_time_is_no_leak(random, days, recwarn):
    table = pd.DataFrame(
        {"day": days, "x": random.normal(size=300), "y": 2 * np.arange(300) + random.normal(0, 5, 300)}
    )
    model = mercer.train(table[:240], time="day")
    assert rmse(model.predict(table[240:]), table.y[240:]) < 7
    assert rmse(model.predict(table[:240]), table.y[:240]) < 6
    assert not [str(notice.message) for notice in recwarn]
    scores = model.summary_["held_out"]
    assert scores["rmse"] < 7 and scores["baselines"]["last_value"]["rmse"] > 40


@pytest.mark.parametrize(("step", "n", "parts"), [("D", 365, []), ("MS", 24, ["year", "month"])])
def test_columns_that_tell_the_time_again_take_none_of_the_trend(random, step, n, parts):
    days = pd.date_range("2023-01-01", periods=n + 6, freq=step)
    table = pd.DataFrame({"day": days} | {part: getattr(days, part) for part in parts})
    y = 100 + 300 * np.arange(n + 6) / n + random.normal(0, 3, n + 6)
    assert rmse(Regressor(time="day").fit(table[:n], y[:n]).predict(table[n:]), y[n:]) < 7


def test_a_trend_that_levels_off_is_not_carried_on(random):
    days = np.arange(260)[:, None]
    y = 100 * (1 - np.exp(-days[:, 0] / 40)) + random.normal(0, 1, 260)
    assert rmse(Regressor(time=0).fit(days[:200], y[:200]).predict(days[200:]), y[200:]) < 3


def test_intervals_widen_as_a_random_walk_does(random):
    days, covered, by_the_truth, growth = np.arange(230)[:, None], [], [], []
    for _ in range(8):
        y = random.normal(size=230).cumsum()
        found = mercer.predict(Regressor(time=0).fit(days[:200], y[:200]), days[200:], level=0.8)
        widths = (found.upper - found.lower).to_numpy()
        assert (np.diff(widths) > 0).all()
        covered.append(np.mean((found.lower <= y[200:]) & (y[200:] <= found.upper)))
        by_the_truth.append(np.mean(np.abs(y[200:] - y[199]) <= 1.2816 * np.sqrt(np.arange(1, 31))))
        growth.append(widths[24] / widths[0])
    assert np.mean(covered) == pytest.approx(np.mean(by_the_truth), abs=0.15)  # a walk is in or out for long spells
    assert 3 < np.median(growth) < 7


def shops(random):
    """Each has its own level and growth, the seasons multiply, and an offer adds a fifth."""
    months = pd.date_range("2015-01-01", periods=72, freq="MS")
    table = pd.DataFrame({"shop": np.repeat(list("abcd"), 72), "month": np.tile(months, 4)})
    table["offer"] = random.random(288) < 0.2
    course = np.log([[50], [400], [90], [1000]]) + np.outer([0.02, -0.01, 0, 0.01], np.arange(72))
    table["sales"] = np.exp(
        (course + 0.3 * (months.month > 10)).ravel() + 0.2 * table.offer + random.normal(0, 0.03, 288)
    )
    return table[table.month < "2020"], table[table.month >= "2020"]


@pytest.fixture(scope="module")
def sales(few_steps_throughout):
    past, future = shops(np.random.default_rng(0))
    return mercer.train(past, time="month"), future


def test_each_series_has_its_own_level_and_trend(sales):
    model, future = sales
    assert model.machine_.loss_ == "log"
    assert model.machine_.series_ == {"count": 4, "columns": ["shop"], "periods": [12.0], "damped": False}
    assert rmse(np.log(model.predict(future)), np.log(future.sales)) < 0.05
    scores = model.summary_["held_out"]
    assert 2 * scores["rmse"] < scores["baselines"]["last_season"]["rmse"] < scores["baselines"]["mean"]["rmse"]
    assert 0.65 < mercer.evaluate(model, future, level=0.8)["coverage"] < 0.95


def test_a_new_series_is_far_less_certain(sales):
    model, future = sales
    with pytest.warns(UserWarning, match="not seen in training"):
        mean, std = model.predict(future.assign(shop="z"), return_std=True)
    known_mean, known_std = model.predict(future, return_std=True)
    assert mean.min() > 50 and mean.max() < 1000 and (std / mean).min() > 3 * np.median(known_std / known_mean)


def test_a_forecast_is_explained_by_its_columns(sales):
    model, future = sales
    assert list(mercer.explain(model, future)["importance"]) == ["shop", "month", "offer"]


def test_a_column_that_merely_rises_too_is_not_the_cause(random):
    table = pd.DataFrame({"day": np.arange(200), "prices": random.normal(0.3, 1, 200).cumsum()})
    model = Regressor(time="day").fit(table, random.normal(0.3, 1, 200).cumsum())
    low, high = model.predict(pd.DataFrame({"day": 200, "prices": [0, 60]}))
    assert abs(high - low) < 12


def test_small_counts_are_forecast_by_their_rate(random):
    days = np.arange(420)[:, None]
    rates = np.exp(days[:, 0] / 300 - 1) * np.where(days[:, 0] % 7 < 2, 3, 1)
    model = Regressor(time=0).fit(days[:378], random.poisson(rates[:378]))
    assert model.loss_ == "poisson"
    assert model.predict(days[378:]).sum() == pytest.approx(rates[378:].sum(), rel=0.2)
    assert np.corrcoef(model.predict(days[378:]), rates[378:])[0, 1] > 0.9


@pytest.mark.parametrize("n", [2, 5, 12])
def test_very_short_series(n):
    mean, std = Regressor(time=0).fit(np.arange(n)[:, None], -3.0 * np.arange(n)).predict([[n]], return_std=True)
    assert mean == pytest.approx(-3 * n, abs=6 if n == 2 else 1) and np.isfinite(std).all()


@pytest.mark.parametrize("periods", [[], [5], [12], [7, 30]], ids=str)
def test_seasons_are_found_in_plain_numbers(random, periods):
    steps = np.arange(300)
    y = random.normal(0, 0.3, 300).cumsum() + random.normal(0, 0.5, 300)
    for period in periods:
        y += 3 * np.sin(2 * np.pi * steps / period)
    assert likeliest_periods(0 * steps, steps, y) == periods


def test_series_are_told_from_categories_that_happen_to_vary(random):
    days, shop, colour = np.tile(np.arange(100.0), 6), np.repeat(np.arange(6.0), 100), random.integers(0, 9, 600)
    columns = [{"kind": "date"}, {"kind": "category"}, {"kind": "number"}]

    def keys(X, y):
        return [place for place, _, _ in find_timeline(np.column_stack(X), y, columns, 0).key_columns]

    noise, scattered = random.normal(size=600), random.permutation(days)
    assert keys([days, colour, shop], noise) == [2]
    assert keys([scattered, colour, shop], noise) == []
    assert keys([scattered, colour, shop], noise + colour * scattered / 100) == [1]
