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


def write_every(step, path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        Path("sample").write_bytes(b"".join(file.readlines()[::step]))


def test_svmguide1(run, data):
    run(f"train {data}/libsvm/svmguide1 -o model")
    assert run.json(f"evaluate model {data}/libsvm/svmguide1.t")["accuracy"] >= 0.965


def test_adult(run, data):
    write_every(8, data / "tables/adult.data.gz")
    run("train sample -o model")
    assert "'<=50K.' differs from '<=50K'" in run.error(f"evaluate model {data}/tables/adult.test.gz")
    Path("test").write_bytes(gzip.decompress((data / "tables/adult.test.gz").read_bytes()).replace(b"K.", b"K"))
    assert run.json("evaluate model test")["accuracy"] >= 0.85


@pytest.mark.parametrize(
    ("arguments", "score", "least"),
    [
        ("text/SMSSpamCollection --target 1", "accuracy", 0.98),
        ("text/splice.arff.gz", "accuracy", 0.95),
    ],
)
def test_held_out_scores(run, data, arguments, score, least):
    assert run.json(f"train {data}/{arguments} -o model")["held_out"][score] >= least


def test_housing(run, data):
    write_every(8, data / "tables/housing.csv")
    assert run.json("train sample --target median_house_value -o model")["held_out"]["r2"] >= 0.75
