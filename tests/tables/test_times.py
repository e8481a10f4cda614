"""Durations, periods, named formats of dates, and the local clock."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mercer
from mercer.io import DataError, TableEncoder, read_table
from mercer.persistence.migrations import Record, build_migrated
from mercer.tables.values.numbers import read_number

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like a time")

BERLIN = pd.date_range("2023-01-01", periods=440, freq="19h", tz="Europe/Berlin")
MONTHS = pd.period_range("2010-01", periods=60, freq="M")


@pytest.fixture
def column(read):
    return lambda cells, **options: read("x;y\n" + "".join(f"{cell};k\n" for cell in cells), **options).x


def codes(encoder, table):
    return encoder._schema.transform(table).numbers


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["0 days 07:30:00", "1 days 00:15:00", "-1 days +23:00:00"], [7.5, 24.25, -1]),
        (["1 day, 7:30:00", "0:45:00", "-1 day, 23:00:00", "-1:30", "1.07:30:00"], [31.5, 0.75, -1, -1.5, 31.5]),
        (["7h 30m", "45m", "2h", "1d 2h", "7h30", "30m36s"], [7.5, 0.75, 2, 26, 7.5, 0.51]),
        (["7 hours and 30 minutes", "1 hr 6 mins", "90 min", "1,5 h"], [7.5, 1.1, 1.5, 1.5]),
        (["30 min", "2 h", "1 day"], [0.5, 2, 24]),
        (["PT7H30M", "P1DT36S", "PT45M"], [7.5, 24.01, 0.75]),
        (["09:15 PM", "12:30 am", "12 pm", "9AM", "1:00:36 p.m."], [21.25, 0.5, 12, 9, 13.01]),
    ],
)
def test_durations_and_clocks_are_hours(column, cells, hours):
    np.testing.assert_allclose(column(cells), hours)


def test_one_unit_of_time_throughout_is_kept(column):
    assert column(["45 min", "90 min"]).tolist() == [45, 90]
    assert column(["1 day", "2 days", "14 days"]).tolist() == [1, 2, 14]
    assert column(["45m", "100m"]).tolist() == [45, 100]


@given(st.timedeltas(dt.timedelta(days=-999), dt.timedelta(days=999)))
def test_a_duration_is_read_as_python_and_pandas_write_it(duration):
    for text in (str(duration), str(pd.Timedelta(duration)), pd.Timedelta(abs(duration)).isoformat()):
        assert abs(read_number(text).point) == pytest.approx(abs(duration.total_seconds()) / 3600)
    assert read_number(str(duration)).point == pytest.approx(duration.total_seconds() / 3600)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, "arrow dtypes"])
@pytest.mark.parametrize("make", [lambda minutes: dt.timedelta(minutes=minutes), lambda m: dt.time(m // 60, m % 60)])
def test_durations_and_clocks_in_memory(library, make):
    cells = {"x": [make(30), make(445), None, make(45)]}
    table = pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype) if isinstance(library, str) else library(cells)
    encoder = TableEncoder().fit(table)
    np.testing.assert_allclose(codes(encoder, table)[:, 0], [0.5, 445 / 60, np.nan, 0.75])
    np.testing.assert_allclose(codes(encoder, pd.DataFrame({"x": ["45m"]})), [[0.75]])


@pytest.mark.parametrize(
    ("cells", "day"),
    [
        (["2015 Q2", "2015Q2", "2015-Q2", "Q2 2015", "2Q2015", "2015M04", "04/2015", "2015/04"], "2015-04-01"),
        (["1939 Jan", "1939 January", "Jan-1939", "1939 H1"], "1939-01-01"),
        (["2015-W02", "2015 W02", "2015-W02-1", "2015-01-05/2015-01-11"], "2015-01-05"),
        (["2021年03月05日", "2021年3月5日(金)", "2021년 3월 5일", "２０２１年３月５日"], "2021-03-05"),
        (["2021年3月5日 8時30分", "2021年3月5日 08:30:00"], "2021-03-05 08:30"),
    ],
)
def test_periods_and_other_spellings(column, cells, day):
    assert column(cells).tolist() == [pd.Timestamp(day)] * len(cells)


@pytest.mark.parametrize("cell", ["2015 Q5", "2015-W54", "1234Q1", "13/2015"])
def test_an_impossible_period_is_text(column, cell):
    assert column([cell, cell]).tolist() == [cell, cell]


def test_periods_as_names_are_still_a_header(read):
    assert list(read("shop,2015 Q1,2015 Q2\na,1,2\nb,3,5\nc,4,4\n")) == ["shop", "2015 Q1", "2015 Q2"]


@pytest.mark.parametrize("frequency", ["M", "Q", "W", "D"])
def test_pandas_periods_in_memory_and_in_files(frequency, tmp_path):
    table = pd.DataFrame({"when": pd.period_range("1965-01-01", periods=30, freq=frequency), "y": range(30)})
    days = (table.when.dt.start_time - pd.Timestamp(0)).dt.days
    for form in (table[["when"]], table[["when"]].astype(object)):
        np.testing.assert_array_equal(codes(TableEncoder().fit(form), form)[:, 0], days)
    table.to_parquet(tmp_path / "a")
    table.to_csv(tmp_path / "b", index=False)
    for name in "ab":
        assert read_table(tmp_path / name).when.tolist() == table.when.dt.start_time.tolist()


@pytest.mark.parametrize(
    ("form", "cells", "days"),
    [
        ("%Y%m", ["201503", "201512"], ["2015-03", "2015-12"]),
        ("%Y.%m", ["2015.01", "2015.10"], ["2015-01", "2015-10"]),
        ("%d%m%Y", ["1032015", "31032015"], ["2015-03-01", "2015-03-31"]),
        ("%b-%y", ["Jan-24", "Feb-24"], ["2024-01", "2024-02"]),
        ("%y/%m/%d", ["15/03/04", "15/03/05"], ["2015-03-04", "2015-03-05"]),
        ("day %j of %Y, %Hh%z", ["day 32 of 2020, 08h+0100"] * 2, ["2020-02-01 08:00"] * 2),
    ],
)
def test_a_format_names_any_other_spelling(read, form, cells, days):
    rows = "".join(f"{cell};{code};2024-01-31\n" for cell, code in zip(cells, [12345, 20151], strict=True))
    table = read("x;zip;iso\n" + rows, date_format=form)
    assert table.x.tolist() == list(map(pd.Timestamp, days))
    assert table.zip.tolist() == [12345, 20151] and table.iso[0] == pd.Timestamp(2024, 1, 31)


def test_a_format_that_is_wrong_or_fits_nothing_is_named(read):
    with pytest.raises(ValueError, match=r"date_format.*such as %d\.%m\.%Y"):
        read("x,y\n1,2\n", date_format="YYYY-MM")
    read("x,y\n1,2\n", date_format="%Y%m")
    assert "no column holds dates that fit date_format='%Y%m'" in read.notices


@pytest.mark.parametrize(("form", "options"), [("%b-%y", {"date_format": "%b-%y"}), ("%Y%m", {}), ("%Y Q%q", {})])
def test_a_model_reads_new_times_as_it_read_its_own(form, options, tmp_path):
    table = pd.DataFrame({"month": MONTHS.strftime(form), "y": np.sin(np.arange(60) * np.pi / 6)})
    table.to_csv(path := tmp_path / "table.csv", index=False)
    mercer.train(path, time="month", model="ridge", alpha=0.1, gamma=0.1, output=tmp_path / "model", **options)
    model = mercer.load(tmp_path / "model")
    assert model.summary_["columns"] == {"month": "date"}
    starts = MONTHS.asfreq("Q").start_time if "Q" in form else MONTHS.start_time
    expected = model.predict(pd.DataFrame({"month": starts}))
    np.testing.assert_allclose(mercer.predict(model, path).prediction, expected)
    np.testing.assert_allclose(model.predict(pd.read_csv(path)), expected)


@pytest.mark.filterwarnings("ignore:.*as a spreadsheet reads them")
def test_numbers_under_the_name_of_a_date():
    table = pd.DataFrame({"order_date": [20240103, 20240201], "day": [45294, 45323], "income": [45294, 45323]})
    np.testing.assert_array_equal(
        codes(TableEncoder().fit(table), table)[:, :3], [[19725, 19725, 45294], [19754, 19754, 45323]]
    )
    assert TableEncoder().fit(pd.DataFrame({"day": [3, 45294]})).kinds_ == {"day": "number"}


def test_an_estimator_takes_months_as_numbers(few_steps):
    X = pd.DataFrame({"month": MONTHS.strftime("%Y%m").astype(int)})
    model = mercer.LearnedKernelRegressor(time="month").fit(X[:48], np.arange(48.0))
    np.testing.assert_allclose(model.predict(X[48:]), np.arange(48, 60), atol=1)
    with pytest.warns(UserWarning, match="the earliest time of training stands in"):
        model.predict(pd.DataFrame({"month": [np.nan]}))


def test_time_names_the_argument_for_an_unknown_spelling():
    with pytest.raises(DataError, match=r"'Jan-10'.*date_format="):
        mercer.train(pd.DataFrame({"month": MONTHS.strftime("%b-%y"), "y": range(60)}), time="month")


@pytest.mark.parametrize(
    "cells",
    [
        BERLIN,
        BERLIN.astype(str),
        BERLIN.strftime("%d.%m.%Y %H:%M %z"),
        BERLIN.strftime("%Y-%m-%d %H:%M %Z"),
        pd.Series(list(BERLIN.to_pydatetime()), dtype=object),
        pd.Series(pa.array(BERLIN), dtype=pd.ArrowDtype(pa.array(BERLIN).type)),
    ],
)
def test_hour_and_weekday_come_from_the_clock_as_written(cells):
    table = pd.DataFrame({"when": cells})
    _, hours, weekdays, _ = codes(TableEncoder().fit(table), table).T
    np.testing.assert_allclose(hours, BERLIN.hour)
    np.testing.assert_array_equal(weekdays, BERLIN.day_of_week)


def test_utc_in_place_of_local_time_gets_a_notice():
    encoder = TableEncoder().fit(pd.DataFrame({"when": BERLIN[:50]}))
    with warnings.catch_warnings(action="error"):
        encoder.transform(pd.DataFrame({"when": BERLIN[200:250]}))
    with pytest.warns(UserWarning, match=r"'when' is at UTC\+0 here, and was at UTC\+1 in training"):
        encoder.transform(pd.DataFrame({"when": BERLIN.tz_convert("UTC")}))


@pytest.mark.parametrize("cells", [BERLIN, BERLIN.astype(str), BERLIN.strftime("%d.%m.%Y %H:%M %z")])
def test_a_released_model_still_takes_utc(cells):
    encoder = TableEncoder().fit(pd.DataFrame({"when": BERLIN}))
    released = Record("TableEncoder", {"columns_": encoder.columns_})
    encoder.columns_ = build_migrated(2, released, lambda name, fields: fields["columns_"])
    np.testing.assert_allclose(codes(encoder, pd.DataFrame({"when": cells}))[:, 1], BERLIN.tz_convert("UTC").hour)
