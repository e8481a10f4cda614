"""Kernels for histograms."""

from __future__ import annotations

import numpy as np

from mercer.checks import check_number
from mercer.formula.expression import Node
from mercer.formula.leaves import ChiSquaredDistance
from mercer.kernels.base import Kernel


class AdditiveChiSquared(Kernel):
    """k(x, z) = −Σ (x_i − z_i)² / (x_i + z_i), for non-negative input: scikit-learn's ``"additive_chi2"``.

    It is positive semi-definite only once centred, which is enough for an SVM, PCA and k-means.

    Examples
    --------
    >>> from mercer.kernels import AdditiveChiSquared
    >>> AdditiveChiSquared()([[1, 0]], [[3, 2]])
    array([[-3.]])
    """

    def _formula(self) -> Node:
        return -ChiSquaredDistance()


class ChiSquared(Kernel):
    """k(x, z) = exp(−gamma · Σ (x_i − z_i)² / (x_i + z_i)), for non-negative input.

    Parameters
    ----------
    gamma : float, default=1.0
        The larger it is, the narrower the kernel.

    Examples
    --------
    >>> from mercer.kernels import ChiSquared
    >>> ChiSquared(gamma=0.5)([[1, 0]], [[3, 2]]).round(3)
    array([[0.223]])
    """

    is_psd = True
    _continuous = ("gamma",)

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    def _check(self) -> None:
        check_number("gamma", self.gamma, least=0)

    def _formula(self) -> Node:
        return np.exp(ChiSquaredDistance() * -self.gamma)
