from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mercer.io import DataError
from mercer.libsvm.ranges import read_ranges

RANGES = "y\n0 1\n1 3\nx\n-1 1\n1 0 4\n3 -2 0\n"


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0.5 -y -1 1"])
def test_byte_for_byte_with_libsvm(ours, theirs, flags):
    assert ours("scale", f"{flags} -s a real") == theirs("scale", f"{flags} -s b real")
    assert Path("a").read_text() == Path("b").read_text()
    assert ours("scale", "-r b real.t") == theirs("scale", "-r a real.t")
    assert "no range for index 5, 6" in ours.errors


def test_by_hand(ours):
    Path("rows").write_text("1 1:4 2:7\n2 1:2 2:7 3:-2\n3 2:7\n")
    assert ours("scale", "-y 0 1 -s ranges rows") == "0 1:1 3:1 \n0.5 3:-1 \n1 1:-1 3:1 \n"
    assert Path("ranges").read_text() == RANGES
    Path("rows").write_text("5 1:8\n")
    assert ours("scale", "-r ranges rows") == "2 1:3 3:1 \n"


def test_labels_alone(ours):
    Path("rows").write_text("1\n2\n")
    assert ours("scale", "rows") == "1 \n2 \n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-l 1 real", "lower limit"),
        ("-y 1 0 real", "lower limit"),
        ("-s a -r b real", "together"),
        ("-r real real", "not a range file"),
        ("-r ranges real", "ranges, line 8: expected 'index min max'"),
    ],
)
def test_errors(ours, arguments, cause):
    Path("ranges").write_text(RANGES + "4 1\n")
    assert cause in ours("scale", arguments, status=1)


@given(st.integers(0, len(RANGES)), st.integers(0, 6), st.text("019-.e \nxy", max_size=4))
def test_damaged_ranges_are_usable_or_refused(place, length, piece):
    Path("ranges").write_text(RANGES[:place] + piece + RANGES[place + length :])
    try:
        features, _ = read_ranges("ranges")
    except DataError as error:
        assert str(error).startswith("ranges")
    else:
        assert (features.least < features.most).all() and (features.indices >= 0).all()
