import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mercer.io.workflow import training


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mercer.cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "numba", "rich.console"}
    assert "train" in result.stdout


@pytest.mark.parametrize("command", ["train", "predict", "evaluate", "embed", "cluster"])
def test_help_tells_how_to_settle_a_file(run, command):
    assert "--decimal" in run(f"{command} --help")
    assert "Missing" in run.error(command, status=2)


def test_an_interruption_leaves_nothing_behind(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train", interrupt)
    assert "interrupted" in run.error("train plants.csv -o model", status=130)
    assert os.listdir() == ["plants.csv"]


def test_a_terminal_shows_progress_apart_from_the_results(run, models, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert len(run.table(f"predict {models}/species plants.csv")) == 90
    assert "Predicted 90 rows" in run.errors


PIECES = st.sampled_from([*"\n,;\"'\t\0=-", "", "?", "1e308", "-1e308", "nan", "2024-01-02", "²", "a b c d"])


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 12), PIECES), min_size=1, max_size=3))
def test_damaged_tables_give_results_or_one_clear_error(run, models, plants, edits):
    text = plants[:8].to_csv(index=False)
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    Path("damaged").write_text(text, "utf-8")
    for line in ("train damaged -o model --no-proba", f"evaluate {models}/price damaged"):
        run(line, status=None)
        assert all(line.startswith(("note: ", "error: damaged", "Compiling")) for line in run.errors.splitlines())
