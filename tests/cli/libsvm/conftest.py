import shutil
import subprocess
from importlib import import_module

import numpy as np
import pytest

from mercer.io import write_libsvm


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Work in a folder of small data files. Labels first appear out of order, and test rows are wider."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 6)) * (rng.random((200, 6)) < 0.8)).round(3)
    noisy = X + 0.4 * rng.normal(size=X.shape)
    many = np.array([7, -2, 3, 5])[(noisy[:, 0] > 0) + 2 * (noisy[:, 1] > 0)]
    targets = {"many": many, "signs": np.where(many > 4, -1, 1), "two": many > 4, "real": noisy[:, :2].sum(axis=1)}
    for name, y in targets.items():
        write_libsvm(name, X[:120, :4], y[:120])
        write_libsvm(f"{name}.t", X[120:], y[120:])
    K = np.exp(-0.2 * np.square(X[:, None] - X[:120]).sum(axis=2))
    serials = np.append(rng.permutation(120), np.zeros(80, int))
    rows = np.append(serials[:120], np.arange(120, 200))
    table = np.column_stack([serials + 1, K[rows]])
    write_libsvm("gram", table[:120], many[rows][:120], base=0)
    write_libsvm("gram.t", table[120:], many[120:], base=0)


@pytest.fixture
def ours(capsys):
    def run(tool, arguments, status=0):
        """Standard output, or standard error if the run is meant to fail."""
        assert import_module(f"mercer.cli.libsvm.{tool}").main(arguments.split()) == status
        printed = capsys.readouterr()
        run.errors = printed.err
        return printed.err if status else printed.out

    return run


@pytest.fixture
def theirs():
    def run(tool, arguments):
        return subprocess.run([f"svm-{tool}", *arguments.split()], capture_output=True, text=True, check=True).stdout

    if not all(shutil.which(f"svm-{tool}") for tool in ("train", "predict", "scale")):
        pytest.skip("LIBSVM's tools are not installed")
    return run
