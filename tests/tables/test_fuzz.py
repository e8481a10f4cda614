"""Damaged input is read, or refused with the file's name. It never ends in another exception."""

import os
import random

import pytest

from mercer.io import DataError
from mercer.tables import decoding

ARFF = """@relation r
@attribute x numeric
@attribute 'a b' {p,'q r',NA}
@attribute d date "dd/MM/yyyy HH:mm"
@attribute s string
@data
1.5,p,'01/02/2020 10:00','it\\'s' % note
?,'q r',?,word,{2}
{0 3, 1 NA, 3 "z"}, {1e-3}
"""
TITLED = """Sales; 2024

;1;2;3
day;town;weight;share
;;(kg);%
14.03.2024;"Graz; Süd";1.234,5;5%
15.03.2024 10:00;'Linz';?;7%
18.03.2024;"two
lines";12,25;-999
Total;;1.246,75;
"""
LONG = "n,word,day\n" + "".join(f'{n / 4},"w{n % 3}",2024-01-{n % 28 + 1:02}\n' for n in range(360))
PIECES = [*"\n\r\t\0,;|\"' {}%?#@-\\:/é²", "", "\n\n", '""', "1e999", "9" * 30, "yyyy", "@data", "Total", "sep=\n"]


def damaged(content, rng):
    for _ in range(rng.randint(1, 4)):
        start, lines = rng.randrange(len(content) + 1), content.splitlines(keepends=True)
        if rng.random() < 0.15:
            content = "".join(rng.choices(lines or [""], k=rng.randint(1, 12)))
        else:
            content = content[:start] + rng.choice(PIECES) + content[start + rng.choice([0, 0, 1, 5, 40]) :]
    return content


@pytest.mark.parametrize(("sample", "count"), [(ARFF, 120), (TITLED, 120), (LONG, 30)], ids=["arff", "titled", "long"])
def test_damaged_text(read, monkeypatch, sample, count):
    monkeypatch.setattr(decoding, "BLOCK", 1000)
    rng, refused = random.Random(0), 0
    for _ in range(count):
        options = rng.choice(
            [{}, {}, {}, {"header": True}, {"header": False}, {"separator": "space"}, {"skip_rows": 2}]
        )
        try:
            assert len(read(damaged(sample, rng), **options))
        except DataError as error:
            assert f"{os.sep}table" in str(error).partition(": ")[0]
            refused += 1
    assert 0 < refused < count


def test_quotes_that_never_close_are_looked_past_only_once(read):
    """Looking ahead afresh from each line would take hours."""
    assert read("p,q\n" + 'a","b\n' * 12_000, separator=",").shape == (12_000, 2)
