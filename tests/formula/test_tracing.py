import math

import numpy as np
import pytest
from kernel_cases import samples
from numpy.testing import assert_allclose
from scipy import special
from scipy.spatial.distance import cdist

from mercer.formula.expression import Function, in_order
from mercer.kernels import Radial

X = samples("numbers", 9)


def in_place(r):
    alias = r
    r *= -1
    return np.exp(alias, out=alias)


def masked(r):
    r[r > 1] = 1
    return 1 - r


def catches(r):
    try:
        return np.exp(-r / r.ndim)
    except AttributeError:
        return r


TRACED = [
    in_place,
    lambda r: np.clip(1 - r / 3, 0, None) ** 4 * (4 * r + 1),
    lambda r: np.where(r < 2, np.cos(r), 0.0),
    lambda r: special.j0(r.copy()),
    lambda r: (r > 1) * 2 + np.ones_like(r),
    lambda r: 2.0**-r + np.float32(0.5) * abs(r - 1),
]
OPAQUE = [
    masked,
    catches,
    np.sinc,
    np.vectorize(lambda r: math.exp(-r)),
    lambda r: np.interp(r, [0, 3], [1, 0]),
    lambda r: np.exp(-np.asarray(r)),
    lambda r: np.exp(-r) if isinstance(r, np.ndarray) else r,
    lambda r: (r < 1) + (r < 2),
    lambda r: np.ones(r.shape),
]


@pytest.mark.parametrize(("function", "traced"), [(each, each in TRACED) for each in TRACED + OPAQUE])
def test_a_profile_gives_its_own_values_whether_traced_or_not(function, traced):
    kernel = Radial(function, sigma=1.5)
    assert_allclose(kernel(X), function(cdist(X, X) / 1.5), atol=1e-12)
    functions = [getattr(node, "function", None) for node in in_order(kernel._formula())]
    assert any(isinstance(each, Function) for each in functions) != traced
