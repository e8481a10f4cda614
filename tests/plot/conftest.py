import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from mercer.cli import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs `mercer` in a folder that holds rows.csv, and returns what it wrote to standard error."""
    monkeypatch.chdir(tmp_path)
    X, group = make_blobs(60, centers=[(0, 0), (3, 0), (0, 3)], cluster_std=0.6, random_state=0)
    columns = {"$_$": X[:, 0], "<i>b</i>": X[:, 1], "colour": ["red", "a&b"] * 30, "size": 100 + 20 * np.sin(X[:, 0])}
    pd.DataFrame(columns | {"kind": np.array([r"$\x$", "<b>bold</b>", "_猫"])[group]}).to_csv("rows.csv", index=False)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([word for argument in arguments for word in argument.split()])
        errors = capsys.readouterr().err
        assert (stop.value.code or 0) == status, errors
        return errors

    return run
