"""Columns of dates and of text in an exported graph."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from onnx_runs import assert_same, assert_same_bounds, run

import mercer
from mercer.export.words import SEPARATORS
from mercer.io import to_onnx
from mercer.kernels import BagOfWords, Gaussian
from mercer.tables.encoding import seasons

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def visits(n, seed, first="2019-06-01", days=700):
    random = np.random.default_rng(seed)
    moments = pd.Timestamp(first, tz="UTC") + pd.to_timedelta(random.integers(days * 96, size=n) * 15, unit="min")
    frame = pd.DataFrame({"at": moments.tz_convert("Europe/Berlin"), "x": random.normal(size=n)})
    frame["born"] = pd.Timestamp("1895-01-01") + pd.to_timedelta(random.integers(40_000, size=n), unit="D")
    when = frame["at"].dt
    frame["y"] = (
        when.hour / 8 + (when.day_of_week > 4) + np.sin(when.day_of_year / 58) + frame.born.dt.day_of_year / 200
    )
    frame.loc[::17, "at"] = pd.NaT
    return frame


@pytest.mark.parametrize(
    "options", [{"model": "learned"}, {"model": "ridge", "kernel": "gaussian + periodic(period=7)"}]
)
@pytest.mark.usefixtures("few_steps")
def test_dates_with_their_seasons(options):
    model = mercer.train(visits(60, 0), "y", **options)
    assert model.encoder_.columns_[0]["seasons"] == list(seasons.SEASONS)
    assert_same_bounds(model, visits(200, 1, "2019-01-01", 1500).drop(columns="y"), 0.9)


def test_the_day_of_the_year_is_the_calendars():
    days = np.arange(np.datetime64("1599-01-01"), np.datetime64("2402-01-01"))
    expected = (days - days.astype("datetime64[Y]")).astype(int) + 1
    assert_array_equal(seasons.places(seasons.YEAR, days.astype(int) + 0.5), expected)


@pytest.mark.usefixtures("few_steps")
def test_a_forecast_along_dates():
    months = pd.date_range("2015-01-01", periods=54, freq="MS")
    frame = pd.DataFrame({"month": np.tile(months, 2), "shop": np.repeat(["a", "b"], 54)})
    frame["sales"] = (
        50 + frame.index % 54 + 9 * np.sin(frame.month.dt.month / 2) + np.random.default_rng(0).normal(size=108)
    )
    model = mercer.train(frame[frame.month < "2018-07"], "sales", time="month", model="learned")
    assert model.machine_.series_["periods"]
    assert_same_bounds(model, pd.concat([frame, frame[-3:].assign(shop="new")]).drop(columns="sales"), 0.8)


def test_a_flag_in_another_spelling():
    frame = pd.DataFrame({"paid": ["Yes", "No"] * 6, "x": np.linspace(0, 1, 12) ** 2})
    model = mercer.train(frame.assign(y=frame.x + (frame.paid == "Yes")), "y", model="ridge")
    assert_same(model, frame[:4].assign(paid=["1", "0", "True", "false"]))


TEXTS = ["Win a FREE prize, win!", "free entry: 2 days", "café at 8?", "", "москва или 東京", "it's snake_case"]
WORDS = st.sampled_from(["win", "WIN", "Free", "café", "москва", "東京", "8", "unseen", "नमस्ते", "²"])


@pytest.fixture(scope="module", params=[True, False], ids=["binary", "counts"])
def on_words(request):
    kernel = BagOfWords(request.param)
    model = mercer.KernelRidge(kernel=kernel.normalized() + 0.1 * kernel).fit(TEXTS, np.arange(6.0))
    return model, to_onnx(model)


@settings(max_examples=2)
@given(st.lists(st.lists(WORDS | st.sampled_from(SEPARATORS)).map("".join), min_size=30))
def test_words_are_mercers(on_words, texts):
    model, graph = on_words
    texts = [*TEXTS, "win".join(SEPARATORS), *texts]
    assert_allclose(run(graph, texts)[0], model.predict(texts), atol=1e-12)


def test_a_text_gets_mercers_words_or_nan(on_words):
    model, graph = on_words
    unfit = [
        "CAFÉ",
        unicodedata.normalize("NFD", "café"),
        "Москва",
        "win😀free",
        "straße",
        "win\0",
        "a\x7f",
        "\u1100\u1161",
    ]
    assert np.isnan(run(graph, unfit)[0]).all()
    folded = [unicodedata.normalize("NFC", text.casefold()) for text in unfit]
    fit = ["".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text) for text in folded]
    assert_allclose(run(graph, fit)[0], model.predict(unfit), atol=1e-12)


def reviews(n, seed):
    random = np.random.default_rng(seed)
    words = ["Good", "bad,", "very", "not", "cheap!", *(f"word{k}" for k in range(30))]
    frame = pd.DataFrame({"review": [" ".join(random.choice(words, 6)) for _ in range(n)], "x": random.normal(size=n)})
    frame["y"] = frame.x + 2 * frame.review.str.contains("Good")
    frame.loc[::11, "review"] = None
    return frame


@pytest.mark.parametrize(
    ("kind", "columns"), [("learned", ["review", "x"]), ("learned", ["review"]), ("ridge", ["review", "x"])]
)
@pytest.mark.usefixtures("few_steps")
def test_a_table_with_text(kind, columns):
    model = mercer.train(reviews(60, 0)[[*columns, "y"]], "y", model=kind)
    assert model.encoder_.kinds_["review"] == "text"
    assert_same_bounds(model, reviews(20, 1)[columns], 0.9)


def test_a_kernel_on_a_frames_text_and_numbers():
    frame = reviews(40, 0).fillna("")
    model = mercer.SVC(kernel=BagOfWords().on("review") * Gaussian().on(["x"])).fit(frame[["x", "review"]], frame.y > 0)
    assert_same(model, reviews(20, 1).fillna("")[["x", "review"]])
