import dataclasses

import numpy as np
import pytest
from kernel_cases import CASES, assert_gradient, composition, samples
from scipy import special

from mercer import kernels as mk
from mercer.formula import derivatives

X, Z = samples("numbers", 12), samples("numbers", 7, seed=1)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize("square", [True, False])
def test_every_kernel(case, square):
    assert_gradient(case.kernel, samples(case.data, 12), None if square else samples(case.data, 7, seed=1))


@pytest.mark.parametrize("seed", range(60))
def test_random_compositions(seed):
    assert_gradient(composition(np.random.default_rng(seed)), X, Z if seed % 2 else None)


class Scaled(mk.DistanceKernel):
    def __init__(self, function, sigma=2.0, rate=0.7):
        self.function, self.sigma, self.rate = function, sigma, rate

    def profile(self, squared_distance):
        t = self.rate / (1.3 + squared_distance)
        return self.function(t) if self.function.nin == 1 else self.function(t, self.rate / 3)


@pytest.mark.parametrize(
    "function", [*(each for each in derivatives._PARTIALS if each is not np.where), special.erf, np.arctan2]
)
def test_every_rule_and_ufuncs_without_one(function):
    assert_gradient(Scaled(function), X, Z)


def test_a_branch_that_is_not_taken_may_be_undefined():
    assert_gradient(mk.Radial(lambda r: np.where(r < 2, np.sqrt(2 - r) ** 3, 0), [1.0, 2.0, 1.5]), X, None)


def test_parameters_that_are_arrays_or_begin_equal():
    class Mixture(mk.DistanceKernel):
        def __init__(self, sigma=1.0, shares=(0.3, 0.7)):
            self.sigma, self.shares = sigma, shares

        def profile(self, squared_distance):
            return sum(share * np.exp(-k * squared_distance) for k, share in enumerate(self.shares, 1))

    assert_gradient(Mixture(), X, Z)
    assert_gradient(mk.Gaussian([1.0, 2.0, 3.0]) + mk.Matern([1.0, 2.0, 3.0]) + mk.Gaussian() + mk.Matern(), X, Z)


def test_traced_kernels_need_no_differences(monkeypatch):
    monkeypatch.setattr(derivatives, "_STEP", np.nan)
    for name, case in CASES.items():
        if name not in ("own-untraceable", "stationary", "alignment"):  # these have no formula to trace
            assert_gradient(case.kernel, samples(case.data, 6), None)


@dataclasses.dataclass(slots=True, eq=False, repr=False)
class Slotted(mk.DistanceKernel):
    sigma: float = 1.0
    power: float = 2.0

    def profile(self, squared_distance):
        return (1 + squared_distance) ** -self.power


class Converting(mk.DistanceKernel):
    def __init__(self, sigma=1.0, power=2.0):
        self.held = {}
        self.sigma, self.power = sigma, power

    power = property(lambda self: self.held["power"], lambda self, value: self.held.update(power=float(value)))
    profile = Slotted.profile


@pytest.mark.parametrize("kind", [Slotted, Converting])
def test_parameters_may_live_anywhere(kind):
    assert_gradient(kind() + mk.Linear(), X, Z)
