import io
import re
import zipfile

import openpyxl
import pytest

from mercer.io import DataError


def book(cells, declared=None, formatted=()):
    workbook = openpyxl.Workbook()
    for name, value in ({"A1": "x", "B1": "y", "A2": 1, "B2": 2, "A3": 3, "B3": 4} | cells).items():
        workbook.active[name] = value
    for name in formatted:
        workbook.active[name].number_format = "0.0"
    workbook.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            xml = source.read(name)
            archive.writestr(name, re.sub(rb'(?<=dimension ref=")[^"]*', declared, xml) if declared else xml)
    return result.getvalue()


@pytest.mark.parametrize("how", [{"declared": b"A1:XFD1048576"}, {"formatted": ["XFD1048576"]}])
def test_a_sheet_is_as_large_as_what_it_holds(read, how):
    assert read(book({}, **how)).to_dict("list") == {"x": [1, 3], "y": [2, 4]}


def test_a_far_value_is_refused_whatever_size_is_declared(read):
    with pytest.raises(DataError, match="reaches to cell XFD1048576, beyond the limit"):
        read(book({"XFD1048576": 1}, declared=b"A1:B3"))


def test_error_cells_are_told_of(read):
    assert read(book({"B2": "#DIV/0!", "A4": "#REF!", "B4": 5})).isna().sum().tolist() == [1, 1]
    assert "'#DIV/0!' in cell B2 counts as missing, as do the errors in 1 other cell" in read.notices
