"""Any kernel works in any machine: each pairing is held to the same machine on the kernel's matrix."""

import numpy as np
import pytest
from kernel_cases import CASES, CATALOGUE, samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import mercer
from mercer.features import Landmarks

N = 24
TRACED = ("own-distance", "own-dot", "dot-product", "radial")
TARGETS = np.sin(np.arange(N))
LABELS = np.arange(N) % 3
MACHINES = [
    mercer.SVC(tol=1e-9, decision_function_shape="ovo"),
    mercer.NuSVC(nu=0.9, tol=1e-9, decision_function_shape="ovo"),
    mercer.SVR(tol=1e-9),
    mercer.NuSVR(tol=1e-9),
    mercer.OneClassSVM(tol=1e-9),
    mercer.KernelRidge(),
    mercer.KernelPCA(1),
    mercer.KernelKMeans(2, random_state=0),
    mercer.GaussianProcessRegressor(noise=100.0, optimizer=None),
]
# Random targets and degenerate kernels rightly draw advice.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def outputs(model, X):
    method = next(name for name in ("decision_function", "predict", "transform") if hasattr(model, name))
    return getattr(model, method)(X)


@pytest.mark.parametrize("name", CASES)
def test_every_machine_and_the_model_file(name, tmp_path):
    kernel, _, data = CASES[name]
    X, Z, path = samples(data, N), samples(data, 6, seed=1), tmp_path / "model.mercer"
    for machine in MACHINES:
        y = LABELS if is_classifier(machine) else TARGETS
        model = clone(machine).set_params(kernel=kernel).fit(X, y)
        reference = clone(machine).set_params(kernel="precomputed").fit(kernel(X), y)
        values = outputs(model, Z)
        no_margin = isinstance(machine, mercer.NuSVC) and name in ("constant", "rank-one")  # the classes overlap
        assert np.isfinite(values).all() and np.all(getattr(model, "converged_", True)) != no_margin, machine
        assert_allclose(values, outputs(reference, kernel(X, Z).T), rtol=1e-5, atol=1e-5, err_msg=repr(machine))
        if name in CATALOGUE:
            mercer.save(model, path)
            loaded = mercer.load(path)
            assert loaded.kernel == kernel and loaded.kernel_ == model.kernel_
            assert_array_equal(outputs(loaded, Z), values)
        elif name in TRACED:
            mercer.save(model, path)
            assert_array_equal(outputs(mercer.load(path), Z), values)
        else:
            with pytest.raises(TypeError, match="of your own"):
                mercer.save(model, path)


@pytest.mark.parametrize("name", CASES)
def test_a_gaussian_process_learns_it(name):
    kernel, _, data = CASES[name]
    starts = {f"kernel__{entry.path}": getattr(entry.owner, entry.name) for entry in kernel._learnable()}
    bounds = {path: np.multiply.outer([0.8, 1.25], start) for path, start in (starts | {"noise": 100.0}).items()}
    X, process = samples(data, N), mercer.GaussianProcessRegressor(kernel, noise=100.0, bounds=bounds)
    before = clone(process).set_params(optimizer=None).fit(X, TARGETS)
    assert process.fit(X, TARGETS).log_marginal_likelihood_value_ > before.log_marginal_likelihood_value_
    assert np.isfinite(process.predict(samples(data, 6, seed=1), return_std=True)).all()


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.kernel.is_psd])
def test_as_many_landmarks_as_rows_lose_nothing(name):
    kernel, _, data = CASES[name]
    X, Z = samples(data, N), samples(data, 6, seed=1)
    features = Landmarks(kernel, N, random_state=0).fit(X)
    assert_allclose(features.transform(X) @ features.transform(Z).T, kernel(X, Z), atol=1e-5)
    exact, sketched = (mercer.KernelRidge(kernel=kernel, n_landmarks=m).fit(X, TARGETS) for m in (None, N))
    assert_allclose(sketched.predict(Z), exact.predict(Z), atol=1e-5)


@pytest.mark.parametrize("name", ["laplacian", "periodic", "chi2", "bspline-3", "normalized-strings", "table"])
def test_a_fit_large_enough_for_threads_and_float32(name):
    kernel, _, data = CASES[name]
    X, y = samples(data, 1100), np.sin(np.arange(1100))
    model = mercer.SVR(kernel=kernel, C=0.1, n_jobs=2).fit(X, y)
    assert model.converged_
    assert_allclose(
        model.predict(X), model.dual_coef_[0] @ kernel(model.support_vectors_, X) + model.intercept_, atol=1e-3
    )
