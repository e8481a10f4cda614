import io
import json
import shlex
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from mercer.cli import main


def words(line):
    """Split a line as a shell would, but for a backslash, which stays: Windows has them in its paths."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    return list(lexer)


class Command:
    """Runs `mercer` in this process. `errors` holds the standard error of the last run."""

    def __init__(self, capsys):
        self.capsys, self.errors = capsys, ""

    def __call__(self, line, status=0):
        """Standard output. With `status=None` the run may succeed or fail."""
        with pytest.raises(SystemExit) as ending:
            main(words(line))
        output, self.errors = self.capsys.readouterr()
        assert status in (None, ending.value.code), self.errors
        return output

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def table(self, line):
        return pd.read_csv(io.StringIO(self(line)), dtype={"prediction": str}, keep_default_na=False)

    def error(self, line, status=1):
        self(line, status)
        assert "unexpected" not in self.errors
        return self.errors


@pytest.fixture(scope="session")
def plants():
    """Height, sun and soil decide the species and, far from unit scale, the price."""
    rng = np.random.default_rng(0)
    height, sun, soil = rng.uniform(100, 300, 90), rng.random(90), rng.choice(["poor", "average", "rich"], 90)
    species = np.where(soil == "rich", "Ilex", np.where(height > 200, "oak, red", "Érable"))
    price = 1e6 + 1000 * height + 50_000 * (soil == "rich") + 3000 * rng.normal(size=90)
    ids = [f"{n:04}" for n in range(90)]
    columns = {"soil": soil, "id": ids, "height": height, "sun": sun, "price": price, "species": species}
    return pd.DataFrame(columns).round(2)


@pytest.fixture(scope="session")
def models(tmp_path_factory, plants):
    """A folder with the models `species` and `price`."""
    with chdir(folder := tmp_path_factory.mktemp("models")):
        plants.to_csv("plants.csv", index=False)
        for line in ("-o species --ignore price", "-o price --target price --ignore species --epsilon 0.02"):
            with pytest.raises(SystemExit, match="0"):
                main(["train", "plants.csv", "-C", "30", "--gamma", "0.1", *line.split()])
    return folder


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, plants):
    """The command, in a folder that holds plants.csv."""
    monkeypatch.chdir(tmp_path)
    plants.to_csv("plants.csv", index=False)
    return Command(capsys)
