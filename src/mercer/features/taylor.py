"""The Gaussian kernel's infinite feature map, cut off at a degree."""

from __future__ import annotations

import numpy as np

from mercer.checks import check_number, refuse
from mercer.features.base import KernelFeatures, unscaled
from mercer.features.monomials import Monomials
from mercer.formula.leaves import leaves
from mercer.kernels import Gaussian, Kernel
from mercer.machines.docstrings import with_shared_text
from mercer.samples import Samples, as_dense


@with_shared_text
class TaylorFeatures(KernelFeatures):
    """exp(−‖u‖²/2) · u^α / √α! for each α whose sum is at most `degree`, where u = x / σ.

    The series is taken about the origin, so it is accurate where ‖u‖² is well under the degree: centre the data.

    Parameters
    ----------
    kernel : Gaussian, default=Gaussian()
        It may be scaled.
    degree : int, default=4
        The highest power. With d columns there are (d + degree)! / (d! degree!) features.

    Attributes
    ----------
    kernel_ : Kernel
        A copy of the kernel.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if the input is a data frame.

    Examples
    --------
    >>> from mercer.features import TaylorFeatures
    >>> features = TaylorFeatures(degree=6).fit_transform([[0.0], [1.0]])
    >>> float((features[0] @ features[1]).round(3))  # exp(−1/2)
    0.607
    """

    def __init__(self, kernel: Kernel | None = None, degree: int = 4) -> None:
        self.kernel, self.degree = kernel, degree

    def _default_kernel(self) -> Kernel:
        return Gaussian()

    def _fit(self, kernel: Kernel, X: Samples) -> None:
        check_number("degree", self.degree, least=0, whole=True)
        gaussian, self._factor = unscaled(kernel)
        if type(gaussian) is not Gaussian:
            raise refuse("kernel", kernel, "a Gaussian")
        self._widths = next(leaves(gaussian._formula())).parameters(X.shape[1])[0]
        self._monomials = Monomials(X.shape[1], int(self.degree), 1.0, multinomial=False)

    def _transform(self, X: Samples) -> np.ndarray:
        scaled = as_dense(X) / self._widths
        return self._monomials(scaled, self._factor * np.exp(-0.5 * np.einsum("ij,ij->i", scaled, scaled)))

    def _names(self, columns: list[str]) -> list[str]:
        return self._monomials.names(columns)
