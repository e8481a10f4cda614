import bz2
import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from mercer.io import DataError, iter_libsvm, read_libsvm, write_libsvm
from mercer.libsvm import rows as libsvm_rows
from mercer.libsvm.data import looks_like_libsvm

CLEAN = b"1 1:0.5 3:-2\n-1 2:7\n1\n"
X_CLEAN = [[0.5, 0, -2], [0, 7, 0], [0, 0, 0]]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    def write(content):
        path.write_bytes(content)
        return path

    path = tmp_path_factory.mktemp("libsvm") / "rows.txt"
    return write


@pytest.mark.parametrize("block", [4, 1 << 20])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN + b"\x1a",
        b"+1\t1:+.5\t3:-2. \n-1.0  2: 7e0  \n 1 \n",
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.decode().encode("utf-16"),
        b"\n\n" + CLEAN.replace(b"\n", b"\n \n"),
        b"# caf\xe9: 3\n1 qid:3 1:0.5 3:-2 # a:b\n-1 qid:3 2:7#c\n1 qid:4\n",
        b"1 1:0.5 2:0 3:-2\n-1 2:7 3:1e-999\n1\n",
        gzip.compress(CLEAN, mtime=0),
        bz2.compress(CLEAN),
    ],
)
def test_ordinary_forms(file, content, block, monkeypatch):
    monkeypatch.setattr(libsvm_rows, "_BLOCK_BYTES", block)
    data = read_libsvm(file(content))
    assert (data.X.toarray().tolist(), data.y.tolist(), data.base) == (X_CLEAN, [1, -1, 1], 1)


def test_spelling_lines_and_tiny_values(file):
    data = read_libsvm(file(b"#\r\n+1 1:1e-320\r\n\r\n-1 1:2\r\n"))
    assert (data.labels.tolist(), data.lines.tolist(), data.X[0, 0]) == (["+1", "-1"], [2, 4], 1e-320)


@pytest.mark.parametrize("block", [5, 1 << 20])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1 0.5 0.7", "'0.5' is not of the form index:value"),
        (b"1 1:nan", "'nan' is not a finite number"),
        (b"1 1:-inf", "not a finite number"),
        (b"nan 1:1", "label 'nan'"),
        (b"1 1:1e999", "too large"),
        (b"cat 1:1", "label 'cat' is not a number"),
        (b"1 1:0,5", "no commas"),
        (b"1 1:0x10", "not a number"),
        (b"1 1:1_0", "not a number"),
        (b"1 1:+-1", "not a number"),
        (b"1:1 2:1", "must begin with a label"),
        (b"1 2:1 2:3", "index 2 follows index 2"),
        (b"1 2:1 1:3", "must rise"),
        (b"1 -1:1", "at least 0"),
        (b"1 1.5:1", "whole number"),
        (b"1 1:", "index:value"),
        (b"1 1: 2:3", "index:value"),
        (b"1 :3", "index:value"),
        (b"1 1::3", "index:value"),
        (b"1 1:2:3", "index:value"),
        (b"1 99999999999999999999:1", "limit of 100,000,000"),
        (b"1 1:\x1b[2J\xff", r"\\x1b"),
    ],
)
def test_bad_rows_are_refused_with_file_line_and_cause(file, row, cause, block, monkeypatch):
    monkeypatch.setattr(libsvm_rows, "_BLOCK_BYTES", block)
    with pytest.raises(DataError, match=rf"rows\.txt, line 3: .*{cause}"):
        read_libsvm(file(b"1 1:1\r\n\r\n" + row + b"\r\n1\r\n"))


@pytest.mark.parametrize("content", [b"", b"\n# nothing\n"])
def test_no_rows(file, content):
    with pytest.raises(DataError, match="no data rows"):
        read_libsvm(file(content))


@pytest.mark.parametrize("ending", [b"1" * 50, b"1" * 17 + b"\n"])
def test_line_limit(file, monkeypatch, ending):
    monkeypatch.setattr(libsvm_rows, "_BLOCK_BYTES", 8)
    monkeypatch.setattr(libsvm_rows, "MAX_LINE_BYTES", 20)
    with pytest.raises(DataError, match="line 2: the line is longer"):
        read_libsvm(file(b"1 1:1\n1 1:" + ending))


@pytest.mark.parametrize("place", range(2, 10))
def test_a_fault_is_found_anywhere_in_a_long_row(file, monkeypatch, place):
    monkeypatch.setattr(libsvm_rows, "_FEW_WORDS", 3)
    row = "1" + "".join(f" {index - (index == place)}:1" for index in range(1, 10))
    with pytest.raises(DataError, match=f"index {place - 1} follows index {place - 1}"):
        read_libsvm(file(row.encode()))


def test_columns_stay_put(file):
    training = read_libsvm(file(b"1 0:1 2:7\n-1 4:1\n"))
    assert (training.base, training.X.shape) == (0, (2, 5))
    later = read_libsvm(file(b"1 2:7\n"), base=training.base, n_features=training.X.shape[1])
    assert later.X.toarray().tolist() == [[0, 0, 7, 0, 0]]


def test_indices_outside_the_columns(file):
    path = file(b"1 2:7 9:0\n1 0:3 2:7 3:1\n")
    with pytest.raises(DataError, match="line 2: index 0 is outside the expected range, 1 to 2"):
        read_libsvm(path, base=1, n_features=2)
    data = read_libsvm(path, base=1, n_features=2, extra="ignore")
    assert (data.X.toarray().tolist(), data.n_ignored) == ([[0, 7], [0, 7]], 2)


def test_labels_may_be_optional(file):
    data = read_libsvm(file(b"1:5 2:6\n3 2:1\n"), require_labels=False)
    assert (data.X.toarray().tolist(), data.labels.tolist()) == ([[5, 6], [0, 1]], [None, "3"])


def test_writing_and_streaming_lose_nothing(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)) * 10.0 ** rng.integers(-300, 300, (300, 6)) * (rng.random((300, 6)) < 0.4)
    y, path = rng.normal(size=300), tmp_path / "rows"
    write_libsvm(path, X, y, base=0)
    monkeypatch.setattr(libsvm_rows, "_BLOCK_BYTES", 1000)
    parts = list(iter_libsvm(path, base=0, n_features=6))
    assert len(parts) > 10
    assert np.array_equal(sparse.vstack([part.X for part in parts]).toarray(), X)
    assert np.array_equal(np.concatenate([part.y for part in parts]), y)
    assert np.array_equal(load_svmlight_file(path, zero_based=True)[0].toarray(), X)


@pytest.mark.parametrize(("X", "y", "cause"), [([[np.nan]], [1], "NaN"), ([[1]], ["a"], "numeric"), ([[1]], [], "one")])
def test_writer_refuses(tmp_path, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        write_libsvm(tmp_path / "rows", X, y)
    assert not list(tmp_path.iterdir())


def test_recognising_the_format():
    assert all(map(looks_like_libsvm, ["# a, b\n+1\n-1 3:1\n", "1 qid:3 1:1", "1:1 2:1", "1 1:nan"]))
    assert not any(map(looks_like_libsvm, ["", "1 0.5 0.7", "a,b\n1,12:30", "2020-01-01 12:30,5", "1\n2\n"]))


PIECES = [*b"1 2 0 -1 : : . e + - # qid nan 1: 2:3 \xff \x00".split(b" "), b" ", b" ", b"\n", b"\r", b"\t"]


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 2), st.sampled_from(PIECES)), max_size=4))
def test_damaged_input_is_read_or_refused_with_its_cause(file, edits):
    content = CLEAN
    for place, length, piece in edits:
        content = content[:place] + piece + content[place + length :]
    try:
        data = read_libsvm(file(content))
    except DataError as error:
        assert "from here on" not in str(error)
    else:
        rows = [line.partition(b"#")[0].split() for line in content.splitlines()]
        assert data.y.tolist() == [float(words[0]) for words in rows if words]
        assert np.isfinite(data.X.data).all()


@pytest.mark.parametrize("name", ["a9a.gz", "heart_scale", "housing_scale", "svmguide3", "w8a.gz"])
def test_public_files_match_scikit_learn(data, name):
    ours, (X, y) = read_libsvm(data / "libsvm" / name), load_svmlight_file(data / "libsvm" / name)
    assert ours.X.shape == X.shape and not (ours.X != X).nnz and np.array_equal(ours.y, y)
