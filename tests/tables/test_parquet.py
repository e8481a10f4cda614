import io
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mercer.io import DataError, TableEncoder, read_table
from mercer.tables.options import ReadOptions
from mercer.tables.source import open_table


def parquet(columns, **options):
    pq.write_table(pa.table(columns), content := io.BytesIO(), **options)
    return content.getvalue()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([2**53, 2**53 + 1], pa.int64()),
        ([-(2**60) - 1, 5], pa.int64()),
        ([2**53 + 1, None], pa.int64()),
        ([2**64 - 1, 2**63], pa.uint64()),
        ([2**64 - 1, 5, None], pa.uint64()),
        ([2**70 + 1, None], pa.decimal128(30, 0)),
        ([2**53 + 1, 7], pa.decimal128(20, 0)),
    ],
)
def test_no_digit_is_lost(read, values, kind):
    column = read(parquet({"n": pa.array(values, kind)})).n
    assert [None if pd.isna(value) else int(value) for value in column.tolist()] == values


def test_nor_is_a_digit_lost_in_csv_or_in_the_encoder(read):
    frame = read(f"n,x\n{2**53},1\n{2**53 + 1},2\n")
    assert frame.n.tolist() == [2**53, 2**53 + 1]
    assert TableEncoder().fit_transform(frame[["n"]]).tolist() == [[1, 0], [0, 1]]


def test_logical_types(read):
    columns = {
        "half": np.array([1.5, 2], np.float16),
        "price": [Decimal("1.234"), Decimal("0.100")],
        "day": [date(2024, 1, 2), date(9999, 12, 31)],
        "clock": [time(12, 30), time(0, 45)],
        "old_text": [b"one", "twö".encode()],
        "country": ["NA", "?"],
        "level": pa.array(["p", "q"]).dictionary_encode(),
    }
    assert read(parquet(columns)).to_numpy().tolist() == [
        [1.5, 1.234, pd.Timestamp(2024, 1, 2), 12.5, "one", "NA", "p"],
        [2, 0.1, pd.Timestamp(9999, 12, 31), 0.75, "twö", "?", "q"],
    ]
    assert not read.notices


def test_int96_times_do_not_wrap_around(read):
    moments = [datetime(9999, 12, 31), datetime(1500, 1, 1, 12)]
    assert read(parquet({"t": moments}, use_deprecated_int96_timestamps=True)).t.tolist() == moments


def test_unusable_columns_are_left_out_with_a_notice(read):
    unusable = {
        "image": [b"\x89\xff", b"\xfe"],
        "hash": pa.array([b"\0\1", b"\2\3"], pa.binary(2)),
        "list": [[1], [2, 3]],
        "record": [{"a": 1}, {"a": 2}],
        "map": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    }
    assert read(parquet(unusable | {"n": [1, 2]})).to_dict("list") == {"n": [1, 2]}
    assert "left out: 'image', 'hash', 'list', 'record', 'map' as bytes, lists or records" in read.notices
    with pytest.raises(DataError, match="no column holds numbers, dates or text"):
        read(parquet(unusable))


def test_a_folder_of_parts_is_one_table(tmp_path):
    (folder := tmp_path / "year=2024").mkdir()
    (tmp_path / "_SUCCESS").touch()
    (folder / ".part.2.crc").write_text("crc")
    (folder / "part.2.parquet").write_bytes(parquet({"x": [1, 2]}))
    (folder / "part.10.parquet").write_bytes(parquet({"x": [2.5], "new": ["a"]}))
    assert read_table(tmp_path).fillna("").to_dict("list") == {
        "x": [1, 2, 2.5],
        "new": ["", "", "a"],
        "year": [2024] * 3,
    }
    with open_table(tmp_path, ReadOptions()) as source:
        assert pd.concat(source.frames).x.to_dict() == {1: 1, 2: 2, 3: 2.5}
    (folder / "part.11.parquet").write_bytes(parquet({"x": ["text"]}))
    with pytest.raises(DataError, match="the parts do not make one table"):
        read_table(tmp_path)
    (tmp_path / "notes.csv").write_text("a,b\n")
    with pytest.raises(DataError, match=r"only the parts of a Parquet table, and this has 'notes\.csv'"):
        read_table(tmp_path)
