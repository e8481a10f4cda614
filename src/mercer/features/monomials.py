"""All monomials of one degree, each divided by the root of its exponents' factorials."""

from __future__ import annotations

from itertools import chain, combinations_with_replacement, groupby
from math import comb

import numpy as np

from mercer.features.base import NAME_BYTES, require_room
from mercer.samples import Samples, as_dense


class Monomials:
    """x^α / √α! for each |α| = degree. With a `constant` as a further variable, the lower degrees come too.

    With `multinomial` they are multiplied by √degree!, and their dot product is (⟨x, z⟩ + constant²) ** degree.
    Without, the constant's factorial is left out, and with constant 1 it is the series of exp⟨x, z⟩.
    """

    def __init__(self, n_variables: int, degree: int, constant: float, multinomial: bool) -> None:
        self.degree, self.constant, self.multinomial = degree, constant, multinomial
        variables = range(0 if constant else 1, n_variables + 1)  # 0 stands for the constant
        self.size = comb(len(variables) + degree - 1, degree) if variables else int(degree == 0)
        require_room(self.size, self.size * (NAME_BYTES + 8 * degree))
        factors = chain.from_iterable(combinations_with_replacement(variables, degree))
        self.factors = np.fromiter(factors, np.int32, self.size * degree).reshape(self.size, degree)

    def __call__(self, X: Samples, scales: np.ndarray | float = 1.0) -> np.ndarray:
        """Each row's monomials, times its scale."""
        require_room(self.size, 8 * X.shape[0] * self.size)
        X = np.hstack([np.full((X.shape[0], 1), self.constant), as_dense(X)])
        out = np.ones((len(X), self.size)) * np.reshape(scales, (-1, 1))
        exponents, previous = np.zeros(self.size), np.full(self.size, -1)
        # One factor and one step of each factorial at a time, so that neither overflows on its own.
        for count, variables in enumerate(self.factors.T, 1):
            exponents, previous = np.where(variables == previous, exponents + 1, 1), variables
            out *= X[:, variables]
            out *= np.sqrt(count / exponents if self.multinomial else np.where(variables, 1 / exponents, 1))
        return out

    def names(self, variables: list[str]) -> list[str]:
        """As scikit-learn's `PolynomialFeatures` writes them: ``1``, ``a``, ``a^2 b``."""

        def name(factors: list[int]) -> str:
            powers = ((variables[factor - 1], len(list(run))) for factor, run in groupby(factors) if factor)
            return " ".join(variable if power == 1 else f"{variable}^{power}" for variable, power in powers) or "1"

        return [name(factors) for factors in self.factors.tolist()]
