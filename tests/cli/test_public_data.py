import gzip
from pathlib import Path

import pytest

from mercer.io import read_table

SHAPES = {
    "tables/abalone.data": (4177, 9),
    "tables/adult.test.gz": (16281, 15),
    "tables/credit.g.arff": (1000, 21),
    "tables/housing.csv": (20640, 10),
    "tables/mauna.txt": (696, 2),
    "tables/winequality-red.csv": (1599, 12),
    "text/SMSSpamCollection": (5574, 2),
    "text/promoters.data": (106, 3),
    "text/splice.arff.gz": (3190, 62),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SHAPES)
def test_raw_files_lose_no_row(data, name):
    assert read_table(data / name).shape == SHAPES[name]


def lines_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        return file.readlines()


def write(name, lines):
    Path(name).write_bytes(b"".join(lines))


# A small sample is quick to learn from, and many other rows give a precise score. So most of these hold none out.


def test_svmguide1(run, data):
    write("sample", lines_of(data / "libsvm/svmguide1")[::2])
    run("train sample --holdout 0 -o model")
    assert run.json(f"evaluate model {data}/libsvm/svmguide1.t")["accuracy"] >= 0.965


def test_adult(run, data):
    write("sample", lines_of(data / "tables/adult.data.gz")[::24])
    run("train sample --holdout 0 -o model")
    assert "'<=50K.' differs from '<=50K'" in run.error(f"evaluate model {data}/tables/adult.test.gz")
    write("test", [line.replace(b"K.", b"K") for line in lines_of(data / "tables/adult.test.gz")])
    assert run.json("evaluate model test")["accuracy"] >= 0.85


def test_spam(run, data):
    assert run.json(f"train {data}/text/SMSSpamCollection --target 1 -o model")["held_out"]["accuracy"] >= 0.98


def test_splice(run, data):
    lines = lines_of(data / "text/splice.arff.gz")
    start = [line.strip() for line in lines].index(b"@data") + 1
    header, rows = lines[:start], lines[start:]
    write("sample.arff", header + rows[::3])
    write("test.arff", header + rows[1::3] + rows[2::3])
    run("train sample.arff --holdout 0 -o model")
    assert run.json("evaluate model test.arff")["accuracy"] >= 0.95


def test_housing(run, data):
    header, *rows = lines_of(data / "tables/housing.csv")
    write("sample", [header, *rows[::18]])
    write("test", [header, *rows[1::6]])
    run("train sample --target median_house_value --holdout 0 -o model")
    assert run.json("evaluate model test")["r2"] >= 0.75
