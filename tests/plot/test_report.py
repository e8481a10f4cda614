from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


class Page(HTMLParser):
    def __init__(self, name):
        super().__init__()
        self.tags, self.addresses, self.rows, self.text, self.in_cell = set(), [], [], "", False
        self.feed(Path(name).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        self.in_cell = tag in ("td", "th")
        if tag == "tr":
            self.rows.append([])
        elif self.in_cell:
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.in_cell = False

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] += data

    def pictures(self):
        """It also checks that the page refers to nothing else."""
        assert all(b64decode(each.removeprefix("data:image/png;base64,"))[1:4] == b"PNG" for each in self.addresses)
        return len(self.addresses)


def report(run, line):
    run(f"train {line} -o m.model --report r.html")
    return Page("r.html")


def test_a_classification(run):
    page = report(run, "rows.csv --folds 3")
    assert page.pictures() == 9
    assert not page.tags & {"b", "i", "script", "link"}
    assert ["colour", "category", "0", "red (30), a&b (30)"] in page.rows
    assert ["<i>b</i>", "number", "0"] in [row[:3] for row in page.rows]
    labels = [r"$\x$", "<b>bold</b>", "_猫"]
    start = page.rows.index(["", *labels])
    matrix = np.array([row[1:] for row in page.rows[start + 1 : start + 4]], int)
    assert matrix.sum(axis=1).tolist() == [20, 20, 20]
    assert f"By 3-fold cross-validation on all 60 rows: accuracy {matrix.trace() / 60:.2%}" in page.text
    assert matrix.trace() > 45


def test_no_row_is_predicted_by_a_fit_that_saw_it(run):
    random = np.random.default_rng(0)
    pd.DataFrame(random.normal(size=(100, 5))).add_prefix("x").assign(y=["a", "b"] * 50).to_csv(
        "noise.csv", index=False
    )
    page = report(run, "noise.csv -C 1000 --gamma 2 --no-proba")  # which learns any labels by heart
    start = page.rows.index(["", "a", "b"])
    assert int(page.rows[start + 1][1]) + int(page.rows[start + 2][2]) < 70
    assert "No parameter was searched" in page.text


@pytest.mark.parametrize(
    ("flags", "pictures", "phrase"),
    [
        ("--target size --model ridge --folds 2", 7, "on all 60 rows: r2 0."),
        ("--target size --model gp --folds 2 --holdout 0", 6, "The kernel was learned"),
        ("--model one-class", 6, "Finding unusual rows"),
    ],
)
def test_other_models(run, flags, pictures, phrase):
    page = report(run, f"rows.csv {flags}")
    assert page.pictures() == pictures
    assert phrase in page.text


def test_dates_texts_gaps_and_notices(run):
    table = pd.read_csv("rows.csv").assign(day=pd.date_range("2024-01-01", periods=60), same=1)
    table["note"] = [f"row {i} is one of the <u>rows</u> here" for i in range(60)]
    table.loc[:4, "size"] = [np.nan, np.nan, -999, -999, -999]
    table.loc[7, "$_$"] = np.nan  # in one fold only
    table.to_csv("mixed.csv", index=False)
    page = report(run, "mixed.csv --target kind --kind note=text -C 1 --gamma 0.3 --no-proba --folds 2")
    assert ["day", "date", "0", "2024-01-01 to 2024-02-29, median 2024-01-30"] in page.rows
    assert {("size", "number", "5"), ("same", "left out", "")} <= {tuple(row[:3]) for row in page.rows}
    assert "By 2-fold cross-validation" in page.text
    assert "li" in page.tags
    assert "u" not in page.tags


def test_many_rows_are_judged_on_those_held_out(run):
    x = np.linspace(-1, 1, 4000)
    Path("big.txt").write_text("".join(f"{int(value > 0)} 1:{value}\n" for value in x))
    page = report(run, "big.txt --kernel linear -C 1 --no-proba --holdout 0.6")
    assert "On the 2,400 rows held out" in page.text


def test_many_classes_are_listed_by_their_confusions(run):
    rows = [f"{number // 4 + (number == 0)},c{number // 4}" for number in range(160)]
    Path("many.csv").write_text("\n".join(["x,y", *rows]))
    page = report(run, "many.csv -C 100 --gamma 500 --no-proba --folds 4")
    assert page.rows[page.rows.index(["true class", "predicted", "count"]) + 1] == ["c0", "c1", "1"]


def test_too_few_rows(run):
    Path("few.csv").write_text("x,y\n1,a\n2,b\n")
    assert "too few rows to cross-validate" in report(run, "few.csv").text
