import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mercer import SVC
from mercer.cli.libsvm import train as svm_train
from mercer.runtime.compiled import loop
from mercer.training.tuned_candidate import TunedCandidate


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


@pytest.mark.parametrize("line", ["predict model plants.csv", "embed plants.csv", "cluster plants.csv -k 2"])
def test_csv_is_not_written_under_the_name_of_another_format(run, line):
    assert "written as CSV, not as xlsx" in run.error(f"{line} -o rows.xlsx", status=2)
    assert os.listdir() == ["plants.csv"]


@pytest.fixture
def loop_on_first_use(monkeypatch, tmp_path):
    """Makes each fit begin with a loop that is new to the process, and at first to the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    fit = SVC.fit

    def fit_after_a_loop(self, *arguments, **more):
        assert loop(_double)(2) == 4
        return fit(self, *arguments, **more)

    return lambda: monkeypatch.setattr(SVC, "fit", fit_after_a_loop)


def _double(x):
    return 2 * x


def test_compiling_is_announced_once_and_only_when_it_happens(run, loop_on_first_use):
    line = "train plants.csv -o model -C 1 --gamma 1"
    run(line)
    loop_on_first_use()
    assert "Compiling" not in run(line)
    assert run.errors.count("Compiling") == 1
    run(line)
    assert "Compiling" not in run.errors


@pytest.mark.parametrize(("flags", "notices"), [([], 1), (["-q"], 0)])
def test_the_libsvm_tools_announce_it_unless_quiet(run, capsys, loop_on_first_use, flags, notices):
    Path("rows").write_text("1 1:1\n-1 1:2\n")
    loop_on_first_use()
    assert svm_train.main([*flags, "rows"]) == 0
    output, errors = capsys.readouterr()
    assert (output.count("Compiling"), errors.count("Compiling")) == (0, notices)


def test_an_interruption_leaves_nothing_behind(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(TunedCandidate, "fit", interrupt)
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
