"""Products and distances on a device: their values, and the bytes that they move."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402

from mercer.backends.torch.device import TorchDevice  # noqa: E402
from mercer.backends.torch.rows import DeviceRows  # noqa: E402

TILES = {
    "products": DeviceRows.products,
    "squared": DeviceRows.squared_distances,
    "L1": DeviceRows.distances,
    "chi-squared": lambda a, b: a.distances(b, chi_squared=True),
}
TERMS = {
    "products": lambda x, z: x * z,
    "squared": lambda x, z: (x - z) ** 2,
    "L1": lambda x, z: np.abs(x - z),
    "chi-squared": lambda x, z: (x - z) ** 2 / np.where(x + z > 0, x + z, 1),
}


def widened(X):
    """The same rows, sparse and too wide to be made dense."""
    return sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 5000))], format="csr")


@pytest.mark.parametrize("form", [np.array, widened])
@pytest.mark.parametrize("name", TILES)
@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 70]), st.sampled_from([0, 0.05, 1]), st.booleans())
def test_each_sum_has_its_digits_also_for_rows_that_nearly_agree(device, name, form, seed, n, density, is_cramped):
    rng = np.random.default_rng(seed)
    shares = density * rng.random(40) ** 3  # from common columns to rare ones
    X, Z = (rng.lognormal(size=(rows, 40)) * (rng.random((rows, 40)) < shares) for rows in (60, n))
    if name in ("squared", "L1"):
        X *= rng.choice([-1, 1], X.shape)
    X[0, 0] = -0.0
    Z[0], Z[-1] = X[0], X[1] * (1 + 1e-9)
    where = TorchDevice(device)
    if is_cramped:
        where.tile_bytes = 1 << 14
    left = DeviceRows.of(form(X), None, None, where)
    tile = TILES[name](left, DeviceRows.of(form(Z), left, None, where)).fetched()
    assert_allclose(tile, TERMS[name](X[:, None], Z).sum(axis=2), rtol=1e-9)


class Traffic(TorchDispatchMode):
    """Adds up the bytes that operations read and write. A view moves none, and indexing only those that it picks."""

    moved = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if "index" in str(function):
            tensors = 2 * [arguments[2] if "put" in str(function) else result, arguments[1]]
        else:
            tensors = [] if function.is_view else [arguments, result]
        self.moved += sum(each.nbytes for each in tree_leaves(tensors) if isinstance(each, torch.Tensor))
        return result


def bytes_moved(name, X, device):
    rows = DeviceRows.of(X, None, None, TorchDevice(device))
    rows.device.tile_bytes = 1 << 27
    with Traffic() as traffic:
        TILES[name](rows, rows)
    return traffic.moved


def test_dense_distances_make_few_passes(device):
    X = np.random.default_rng(0).random((200, 50))
    assert bytes_moved("L1", X, device) <= 2 * bytes_moved("products", X, device)
    assert bytes_moved("chi-squared", X, device) < 5 * X.shape[1] * 8 * len(X) ** 2


@pytest.mark.parametrize("name", TILES)
def test_wide_sparse_rows_are_not_made_dense(device, name):
    X = sparse.random_array((400, 100_000), density=3e-4, rng=np.random.default_rng(0), format="csr")
    assert bytes_moved(name, X, device) < 30 * 8 * X.shape[0] ** 2
