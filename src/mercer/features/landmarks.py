"""The landmark map as a transformer."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mercer.checks import check_number
from mercer.gram.expansion import Expansion
from mercer.machines.base import KernelMachine
from mercer.machines.docstrings import with_shared_text
from mercer.machines.landmarks import Landmarked
from mercer.machines.precision import KeepsFloat32, like_input


@with_shared_text
class Landmarks(KeepsFloat32, ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelMachine):
    """Features whose dot products are any kernel projected on the span of some training rows (Nyström's map).

    The rows are chosen as the machines' `n_landmarks` chooses them. There are fewer features than `n_landmarks`
    if fewer capture the whole kernel.

    Parameters
    ----------
    {kernel}
    n_landmarks : int, default=100
        The most features.
    {random_state}
    n_jobs : int, optional
        Threads. By default all the cores allotted to this process.
    {device}

    Attributes
    ----------
    {kernel_}
    {landmarks_}
    {input_}

    Examples
    --------
    >>> import numpy as np
    >>> from mercer.features import Landmarks
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> Landmarks(n_landmarks=5).fit_transform(X).shape
    (200, 5)
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        n_landmarks: int = 100,
        *,
        gamma: float | str | None = "scale",
        degree: float = 3,
        coef0: float = 1,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the landmarks."""
        check_number("n_landmarks", self.n_landmarks, least=1, whole=True)
        return self._fit(X, None, None)

    def transform(self, X: Any) -> np.ndarray:
        """The features of each sample."""
        return like_input(self._evaluate(X), X)

    @property
    def _n_features_out(self) -> int:
        return len(self._expansion.offsets)

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        span = landmarked.span
        self._expansion = Expansion(self._kernel, span.basis, span.features(np.eye(span.size)), np.zeros(span.size))
