import numpy as np
import pandas as pd
import pytest

from mercer.io import DataError

NAN = np.nan


@pytest.fixture
def column(read):
    return lambda cells, **options: read("x;y\n" + "".join(f"{cell};k\n" for cell in cells), **options).x


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e3", "+.5", "-2."], [1000, 0.5, -2]),
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "0,25"], [1234.5, 2000, 0.25]),
        (["1\xa0234,5", "1'000", "１２"], [1234.5, 1000, 12]),
        (["(12)", "12-", "−12"], [-12, -12, -12]),
        (["$5", "-$1,200.50", "$0.25"], [5, -1200.5, 0.25]),
        (["5%", "12.5 %"], [0.05, 0.125]),
        (["5 kg", "4.5 kg"], [5, 4.5]),
        (["12:30", "0:45"], [12.5, 0.75]),
        (["1", "?", "NA", "", "-", "null", "2"], [1, NAN, NAN, NAN, NAN, NAN, 2]),
    ],
)
def test_numbers(column, cells, values):
    np.testing.assert_array_equal(column(cells), values)


@pytest.mark.parametrize("word", ["oops", "#DIV/0!", "inf", "1e400", "12k", "1_0"])
def test_a_stray_word_is_reported_with_its_line_and_leaves_numbers(read, column, word):
    np.testing.assert_array_equal(column([1, 2, word, 4]), [1, 2, NAN, 4])
    assert f"line 4: '{word}' in column 'x' is not a number" in read.notices


@pytest.mark.parametrize("cells", [["01234", "98765"], ["1", "2", "3+", "3+", "1"], ["1.2.3", "1.2.4"], ["9" * 20] * 2])
def test_codes_stay_text(column, cells):
    assert column(cells).tolist() == cells


def test_a_doubtful_mark_is_asked_about_unless_the_file_settles_it(read, column):
    with pytest.raises(DataError, match=r"line 2: '1,234' in column 'x' could have a decimal mark.*decimal="):
        column(["1,234", "2,500"])
    assert column(["1,234", "2,500"], decimal=",").tolist() == [1.234, 2.5]
    assert column(["1,234", "2,500"], decimal=".").tolist() == [1234, 2500]
    assert read("x;y\n1,234;0,5\n").x.tolist() == [1.234]


def test_a_code_far_below_the_values_is_missing_unless_told_otherwise(read, column):
    cells = [-99.99, *range(310, 320)]
    assert column(cells).isna().sum() == 1
    assert "-99.99 in column 'x' (1 row)" in read.notices
    assert column(cells, missing=[""])[0] == -99.99
    assert column([-99, *range(-90, 10, 10)])[0] == -99


@pytest.mark.parametrize(
    "cell",
    ["2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "January 31, 2024", "2024-01-31T00:00+02:00"],
)
def test_dates(column, cell):
    assert column([cell, cell])[0] == pd.Timestamp(2024, 1, 31)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("31/01/2024 24:00", "2024-02-01"),
        ("31/01/2024 12:05 AM", "2024-01-31 00:05"),
        ("31/01/2024 13:05 PM", "2024-01-31 13:05"),
        ("Wed, 31st Jan 24 10:00 UTC+02", "2024-01-31 10:00"),
        ("2024-01-31 03:04:05,5", "2024-01-31 03:04:05.5"),
        ("13/1/69", "1969-01-13"),
        ("Sept 2024", "2024-09-01"),
        ("13-Jan-69", "1969-01-13"),
        ("05-Jan-68", "2068-01-05"),
        ("31JAN2024", "2024-01-31"),
        ("2024-Jan-05", "2024-01-05"),
        ("Jan 5, 2024 3:04 pm", "2024-01-05 15:04"),
    ],
)
def test_times_and_short_forms(column, cell, moment):
    assert column([cell, cell])[0] == pd.Timestamp(moment)


@pytest.mark.parametrize(
    "cell",
    ["1.2.24", "May 15", "May 10-12", "10-12 May", "Jan-24", "MAR1001", "32-Jan-24", "5 pm May 2024", "12 Main 2024"],
)
def test_what_only_resembles_a_date_stays_text(column, cell):
    assert column([cell, cell]).tolist() == [cell, cell]


def test_a_doubtful_date_is_asked_about_unless_the_file_settles_it(column):
    with pytest.raises(DataError, match=r"line 2: '01/02/2024' .*date_order="):
        column(["01/02/2024", "03/04/2024"])
    assert column(["01/02/2024"], date_order="mdy")[0].month == 1
    assert column(["01/02/2024", "13/04/2024"])[0].month == 2


@pytest.mark.parametrize(
    ("usual", "codes"),
    [
        (np.linspace(5, 15, 40), [-200]),
        (np.linspace(5, 15, 40), [-200, 9999]),
        (np.linspace(980, 1030, 40), [0]),
        (np.arange(600, 2000, 7), [-200]),
        ([1, 2, 3, 4, 5] * 4, [98, 99]),
        (np.arange(18, 90), [999.5]),
    ],
)
def test_any_repeated_far_value_is_named_with_the_flag_that_declares_it(read, column, usual, codes):
    cells = [*usual, *codes * 3]
    assert not column(cells).isna().any()
    for code in codes:
        assert f"{code} in column 'x' (3 rows) lies far" in read.notices
        assert f"give missing='{code}'" in read.notices
    assert column(cells, missing=list(map(str, codes))).isna().sum() == 3 * len(codes)
    assert not read.notices


@pytest.mark.parametrize("cells", [[0, 1] * 9, [0] * 30 + [*range(3, 40)], [*range(20), 900], [*range(-1, 30)] * 2])
def test_flags_zeros_and_a_lone_outlier_are_no_codes(read, column, cells):
    assert column(cells).tolist() == cells
    assert not read.notices
