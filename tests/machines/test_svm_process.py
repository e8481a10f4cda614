"""An SVM in a running program: refits, progress, Ctrl-C, threads, forks, workers and memory."""

import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from svm_cases import SVMS, problem, values
from threadpoolctl import threadpool_info, threadpool_limits

import mercer
from mercer import SVC, KernelSearchCV
from mercer.kernels import DistanceKernel

every_svm = pytest.mark.parametrize("machine", SVMS)
posix = pytest.mark.skipif(os.name != "posix", reason="It needs signals, fork or file modes.")


def fitted_values(machine, n=1200, **params):
    X, y = problem(machine, n, n_classes=3)
    return values(machine(n_jobs=2, **params).fit(X, y), X)


@every_svm
@pytest.mark.parametrize("n", [100, 1200])
def test_a_warm_start_saves_steps_and_gives_the_same_model(machine, n):
    X, y = problem(machine, n, n_classes=3)
    model = machine(warm_start=True, tol=1e-6).fit(X, y)
    cold_steps = np.sum(model.n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) <= cold_steps / 10
    for change in ({"gamma": 0.5}, {"nu": 0.3} if hasattr(model, "nu") else {"C": 0.3}):
        cold = machine(**model.set_params(**change).get_params()).fit(X, y)
        assert_allclose(values(model.fit(X, y), X), values(cold, X), atol=1e-4)


@every_svm
def test_a_warm_start_copes_with_other_data(machine):
    model = machine(warm_start=True, tol=1e-7)
    for seed, (n, n_classes) in enumerate([(60, 2), (60, 2), (60, 3), (40, 3), (40, 2)]):
        X, y = problem(machine, n, n_classes=n_classes, seed=seed)
        weights = np.random.default_rng(seed).integers(0, 3, n)
        cold = machine(tol=1e-7).fit(X, y, weights)
        assert_allclose(values(model.fit(X, y, weights), X), values(cold, X), atol=1e-4)


def test_a_warm_start_passes_to_and_from_the_hard_margin():
    (X, y), model = problem(SVC), SVC(gamma=1, warm_start=True, tol=1e-7)
    for C in (1, np.inf, 2):
        cold = SVC(gamma=1, C=C, tol=1e-7).fit(X, y)
        assert_allclose(values(model.set_params(C=C).fit(X, y), X), values(cold, X), atol=1e-4)


@every_svm
def test_the_same_input_gives_the_same_model(machine):
    assert_array_equal(fitted_values(machine, 2500, cache_size=2), fitted_values(machine, 2500, cache_size=2))


@every_svm
def test_survives_pickling(machine):
    X, y = problem(machine)
    model = machine().fit(X, y)
    assert_array_equal(values(pickle.loads(pickle.dumps(model)), X), values(model, X))


@every_svm
def test_shows_progress_only_when_verbose(machine, capsys):
    fitted_values(machine)
    assert capsys.readouterr() == ("", "")
    machine(verbose=True).fit(*problem(machine, 1200))
    first, *_, last = capsys.readouterr().out.splitlines()
    assert first.startswith(f"[{machine.__name__}]")
    assert "violation" in first
    assert "finished" in last


INTERRUPTED = """
import numpy as np
from mercer import SVC, KernelSearchCV

X = np.random.default_rng(0).standard_normal((60_000, 20))
y = np.arange(len(X)) % 3
slow = SVC(C=1e4, cache_size=50, verbose=True, n_jobs=2)
for model, labels in (slow, y > 0), (slow, y), (KernelSearchCV(slow, {"gamma": [0.01, 0.02]}, n_jobs=2), y):
    try:
        model.fit(X, labels)
    except KeyboardInterrupt:
        usable = SVC(n_jobs=2).fit(X[:1500], X[:1500, 0] > 0).converged_
        print("\\ninterrupted", hasattr(model, "classes_"), usable, flush=True)
"""


@posix
def test_ctrl_c_stops_a_fit_and_leaves_the_program_usable():
    """Left alone, each of these fits would take many minutes."""
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + INTERRUPTED
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        watchdog = threading.Timer(90, child.kill)
        watchdog.start()
        try:
            for _ in range(3):
                assert next(line for line in child.stdout if "violation" in line)
                child.send_signal(signal.SIGINT)
                assert next(line for line in child.stdout if "interrupted" in line) == "interrupted False True\n"
            assert child.wait() == 0
        finally:
            watchdog.cancel()
            child.kill()


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_fits_from_several_threads_match_and_give_blas_back():
    with threadpool_limits(2):
        before, expected = blas_threads(), [fitted_values(machine) for machine in SVMS]
        with ThreadPoolExecutor(5) as pool:
            for result, alone in zip(pool.map(fitted_values, SVMS), expected, strict=True):
                assert_array_equal(result, alone)
        assert blas_threads() == before


def test_one_model_predicts_from_several_threads():
    X, y = problem(SVC, 1200, n_classes=3)
    model = SVC().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.decision_function, [X] * 4))
    assert_array_equal(results, [model.decision_function(X)] * 4)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_after_fork():
    expected = fitted_values(SVC)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fitted_values, [SVC]).get(60), expected)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_inside_a_parallel_search_each_fit_keeps_to_one_thread(backend, monkeypatch):
    import joblib

    class Watched(DistanceKernel):
        def profile(self, squared_distance):
            if threading.current_thread().name.startswith("mercer"):
                raise RuntimeError("a fit started threads of its own")
            return np.exp(-np.asarray(squared_distance))  # untraceable, so that it is called for each tile

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    X, y = problem(SVC, 3000)
    with pytest.raises(RuntimeError, match="threads of its own"):
        SVC(kernel=Watched(), n_jobs=2).fit(X, y).predict(X)
    search = GridSearchCV(SVC(kernel=Watched()), {"C": [1]}, cv=2, n_jobs=-1, refit=False, error_score="raise")
    # As many workers as cores, without starting a process for each core of a large machine.
    workers = (
        {"n_jobs": 2}
        if joblib.cpu_count() <= 2 or backend == "threading"
        else {"n_jobs": 2, "inner_max_num_threads": 1}
    )
    with joblib.parallel_config(backend, **workers):
        assert search.set_params(n_jobs=-1 if joblib.cpu_count() <= 2 else None).fit(X, y).best_score_ > 0.8


@posix
def test_works_from_a_read_only_install(tmp_path):
    """A file stands where each cache folder would go, which stops even root from writing there."""
    package = shutil.copytree(Path(mercer.__file__).parent, tmp_path / "mercer", ignore=lambda *_: ["__pycache__"])
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    environment = {**os.environ, "HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": nowhere}
    script = "import mercer; X = [[0], [9]]\n"
    script += "print(mercer.__file__, mercer.KernelRidge(0.1, kernel='rbf').fit(X, [3, 4]).predict(X).round())"
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == (f"{package / '__init__.py'} [3. 4.]\n", "")
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize(
    "model",
    [*(machine(n_jobs=2) for machine in SVMS), SVC(probability=True), KernelSearchCV(SVC(), {"C": [1, 2]}, cv=2)],
)
def test_repeated_fits_keep_nothing_even_without_the_garbage_collector(model):
    def fit(seed):
        X, y = problem(model, 1200, 40, seed=seed)
        model.fit(X, y).predict(X)
        return weakref.ref(X)

    fit(0)
    gc.disable()
    tracemalloc.start()
    try:
        first, held = fit(0), tracemalloc.get_traced_memory()[0]
        second = fit(0)
        growth = tracemalloc.get_traced_memory()[0] - held
    finally:
        tracemalloc.stop()
        gc.enable()
    assert first() is second() is None
    assert growth < 100_000  # the rows take four times this, and their matrix fifty times
