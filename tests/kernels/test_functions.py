import numpy as np
import pytest
from kernel_cases import samples
from numpy.testing import assert_allclose

from mercer.kernels import DistanceKernel, DotProduct, FeatureMap, Gaussian, Laplacian, Pairwise, Radial, Stationary

X = samples("numbers", 5)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (DotProduct(np.sum), "elementwise"),
        (Radial(lambda r: np.sin(r) / r), "also at 0"),
        (Stationary(np.abs), "axis=-1"),
        (FeatureMap(lambda X: X[0]), "all the samples at once"),
        (Pairwise(np.multiply), "one finite number"),
        (Pairwise(lambda x, z: None), "one finite number"),
    ],
)
def test_a_function_of_the_wrong_kind_is_explained(kernel, cause):
    with pytest.raises(ValueError, match=cause), np.errstate(invalid="ignore"):
        kernel(X)


def test_a_subclass_that_is_undefined_at_zero_is_refused():
    class Sinc(DistanceKernel):
        def profile(self, squared_distance):
            return np.sin(squared_distance) / squared_distance

    with pytest.raises(ValueError, match="also at 0"), np.errstate(invalid="ignore"):
        Sinc().diag(X)


def test_stationary_works_in_pieces_and_keeps_the_sign():
    many = samples("numbers", 300)
    assert_allclose(Stationary(lambda d: np.exp(-np.abs(d).sum(axis=1)))(many), Laplacian()(many))
    assert Stationary(lambda d: d)([[5]], [[3]]) == 2


def test_pairwise_takes_any_objects():
    common = Pairwise(lambda x, z: len(set(x) & set(z)))
    for objects in ([{1, 2}, {2}], [[1, 2], [2]]):
        assert_allclose(common(objects), [[2, 1], [1, 1]])


def test_functions_on_columns():
    table = samples("table", 5)
    lengths = table["name"].str.len()
    assert_allclose(Pairwise(lambda x, z: len(x) * len(z)).on("name")(table), np.outer(lengths, lengths))
    kernel = FeatureMap(lambda rows: rows["age"]) * Gaussian().on("income")
    assert_allclose(kernel.diag(table), table["age"] ** 2)
