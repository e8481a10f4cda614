import bz2
import gzip
import io
import lzma
import re
import sys
import unicodedata

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mercer.io import DataError, read_table
from mercer.tables import batching, decoding
from mercer.tables.options import ReadOptions
from mercer.tables.source import open_table

CLEAN = "size,city,n\n1.5,Zürich,3\n-2.25,São Paulo,4\n1000.0,Zürich,5\n4.5,Oslo,6\n"
TABLE = {"size": [1.5, -2.25, 1000.0, 4.5], "city": ["Zürich", "São Paulo", "Zürich", "Oslo"], "n": [3, 4, 5, 6]}
NAMES, ROWS = CLEAN.split("\n", 1)

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   ").replace("São Paulo", '"São Paulo"'),
    "excel-hint": "sep=:\n" + CLEAN.replace(",", ":"),
    "decimal-commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace("1000.0", '"1,000.0"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "unended": CLEAN.strip(),
    "empty-rows": "\n" + CLEAN.replace("\n", "\n \n,,\n"),
    "margins": re.sub(r"(?m)^(.+)$", r",\1,", CLEAN),
    "stray-spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "markdown": re.sub(r"(?m)^(.+)$", r"| \1 |", f"{NAMES}\n---,---,---\n{ROWS}".replace(",", " | ")),
    "numpy-header": "# " + CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    **{module.__name__: module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)},
}


@pytest.mark.parametrize("form", SAME)
def test_as_people_save_it(read, form):
    assert read(SAME[form]).to_dict("list") == TABLE
    assert not read.notices


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("Sales in 2024\n\n" + CLEAN, "line 1: 'Sales in 2024' skipped above"),
        ("Sales,,\nExported:,today,\n\n" + CLEAN, "and 1 more row skipped above"),
        (f"{NAMES}\n(m),,(kg)\n{ROWS}", "line 2: .* row of units"),
        (CLEAN + "Total,,18\n", "line 6: 'Total' skipped below"),
        (CLEAN + "Source: our own count\n", "line 6: .* skipped below"),
        (CLEAN.replace("4.5,", NAMES + "\n4.5,"), "line 5: skipped a repeat of the names"),
        (CLEAN.replace("4.5,", "# checked\n4.5,"), "line 5: skipped a comment"),
        (CLEAN.encode("cp1252"), "read as cp1252"),
    ],
)
def test_what_is_skipped_or_assumed_is_told(read, content, notice):
    assert read(content).to_dict("list") == TABLE
    assert re.search(notice, read.notices)


def test_without_names_no_row_is_lost(read):
    assert read(ROWS).to_dict("list") == dict(zip(["column1", "column2", "column3"], TABLE.values(), strict=True))
    assert "header=True" in read.notices
    assert read("red,yes\nblue,no\nred,no\nblue,yes\n").shape == (4, 2)
    assert read("".join(f"+,gene{n}\n" if n < 20 else f"-,{n}\n" for n in range(60))).shape == (60, 2)
    assert read("0,1,2\n5,3,1\n7,2,9\n").shape == (2, 3)  # pandas numbers its columns so


def test_names_that_could_be_data_are_told_of(read):
    assert list(read("length,spam\n1,spam\n2,ham\n3,spam\n4,ham\n")) == ["length", "spam"]
    assert "header=False" in read.notices


def test_options_overrule_the_judgement(read):
    assert list(read("10,20\n1,2\n3,4\n", header=True)) == ["10", "20"]
    assert read("a,b\nc,d\n", header=False).shape == (2, 2)
    assert read("x,y,z\n7,8,9\n" + CLEAN, skip_rows=2).to_dict("list") == TABLE
    assert read(CLEAN.replace(",", "~"), separator="~").to_dict("list") == TABLE
    assert read(CLEAN.encode("mac-roman"), encoding="mac-roman").to_dict("list") == TABLE
    assert read("region,n\nNA,1\n-,2\n", missing=["-"]).region.fillna("gone").tolist() == ["NA", "gone"]


def test_row_names_and_repeated_names(read):
    assert list(read('"x" "y"\n"a" 1 2\n"b" 3 4\n"c" 5 7\n')) == ["unnamed1", "x", "y"]
    assert list(read("a,a,a.1\n1,2,3\n")) == ["a", "a.2", "a.1"]


def test_quotes_enclose_only_whole_cells(read):
    assert read('a,n\n"one, ""two""\nthree",1\n5" nail,2\n').a.tolist() == ['one, "two"\nthree', '5" nail']
    messages = ['"Well, it begins here', "and goes on", 'until "it" ends"', "ok then"]
    content = "".join(f"{label}\t{message}\n" for label, message in zip("abab", messages, strict=True))
    assert read(content).column2.tolist() == messages


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ('"Smith, Jo","He said "no" twice","3"', ["Smith, Jo", '"He said "no" twice"', 3]),
        ('"Well" she said,"a, b",3', ['"Well" she said', "a, b", 3]),
        ('"a, b" , "two\nlines" , 3', ["a, b", "two\nlines", 3]),
        ('"say \\"a\\", then b",C:\\temp,3', ['say "a", then b', "C:\\temp", 3]),
        ('"C:\\temp\\" ,\t"a, b",3', ["C:\\temp\\", "a, b", 3]),
        ("'Graz',\"'tis so'\",3", ["Graz", "'tis so'", 3]),
        pytest.param(f'"{"ACGT" * 50_000}" ,b,3', ["ACGT" * 50_000, "b", 3], id="long cell"),
    ],
)
def test_loose_quoting_in_one_cell_leaves_the_others_alone(read, content, cells):
    frame = read(f"a,b,n\nx,y,1\n{content}\nz,w,2\n")
    assert frame.to_numpy().tolist() == [["x", "y", 1], cells, ["z", "w", 2]]


def test_a_stray_quote_is_not_closed_by_the_quoted_cell_of_the_next_row(read):
    assert read('a,b\nx,y\n"stray,\n"z",w\n').a.tolist() == ["x", '"stray', "z"]


def test_quotes_that_pair_up_across_tab_separated_rows_are_text(read):
    frame = read('n\tsaid\tsize\n1\t"Well\tbig\n2\tno\t5"\n3\t"two\nlines"\tsmall\n')
    assert frame.to_numpy().tolist() == [[1, '"Well', "big"], [2, "no", '5"'], [3, "two\nlines", "small"]]


@pytest.mark.parametrize("rows", [8, 200])
@pytest.mark.parametrize(
    ("encoding", "names", "words"),
    [
        ("cp1250", "miasto;ludność;cena", ["Łódź", "Kraków", "Gdańsk", "Wrocław", "Poznań", "Białystok"]),
        ("cp1250", "city;n;price", ["Łódź", "Warszawa", "Kraków"]),
        ("cp1250", "město;počet;cena", ["Praha", "Plzeň", "Brno", "Třebíč", "Děčín", "Kroměříž"]),
        ("cp1251", "город;число;цена", ["Москва", "Казань", "Самара", "Омск"]),
        ("cp1251", "city;n;price", ["Москва", "Oslo", "Paris"]),
        ("cp1252", "Stadt;Größe;Preis", ["München", "Köln", "Düsseldorf", "Berlin"]),
        ("cp1252", "ville;quantité;prix", ["Orléans", "Besançon", "Nîmes", "Paris"]),
        ("cp1252", "cidade;n;preço", ["São Paulo", "Brasília", "Belém", "Recife"]),
        ("cp1252", "stad;antal;pris", ["Malmö", "Göteborg", "Västerås", "Lund"]),
        ("cp1252", "name;age;score", ["José", "John", "Mary", "Peter", "Ann", "Renée"]),
        ("cp1252", "site;visits;price €", ["north", "south", "east"]),
        ("cp932", "都市;人口;値", ["東京", "大阪", "さいたま"]),
        ("gb18030", "城市;人口;值", ["北京", "上海", "广州市"]),
        ("cp949", "도시;인구;값", ["서울", "부산", "대구"]),
    ],
)
def test_tables_in_the_code_pages_of_windows(read, rows, encoding, names, words):
    cells = [words[n % len(words)] for n in range(rows)]
    lines = [names, *(f"{cell};{n * 37 % 1000};{n % 90},25" for n, cell in enumerate(cells))]
    frame = read("\r\n".join(lines).encode(encoding))
    assert list(frame) == names.split(";")
    assert frame.iloc[:, 0].tolist() == cells
    assert "the file is not UTF-8" in read.notices


def cities(words):
    return "n,city\r\n" + "".join(f"1,{word}\r\n" for word in words)


UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
EAST_ASIAN = {
    "cp932": ["東京", "大阪", "さいたま"],
    "gb18030": ["北京", "上海", "广州市"],
    "cp949": ["서울", "부산", "대구"],
}


@pytest.mark.parametrize(
    ("encoding", "before", "words"),
    [
        *(("cp1252", before, [word]) for word in ["café", "don’t", "µg", "in €"] for before in [0, 3000]),
        *(("cp1252", 0, [word]) for word in ["Ærø", "in £"]),
        *(("utf-8", 0, [word]) for word in ["é", "España", "°C", "Київ", "😀"]),
        ("cp1250", 0, ["Łódź"]),
        ("cp1251", 0, ["Москва"]),
        *((name, before, ["Zürich", "東京"]) for name in UNICODE for before in [0, 3000]),
        *((name, 0, words) for name, words in EAST_ASIAN.items()),
    ],
)
def test_a_few_letters_show_the_encoding(read, monkeypatch, encoding, before, words):
    monkeypatch.setattr(decoding, "BLOCK", 4001)
    words = ["Oslo"] * before + words
    assert read(cities(words).encode(encoding)).city.tolist() == words


@pytest.mark.parametrize(
    ("encoding", "before", "words"),
    [
        *(("cp1252", before, [word]) for word in ["España", "naïve"] for before in [0, 3000]),
        *(("cp1252", 3000, [word]) for word in ["Ærø", "in £"]),
        *((name, 3000, words) for name, words in EAST_ASIAN.items()),
    ],
)
def test_where_letters_are_too_few_or_too_late_the_notice_names_the_guess(read, encoding, before, words):
    """chardet takes these for other code pages."""
    words = ["Oslo"] * before + words
    content = cities(words).encode(encoding)
    guessed = read(content).city.tolist()
    named = re.search(r"is read as (\S+); if letters look wrong, give encoding=", read.notices)[1]
    assert guessed == [word.encode(encoding).decode(named) for word in words]
    assert read(content, encoding=encoding).city.tolist() == words
    assert not read.notices


def test_text_beyond_a_head_of_ascii_is_utf8(read, monkeypatch):
    monkeypatch.setattr(decoding, "HEAD", 4001)
    words = ["Oslo"] * 3000 + ["Zürich"]
    assert read(cities(words)).city.tolist() == words
    assert not read.notices
    with pytest.raises(DataError, match=r"line 3002: this is not utf-8 text.*encoding="):
        read(cities(words).encode("cp1252"))


@pytest.mark.parametrize("head", range(1000, 1009))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_the_head_may_end_within_a_letter(read, monkeypatch, head, encoding):
    monkeypatch.setattr(decoding, "HEAD", head)
    assert read(cities(["東京"] * 200).encode(encoding)).city.tolist() == ["東京"] * 200


def test_standard_input_is_not_read_far_ahead(monkeypatch):
    monkeypatch.setattr(decoding, "HEAD", 10_000)
    monkeypatch.setattr(decoding, "BLOCK", 1000)
    monkeypatch.setattr(batching, "BATCH_CELLS", 100)
    piped = io.BytesIO(cities(["Oslo"] * 20_000 + ["Łódź"]).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    with open_table("-", ReadOptions()) as source:
        next(source.frames)
        assert piped.tell() == 10_000
        assert list(source.frames)[-1].city.iloc[-1] == "Łódź"


@pytest.mark.parametrize("damage", [b"\xff", b"\xff\xff\x81"])
def test_damaged_utf8_is_told_of_or_refused(read, damage):
    damaged = CLEAN.encode() + b"1," + damage + b",2\n"
    assert len(read(damaged)) == 5
    assert "the file is not UTF-8" in read.notices
    with pytest.raises(DataError, match=r"line 6: this is not utf-8.*encoding="):
        read(damaged, encoding="utf-8")


LONG = ["n,word,x", *(f'{n},"a, ""{n % 3}""",{n / 8}' for n in range(700))]


@pytest.mark.parametrize("block", [100, 3000, 1 << 20])
@pytest.mark.parametrize(
    ("place", "line", "notice"),
    [
        (500, "", ""),
        (500, ",,", ""),
        (500, "---,---,---", ""),
        (500, "n,word,x", "line 501: skipped a repeat"),
        (500, "# checked", "line 501: skipped a comment"),
        (701, "Total,,5", "line 702: 'Total' skipped below"),
        (701, "Source: our count,,", "line 702: .* skipped below"),
    ],
)
def test_long_files_are_screened_as_short_ones_are(read, monkeypatch, block, place, line, notice):
    monkeypatch.setattr(decoding, "BLOCK", block)
    frame = read("\n".join([*LONG[:place], line, *LONG[place:]]) + "\n")
    assert frame.to_numpy().tolist() == [[n, f'a, "{n % 3}"', n / 8] for n in range(700)]
    assert re.search(notice or "^$", read.notices)


def test_lines_keep_their_numbers_across_blocks_and_quoted_breaks(read, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK", 100)
    lines = [*LONG[:400], '1,"' + "long\n" * 50 + 'cell",2', *LONG[400:600], "1,b,oops", *LONG[600:]]
    assert read("\n".join(lines)).word[399] == "long\n" * 50 + "cell"
    assert "line 652: 'oops'" in read.notices


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(SAME["gzip"]))))
    assert read_table("-").to_dict("list") == TABLE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "table: the file is empty"),
        ("a,b\n", "line 1: there are no data rows.*header=False"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: the row has 1 cell, but the table has 2"),
        ("a,b\n1,2\n3,4,5\n4,5\n", "line 3: the row has 3 cells.*quotes"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4: .*cut short"),
        ('[{"a": 1}]', "looks like JSON"),
        (b"%PDF-1.7\n", "not a table"),
        pytest.param(SAME["gzip"][:-12], "damaged or cut short", id="cut gzip"),  # its bytes hold the time
        (CLEAN.encode("utf-16")[:-1], "this is not .* text.*encoding="),
    ],
)
def test_refusals_name_line_and_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_limits(read, monkeypatch):
    monkeypatch.setattr(batching, "MAX_COLUMNS", 2)
    with pytest.raises(DataError, match="more columns than the limit of 2"):
        read(CLEAN)
    monkeypatch.setattr(decoding, "MAX_LINE", 5)
    with pytest.raises(DataError, match="line 1: the line is longer than the limit"):
        read(CLEAN)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.floats(-1e9, 1e9).map(lambda x: round(x, 2)), st.text('ab é,;"\n', max_size=8), st.integers(0, 9)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(",;\t"),
)
def test_what_pandas_writes_comes_back(read, rows, separator):
    frame = pd.DataFrame([(x, f"{words}z".lstrip(), n) for x, words, n in rows], columns=["x", "words", "n"])
    assert read(frame.to_csv(index=False, sep=separator)).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("gap", ["", '""'])
def test_an_empty_row_in_a_single_column_is_told_of(read, gap):
    assert read(f"x\n5\n{gap}\n2\n{gap}\n7\n").x.tolist() == [5, 2, 7]
    assert read.notices.count("empty rows") == 1
    assert "line 3" in read.notices
    assert len(read('note\n"two\nlines"\none\n\n')) == 2
    assert not read.notices


@pytest.mark.parametrize(
    "above", [",1,2,3", "0,1,2,3", "1,2,3,4", "150,4,,2024", "Trial 7\n,1,2,3", "1,2,3,4\n7,7,8,8"]
)
def test_the_names_may_stand_below_a_row_of_numbers(read, above):
    frame = read(f"{above}\nb,e,e,class\n" + "".join(f"{n}.5,{n * n},-{n},{n % 2}\n" for n in range(6)))
    assert list(frame) == ["b", "e", "e.1", "class"]
    assert frame.b.tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]
    assert "line 1" in read.notices


def test_units_or_a_failed_reading_in_the_second_row_are_no_names(read):
    assert list(read("2021,2022,2023\nkg,g,kg\n5,3,1\n7,2,9\n1,1,4\n")) == ["2021", "2022", "2023"]
    assert read("4,9,1\nerror,error,error\n" + "5,3,1\n7,2,9\n" * 5).shape == (12, 3)


def test_a_long_quoted_cell_does_not_hide_the_separator_and_has_a_limit(read):
    assert read('n,poem\n1,"' + "la\n" * 500 + 'end"\n2,short\n').poem.tolist() == ["la\n" * 500 + "end", "short"]
    with pytest.raises(DataError, match="line 2: a quoted cell is longer than the limit of 10,000 lines"):
        read('n,poem\n1,"' + "la\n" * 10_000 + 'end"\n2,short\n')
    assert read('n,word\n1,"stray\n' + "2,plain\n" * 10_000).word[0] == '"stray'
