"""What holds on a device whatever the machine: the certificate, few transfers, its memory, and clear errors."""

import gc
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import mercer
from mercer.backends.choice import on_device
from mercer.gram import resident
from mercer.gram.tiled import bind
from mercer.kernels import Gaussian
from mercer.solvers.svm import device_rounds

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from torch.overrides import TorchFunctionMode  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402

from mercer.backends.torch import array, points  # noqa: E402
from mercer.backends.torch.device import TorchDevice  # noqa: E402

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 5))
VALUES = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=len(X))
SIDES = VALUES > 0


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(resident, "HOST_ROWS", 100)
    monkeypatch.setattr(device_rounds, "_SET_RANGE", (64, 256))


def true_violation(model):
    beta, signs = np.zeros(len(X)), np.where(SIDES, 1, -1)
    beta[model.support_] = model.dual_coef_[0]
    gradient, limits = model.kernel_(X) @ beta - signs, signs * model.C
    return gradient[beta > np.minimum(limits, 0)].max() - gradient[beta < np.maximum(limits, 0)].min()


@pytest.mark.parametrize("setting", ["usual", "tf32", "autocast"])
def test_the_certificate_holds_whatever_the_users_precision(device, setting):
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(chosen := "medium" if setting == "tf32" else "highest")
    try:
        with torch.autocast(device.type, enabled=setting == "autocast"):
            model = mercer.SVC(C=30, device=device).fit(X, SIDES)
            with on_device(device):
                dtype = bind(Gaussian(), X, 0).single_precision(np.inf).dtype
        assert torch.get_float32_matmul_precision() == chosen
    finally:
        torch.set_float32_matmul_precision(before)
    assert true_violation(model) <= model.tol
    assert dtype == {"usual": np.float32, "autocast": np.float64}.get(setting, dtype)


class NoHostArrays(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        assert not any(isinstance(each, np.ndarray) for each in tree_leaves([arguments, options])), function
        return function(*arguments, **options or {})


class Waits(TorchDispatchMode):
    """Counts the operations whose result the host must wait for."""

    def __init__(self, counts):
        super().__init__()
        self.counts = counts

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        masked = "index" in str(function) and any(
            getattr(e, "dtype", 0) == torch.bool for e in tree_leaves(arguments[1:2])
        )
        self.counts["waits"] += masked or any(name in str(function) for name in ("_local_scalar_dense", "nonzero"))
        return function(*arguments, **options or {})


@pytest.fixture
def traffic(device, monkeypatch):
    """Transfers, and the numbers in them."""
    counts = Counter()
    for name in "send", "fetch":

        def counted(self, array, name=name, original=getattr(TorchDevice, name)):  # noqa: B008
            counts.update({name: 1, f"{name} numbers": int(np.prod(array.shape))})
            return original(self, array)

        monkeypatch.setattr(TorchDevice, name, counted)
    with NoHostArrays(), Waits(counts):
        yield counts


def traffic_in(owner, name, counts, monkeypatch):
    """A list that gets the traffic of each call."""
    calls, original = [], getattr(owner, name)

    def watched(*arguments):
        before, result = counts.copy(), original(*arguments)
        calls.append(counts - before)
        return result

    monkeypatch.setattr(owner, name, watched)
    return calls


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_round_makes_few_transfers_and_none_of_the_gradient(device, traffic, monkeypatch, n_classes):
    rounds = traffic_in(device_rounds._Batch, "take_round", traffic, monkeypatch)
    mercer.SVC(device=device).fit(X, VALUES.argsort().argsort() * n_classes // len(X))
    problems = n_classes * (n_classes - 1) // 2
    assert len(rounds) > 5
    for each in rounds:
        assert each["fetch"] <= 2 and each["send"] <= 10 and not each["waits"]
        assert each["fetch numbers"] <= problems * 256 * 258 and each["send numbers"] <= problems * 256 * 8 + 1


def test_conjugate_gradients_and_factors_stay_on_the_device(device, traffic, monkeypatch):
    from mercer.solvers.least_squares import exact

    monkeypatch.setattr(exact, "_ITERATIVE_ROWS", 1000)
    monkeypatch.setattr(exact, "_ROWS_PER_STEP", 10)
    solves = traffic_in(exact, "conjugate_gradients", traffic, monkeypatch)
    mercer.KernelRidge(kernel="rbf", device=device).fit(X, VALUES)
    assert solves and all(each["fetch numbers"] < 100 for each in solves)
    traffic.clear()
    mercer.KernelRidge(kernel="rbf", device=device).fit(X[:900], VALUES[:900])
    assert traffic["fetch numbers"] + traffic["send numbers"] < 20 * 900


@pytest.mark.usefixtures("few_steps")
def test_learning_a_kernel_moves_no_matrix(device, traffic, monkeypatch):
    from mercer.learned.optimiser import KernelOptimiser
    from mercer.machines.process.evidence import Values

    gradients = (KernelOptimiser, "batch_gradient"), (Values, "value_and_gradient")
    steps = [traffic_in(*each, traffic, monkeypatch) for each in gradients]
    for machine in mercer.LearnedKernelRegressor, mercer.GaussianProcessRegressor:
        machine(Gaussian([1.0] * 5), device=device).fit(X[:300], VALUES[:300])
    assert all(steps)
    assert all(each["fetch numbers"] + each["send numbers"] < 100 * 300 for calls in steps for each in calls)


def live_tensors():
    return sum(type(each) is torch.Tensor for each in gc.get_objects())


@pytest.mark.usefixtures("few_steps")
def test_memory_is_given_back_also_after_ctrl_c(device, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    gc.collect()
    gc.disable()
    try:
        before, model = live_tensors(), mercer.SVC(device=device)
        expected = model.fit(X, SIDES).predict(X)
        assert live_tensors() == before
        monkeypatch.setattr(device_rounds._Batch, "_blocks", interrupt)
        with pytest.raises(KeyboardInterrupt) as caught:
            model.fit(X, ~SIDES)
        assert caught.traceback and live_tensors() == before
    finally:
        gc.enable()
    assert (model.predict(X) == expected).all()


@pytest.mark.parametrize("most", [20_000, 0])
def test_out_of_memory_first_tries_smaller_tiles(device, monkeypatch, most):
    def limited(A, B, values=points._values):
        if A.n * B.n > most:
            raise torch.OutOfMemoryError
        return values(A, B)

    monkeypatch.setattr(points, "_values", limited)
    model, data = mercer.KernelRidge(kernel="rbf", device=device), (X[:500], VALUES[:500])
    if most:
        assert_allclose(model.fit(*data).predict(X), mercer.KernelRidge(kernel="rbf").fit(*data).predict(X), atol=1e-9)
    else:
        with pytest.raises(MemoryError, match=r"has run out of memory.*n_landmarks"):
            model.fit(*data)


@pytest.mark.parametrize("machine", [mercer.SVR, mercer.GaussianProcessRegressor, mercer.LearnedKernelRegressor])
def test_tensors_are_accepted(device, machine):
    """One that requires a gradient refuses to become an array, as one on a GPU does."""
    rows, y = (torch.tensor(each[:60], device=device, requires_grad=True) for each in (X, VALUES))
    model, expected = machine().fit(rows, y), machine().fit(X[:60], VALUES[:60])
    assert_allclose(model.predict(rows), expected.predict(X[:60]))
    assert model.score(rows, y) == expected.score(X[:60], VALUES[:60])


def test_other_kinds_of_tensor(device):
    rows, y = (torch.tensor(each[:60], device=device, requires_grad=True) for each in (X, VALUES))
    expected = mercer.SVR().fit(sparse.csr_array(X[:60]), VALUES[:60], VALUES[:60] ** 2).predict(X)
    assert_allclose(mercer.SVR().fit(rows.to_sparse(), y, y**2).predict(X), expected)
    assert_allclose(Gaussian()(rows.bfloat16()), Gaussian()(X[:60]), atol=0.02)
    assert mercer.KernelSearchCV(mercer.SVR(), {"C": [1]}, cv=2).fit(rows, y).score(rows, y) > 0


WITHOUT_TORCH = """
import sys
import numpy as np
import mercer

model = mercer.load(sys.argv[1])
print(model.best_estimator_.device, model.predict(np.eye(5)).tolist(), "torch" in sys.modules)
mercer.SVC(device="cpu").fit(np.eye(2), [0, 1])
assert "torch" not in sys.modules
sys.modules["torch"] = None
mercer.SVC(device="cuda").fit(np.eye(2), [0, 1])
"""


def test_a_model_opens_without_pytorch_and_its_absence_is_explained(device, tmp_path):
    model = mercer.KernelSearchCV(mercer.SVC(), {"C": [1]}, cv=2, device=device).fit(X[:200], SIDES[:200])
    mercer.save(model, tmp_path / "model")
    run = subprocess.run([sys.executable, "-c", WITHOUT_TORCH, tmp_path / "model"], capture_output=True, text=True)
    assert run.stdout == f"None {model.predict(np.eye(5)).tolist()} False\n"
    assert "needs PyTorch, which is not installed. Install Mercer with its extra [gpu]" in run.stderr


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cuda:99", "There is no device 'cuda:99'"),
        ("gpu", "There is no device 'gpu'. Name one as 'cuda'"),
        ("mps", "'mps' has no float64"),
        ("meta", "'meta' is not supported"),
        (0, "must be None, a name such as"),
    ],
)
def test_a_device_that_cannot_serve_is_named(name, cause):
    search = mercer.KernelSearchCV(mercer.SVC(), {"C": [1]}, device=name)
    for model in mercer.SVC(device=name), mercer.LearnedKernelClassifier(device=name), search:
        with pytest.raises(ValueError, match=cause):
            model.fit(X[:50], SIDES[:50])


UFUNCS = [each for each in (*array._OPERATORS, *array._UFUNCS) if not each.signature]


@pytest.mark.parametrize("ufunc", [*UFUNCS, np.cbrt], ids=lambda ufunc: ufunc.__name__)
def test_ufuncs_are_numpys(device, ufunc):
    values = np.array([-2.5, -1, -0.3, 0, 0.5, 1, 1.5, 3])
    values = values > 0 if "bitwise" in ufunc.__name__ or ufunc is np.invert else values
    placed = TorchDevice(device).place(values)
    for others in [()] if ufunc.nin == 1 else [(values[::-1],), (values[1].item(),)]:
        for order in 1, -1:
            with np.errstate(all="ignore"):
                found, expected = (ufunc(*(each, *others)[::order]) for each in (placed, values))
            assert found.dtype == expected.dtype
            assert_allclose(found.fetched(), expected, rtol=1e-13)
