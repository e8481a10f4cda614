import pandas as pd
import pytest

from mercer.io import DataError, TableEncoder
from mercer.tables.formats import arff


@pytest.fixture
def rows(read):
    def run(declared, *lines, **options):
        header = f"@relation r\n@attribute x numeric % a remark\n@attribute v {declared}\n@data\n"
        return read(header + "\n".join(lines), **options)

    return run


@pytest.mark.parametrize(
    ("form", "cell", "moment"),
    [
        ('"dd/MM/yyyy"', "01/02/2020", "2020-02-01"),
        ("MM/dd/yy % a remark", "01/02/20", "2020-01-02"),
        ("yyyy-dd-MM", "2020-01-02", "2020-02-01"),
        ("yyyy", "2020", "2020-01-01"),
        ("'yyyyMMddHHmm'", "202002011230", "2020-02-01 12:30"),
        ("\"d MMMM yyyy 'at' h:mm a\"", "'1 February 2020 at 1:05 PM'", "2020-02-01 13:05"),
        ("\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"", "2020-02-01T10:00:00.250+0200", "2020-02-01 10:00:00.25"),
        ("", "2020-02-01T10:00:00", "2020-02-01 10:00"),
    ],
)
def test_dates_follow_the_declared_format(rows, read, form, cell, moment):
    assert rows(f"date {form}", f"1,{cell}", "2,?").v.tolist() == [pd.Timestamp(moment), pd.NaT]
    assert not read.notices


@pytest.mark.parametrize(
    ("declared", "line", "value"),
    [
        ("{p,q}", "1,p % note", "p"),
        ("{p,q} % it's {not} r", "1,q% it's, a note", "q"),
        ("{p,'5 % off'}", "1,'5 % off' % note", "5 % off"),
        ("{5%,10%}", "1,10% % note", "10%"),
        ("{p q}", "1 q", "q"),
        ("{'a,b','c}'}", "1\t'c}'", "c}"),
        ("{New York, O'Hare}", "1, New York", "New York"),
        ("{New York, O'Hare}", "1,O'Hare % it's far", "O'Hare"),
        ("{p,\nq}", "{0 1} % note", "p"),
        ("{p,'q, r'}", "{0\t1, 1 'q, r'}", "q, r"),
        ("string", r"1,'it\'s {2}'", "it's {2}"),
        ("string", "1,NULL", "NULL"),
    ],
)
def test_values_are_split_as_weka_splits_them(rows, read, declared, line, value):
    assert rows(declared, line).to_numpy().tolist() == [[1, value]]
    assert not read.notices


def test_only_a_bare_question_mark_is_missing(rows):
    frame = rows("{NA,'?',q}", "1,NA", "2,'?'", "3,q", "4,?", "{0 5, 1 ?}", "{0 7}")
    assert frame.v.astype(object).fillna("gone").tolist() == ["NA", "?", "q", "gone", "gone", "NA"]
    encoder = TableEncoder().fit(frame)
    assert encoder.get_feature_names_out().tolist() == ["x", "v=?", "v=NA", "v=q"]
    assert encoder.transform(pd.DataFrame({"x": 1, "v": ["NA", "N/A"]}))[:, 1:].tolist() == [[0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("line", ["1,q,{1.0E-4}", "1,q, { 2 } % note", "1 q {2}", "{0 1, 1 q}, {2}", "{0 1,1 q} {.5}"])
def test_weights_are_told_of(rows, read, line):
    assert rows("{p,q}", line).to_numpy().tolist() == [[1, "q"]]
    assert "weights are not used" in read.notices


def test_an_undeclared_level_is_told_of(rows, read):
    assert rows("{p,q}", "1,p", "2,r").v.tolist() == ["p", "r"]
    assert "line 6: column 'v' has 1 value that its @attribute line does not list" in read.notices


@pytest.mark.parametrize(
    ("declared", "line", "cause"),
    [
        ("{p,q", "1,p", "line 3: the levels of 'v' have no closing brace"),
        ("{p,q}", "{0 1, 0 2}", "line 5: index 0 is given twice"),
        ("{p,q}", "{0 1, 1", "line 5: the sparse row has no closing brace"),
        ("{p,q}", "{0 1, 1}", "line 5: '1' is not an attribute's index"),
    ],
)
def test_refusals(rows, declared, line, cause):
    with pytest.raises(DataError, match=cause):
        rows(declared, line)


def test_sparse_rows_may_not_fill_the_memory(rows, monkeypatch):
    monkeypatch.setattr(arff, "MAX_DENSE_CELLS", 5)
    with pytest.raises(DataError, match="line 7: the rows have more values than the limit of 5"):
        rows("real", "{}", "{}", "{}")
