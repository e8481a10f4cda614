import io
import os
import tarfile
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mercer.io import DataError
from mercer.tables.formats import workbook

FRAME = pd.DataFrame(
    {"x": [1.234, np.nan, 3.0], "kind": ["a b", "c", "a b"], "day": pd.to_datetime(["2024-01-02"] * 3), "n": [0, 2, 3]}
)
ARFF = """% A comment
@RELATION r
@attribute x numeric
@attribute 'kind' {'a b', c}
@attribute day date "yyyy-MM-dd"
@attribute n integer
@data
1.234,'a b',2024-01-02,0
?, c, "2024-01-02", 2
{0 3, 2 2024-01-02, 3 3}
"""


def xlsx(**sheets):
    with pd.ExcelWriter(content := io.BytesIO()) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
    return content.getvalue()


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


@cache
def sample(kind):
    csv = FRAME.to_csv(index=False).encode()
    makers = {"xlsx": lambda: xlsx(data=FRAME), "parquet": FRAME.to_parquet, "arff": ARFF.encode}
    return (makers | {"csv": lambda: csv, "zip": lambda: zipped(table=csv), "libsvm": b"1 1:2 3:4\n-1 2:5\n".strip})[
        kind
    ]()


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "arff", "zip"])
def test_every_format_gives_the_same_table(read, kind):
    frame = read(sample(kind))
    pd.testing.assert_frame_equal(frame.astype({"kind": str}), FRAME, check_dtype=False)
    assert not read.notices


def test_libsvm_rows_are_columns_named_by_index(read):
    assert read(sample("libsvm")).to_dict("list") == {"1": [2, 0], "2": [0, 5], "3": [4, 0], "label": [1, -1]}


def test_sheets(read):
    book = xlsx(Notes=pd.DataFrame({"Read me": ["by hand"]}), Data=FRAME, Other=FRAME[["n", "kind"]])
    assert list(read(book)) == list(FRAME)
    assert "sheet 'Data' is read, and not 'Notes', 'Other'; sheet=" in read.notices
    assert list(read(book, sheet="other")) == list(read(book, sheet=3)) == ["n", "kind"]
    with pytest.raises(DataError, match=r"no sheet 'x'. The sheets are 'Notes', 'Data', 'Other'"):
        read(book, sheet="x")
    with pytest.raises(DataError, match="not a workbook"):
        read(sample("csv"), sheet=1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ARFF + "1,c\n", "line 11: the row has 2 values for 4 attributes"),
        (ARFF + "{9 1}\n", "line 11: '9 1' is not an attribute's index"),
        (ARFF.replace("integer", "relational"), "line 6: attributes of type 'relational'"),
        (ARFF.partition("@data")[0], "no @data line"),
        (zipped(one="a", two="b"), "must hold one table, and this holds 'one', 'two'"),
        ("svm_type c_svc\n", "a LIBSVM model"),
        ("1 1:2\n1 1:nan\n", "line 2"),
        ("ham 1:2 3:0.5\nspam 1:4 2:1\n", "line 1: .*label"),
    ],
    ids=range(8),
)
def test_refusals(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_archive_is_not_taken_for_the_text_inside(read, form):
    packed, entry, text = io.BytesIO(), tarfile.TarInfo("table.csv"), sample("csv")
    entry.size = len(text)
    with tarfile.open(fileobj=packed, mode="w:gz", format=form) as archive:
        archive.addfile(entry, io.BytesIO(text))
    with pytest.raises(DataError, match="a tar archive"):
        read(packed.getvalue())


@pytest.mark.parametrize(
    ("limit", "kind", "cause"),
    [
        ("MAX_UNPACKED", "zip", "unpacks to more"),
        ("MAX_UNPACKED", "xlsx", "unpacks to more"),
        ("MAX_SHEET_CELLS", "xlsx", "reaches to cell E6"),
    ],
)
def test_limits(read, monkeypatch, limit, kind, cause):
    monkeypatch.setattr(workbook, limit, 10)
    with pytest.raises(DataError, match=cause):
        read(sample(kind))


def test_a_sheet_must_fit_in_memory(read, monkeypatch):
    monkeypatch.setattr(workbook.memory, "limit", lambda: 640)
    with pytest.raises(DataError, match="beyond the limit of 10 cells"):
        read(sample("xlsx"))


PIECES = st.sampled_from(
    [*(bytes([byte]) for byte in b"\n\r\t\0\xff,;\"' {}:#@-9"), b"", b"\xc2\xb2", b"1e999", b"\n\n"]
)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "arff", "zip", "libsvm"])
@settings(max_examples=50)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), PIECES), min_size=1, max_size=4))
def test_damaged_files_are_read_or_refused_with_their_name(read, kind, edits):
    content = sample(kind)
    for place, length, piece in edits:
        start = int(place * len(content))
        content = content[:start] + piece + content[start + length :]
    try:
        assert len(read(content))
    except DataError as error:
        assert f"{os.sep}table" in str(error).partition(": ")[0]
