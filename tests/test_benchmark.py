import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC, SVR, OneClassSVM

pytest.importorskip("resource", reason="The benchmark measures with POSIX's timers and gauges.")

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # the benchmark is not installed with the library

from benchmark import synthetic  # noqa: E402
from benchmark.__main__ import main  # noqa: E402
from benchmark.case import MissingError  # noqa: E402
from benchmark.comparison import lead  # noqa: E402
from benchmark.fitting import create  # noqa: E402
from benchmark.groups import CASES, GROUPS  # noqa: E402
from benchmark.optimality import kkt_violation  # noqa: E402
from benchmark.report import markdown  # noqa: E402
from benchmark.results import Results  # noqa: E402

MACHINE = {
    "processor": "Abacus",
    "cores": 2,
    "memory_gb": 8,
    "system": "Linux x86_64",
    "gflops": {"float32": 80, "float64": 40},
    "versions": {"mercer": "0.1.0"},
}
MEASURED = {"rows": 1000, "features": 5, "fit": 2.0, "predict": 0.5, "metric": "accuracy", "score": 0.9}
MEASURED |= {"peak_mb": 300, "data_mb": 1, "violation": 0.001, "warnings": ["It stopped short. Raise tol."]}

PROBLEMS = {
    "two classes": (SVC, {"C": 3}, synthetic.clusters(300)),
    "four classes": (SVC, {"C": 3}, synthetic.clusters(300, classes=4)),
    "polynomial": (SVC, {"kernel": "poly", "degree": 2, "coef0": 1}, synthetic.clusters(300, classes=3)),
    "regression": (SVR, {"C": 10, "epsilon": 0.5}, synthetic.friedman(300)),
    "one class": (OneClassSVM, {"nu": 0.3}, synthetic.clusters(300)),
}


def record(entrants, title="a case", scale=1):
    return {"group": "svm", "title": title, "scale": scale, "entrants": entrants}


@pytest.mark.parametrize("tol", [1e-4, 1e-2])
@pytest.mark.parametrize("name", PROBLEMS)
def test_violation_is_just_under_libsvms_tolerance(name, tol):
    machine, parameters, (X, y) = PROBLEMS[name]
    model = machine(gamma=0.1, tol=tol, **parameters).fit(X, y)
    assert tol / 4 < kkt_violation(model, X, y) < tol * 1.1


def test_violation_of_a_problem_solved_by_hand():
    X, y = np.array([[-1.0], [1.0]]), np.array(["a", "b"])
    model = SVC(kernel="linear", C=10).fit(X, y)
    assert kkt_violation(model, X, y) == pytest.approx(0, abs=1e-12)
    model.dual_coef_ = model.dual_coef_ / 2  # each row now lacks half of its margin
    assert kkt_violation(model, X, y) == pytest.approx(1)


@pytest.mark.parametrize("name", PROBLEMS)
def test_violation_exposes_a_spoiled_model(name):
    machine, parameters, (X, y) = PROBLEMS[name]
    model = machine(gamma=0.1, **parameters).fit(X, y)
    assert 0.05 < kkt_violation(model.set_params(gamma=0.15), X, y) < np.inf
    model.set_params(gamma=0.1).dual_coef_[0, np.abs(model.dual_coef_[0]).argmax()] /= 2
    assert kkt_violation(model, X, y) == np.inf


def test_violation_takes_sparse_rows():
    X, y = synthetic.clusters(100, features=600, spread=0.1)
    model = SVC(gamma=0.002).fit(sparse.csr_matrix(X), y)
    assert kkt_violation(model, sparse.csr_matrix(X), y) == pytest.approx(kkt_violation(model, X, y))


def test_the_lead_is_over_the_fastest_peer():
    peers = {"slow": {"fit": 20.0}, "fast": {"fit": 6.0}, "stopped": {"over_limit": 30}, "broken": {"failed": "no"}}
    found = lead(record({"Mercer": MEASURED} | peers))
    assert (found.peer, str(found)) == ("fast", "3.0×")
    assert str(lead(record({"Mercer": MEASURED, "stopped": {"over_limit": 30}}))) == "> 15.0×"
    assert lead(record({"Mercer": {"over_limit": 30}} | peers)) is None


def test_names_are_distinct():
    names = [named.name for group in GROUPS for named in (group, *group.cases)]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("figures", "cell"), [(MEASURED, "2.00 s"), ({"over_limit": 30}, "> 30 s"), ({"failed": "no"}, "failed")]
)
@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.name)
def test_tables_render(group, figures, cell):
    cases = {case.name: record(dict.fromkeys(case.entrants, figures), case.title) for case in group.cases}
    text = markdown(Results(MACHINE, cases))
    assert f"## {group.title}" in text
    assert f"| {cell} " in text
    for block in text.split("\n\n"):
        assert len({line.count("|") for line in block.splitlines()}) == 1


def test_an_update_keeps_only_figures_of_the_same_problem():
    results = Results(MACHINE, {"dna": record({"Mercer": {"fit": 2}, "peer": {"fit": 9}})})
    results.update("dna", record({"Mercer": {"fit": 1}}))
    assert results.cases["dna"]["entrants"] == {"Mercer": {"fit": 1}, "peer": {"fit": 9}}
    results.update("dna", record({"Mercer": {"fit": 0.1}}, scale=0.1))
    assert results.cases["dna"]["entrants"] == {"Mercer": {"fit": 0.1}}


def test_saved_results_give_tables_and_a_chart(tmp_path, capsys):
    entrants = {"Mercer": MEASURED, "scikit-learn": MEASURED | {"fit": 9.0}}
    Results(MACHINE, {"dna": record(entrants), "ridge": record(entrants)}).write(tmp_path / "results.json")
    assert main(["--from", str(tmp_path / "results.json"), "--chart", str(tmp_path / "chart.png")]) == 0
    assert "| a case | 1,000 × 5 | 2.00 s | 9.00 s | 4.5× |" in capsys.readouterr().out
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.delenv("MERCER_DATA", raising=False)
    with pytest.raises(MissingError, match=r"libsvm/dna\.scale .* MERCER_DATA"):
        CASES["dna"].entrants["scikit-learn"](None)

    def absent(module):
        raise ModuleNotFoundError(name=module.partition(".")[0])

    monkeypatch.setattr("benchmark.fitting.import_module", absent)
    with pytest.raises(MissingError, match="pip install scikit-learn-intelex"):
        create("sklearnex.svm.SVC")


def test_the_deadline_stops_compiled_code():
    code = "from benchmark.measuring import *; median_time(lambda: sum(range(10**12)), ONCE, limit=0.05)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, timeout=60).returncode == -signal.SIGALRM


def test_a_case_runs_end_to_end(tmp_path, capsys):
    path = tmp_path / "results.json"
    Results(MACHINE, {"dna": record({"Mercer": MEASURED})}).write(path)
    assert main(["hard-duplicates", "--scale", "0.01", "--json", str(path)]) == 0
    cases = json.loads(path.read_text(encoding="utf-8"))["cases"]
    ours, peer = cases["hard-duplicates"]["entrants"].values()
    assert ours["violation"] < 0.002
    assert ours["score"] == pytest.approx(peer["score"], abs=0.02)
    assert cases["dna"]["entrants"] == {"Mercer": MEASURED}
    assert "## Hard problems" in capsys.readouterr().out
