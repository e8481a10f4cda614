"""A device's memory, and the limits of its library. The figures of a GPU are mocked."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mercer
from mercer.backends.choice import on_device
from mercer.kernels import Gaussian
from mercer.runtime import memory, threads

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from mercer.backends.torch import device as torch_device  # noqa: E402
from mercer.backends.torch import linalg  # noqa: E402

GB, N, CPU = 10**9, 300, torch.device("cpu")
MATRIX = 8 * N * N
X = np.random.default_rng(0).normal(size=(N, 3))
Y = np.sign(X[:, 0] * X[:, 1])


def give_memory(monkeypatch, free, total):
    monkeypatch.setattr(torch_device, "_free_and_total_memory", lambda where: (int(free), int(total)))


def peak_bytes(work):
    """By PyTorch's allocator, which also sees the copies and the work space inside an operation."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


def one_gradient(objective, theta, bounds):
    return theta, objective(theta)[0]


EXACT_METHODS = {
    "ridge": lambda: mercer.KernelRidge(0.1, kernel="rbf", device=CPU).fit(X, Y).loo_residuals(),
    "process": lambda: mercer.GaussianProcessRegressor(Gaussian(), optimizer=one_gradient, device=CPU).fit(X, Y),
    "classifier": lambda: mercer.GaussianProcessClassifier(Gaussian(), optimizer=one_gradient, device=CPU).fit(X, Y),
    "PCA": lambda: mercer.KernelPCA(kernel="rbf", device=CPU).fit(X),
}


@pytest.mark.parametrize("name", EXACT_METHODS)
def test_a_method_is_refused_unless_the_device_has_room_for_its_peak(name, monkeypatch):
    give_memory(monkeypatch, free=MATRIX, total=GB)  # so that tiles are small beside the matrix, as they are on a GPU
    peak = peak_bytes(EXACT_METHODS[name])
    assert peak > 2 * MATRIX
    give_memory(monkeypatch, free=MATRIX, total=0.95 * peak / memory._DIRECT_SHARE)
    with pytest.raises(MemoryError, match="the device can give"):
        EXACT_METHODS[name]()


def test_the_devices_budget_owes_nothing_to_the_hosts_cores(monkeypatch):
    give_memory(monkeypatch, 80 * GB, 80 * GB)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for module in memory, threads:
        monkeypatch.setattr(module, "machine_cores", lambda: 64)
    assert memory.budget(None) == memory.total_memory() // 4 // 64
    with on_device(CPU):
        assert memory.budget(None) == 20 * GB


def test_pytorchs_cache_counts_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda where: (1 * GB, 16 * GB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda where: 14 * GB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda where: 3 * GB)
    device = torch_device.TorchDevice(torch.device("cuda", 0))
    assert (device.memory, device.tile_bytes) == (16 * GB, 12 * GB // 4)


def test_the_first_call_of_linear_algebra_is_made_by_one_thread_alone(monkeypatch):
    together, loading, loaded = threading.Barrier(4, timeout=30), threading.Lock(), threading.Event()

    def loaded_at_first_call(matrix, cholesky=torch.linalg.cholesky_ex):
        if not loaded.is_set():
            assert loading.acquire(blocking=False), "lazy wrapper should be called at most once"
            time.sleep(0.05)
            loaded.set()
        return cholesky(matrix)

    def factorise(_):
        device = torch_device.TorchDevice(CPU)
        together.wait()
        return device.routine("cholesky")(4 * np.eye(2)).fetched()

    monkeypatch.setattr(torch.linalg, "cholesky_ex", loaded_at_first_call)
    linalg._first_call.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(factorise, range(4))), [2 * np.eye(2)] * 4)


@pytest.mark.parametrize("n_components", [None, 3])
def test_a_matrix_too_large_for_the_devices_eigh_is_decomposed_on_the_host(device, monkeypatch, n_components):
    monkeypatch.setattr(linalg, "_MOST_EIGH_ROWS", 50)
    monkeypatch.delattr(torch.linalg, "eigh")
    found, expected = (
        mercer.KernelPCA(n_components, kernel="rbf", eigen_solver="dense", device=each).fit_transform(X[:60])
        for each in (device, None)
    )
    assert_allclose(found[:, :3], expected[:, :3], atol=1e-9)
