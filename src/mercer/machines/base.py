"""What all machines share: the kernel, the input, the cores and the memory budget."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mercer.checks import check_number, refuse
from mercer.gram.base import Gram
from mercer.gram.expansion import Expansion, Finish
from mercer.gram.memory import budget
from mercer.gram.threads import cores
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.kernels.dot import CentredLinear
from mercer.kernels.given import Precomputed
from mercer.kernels.samples import Samples, take
from mercer.machines.inputs import validate_samples
from mercer.machines.named_kernels import check_kernel_parameters, resolve_kernel, takes_numbers


class KernelMachine(BaseEstimator):
    """A fitted machine's state is plain data (numbers, arrays, tables, kernels and expansions), so it can be saved."""

    kernel: Any
    gamma: Any = None
    degree: Any = 3
    coef0: Any = 0.0
    cache_size: float | None
    n_jobs: int | None
    kernel_: Kernel
    _kernel: Kernel
    _expansion: Expansion

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        vars(self).update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_expansion" in vars(self)

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _check_parameters(self) -> None:
        check_kernel_parameters(self.kernel, self.gamma, self.degree, self.coef0)
        if self.cache_size is not None:
            check_number("cache_size", self.cache_size, above=0)
        if self.n_jobs is not None:
            check_number("n_jobs", self.n_jobs, whole=True)
            if self.n_jobs == 0:
                raise refuse("n_jobs", 0, "None, a number of threads, or negative to count back from all cores")

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Check the parameters, claim the cores and clear the last fit, which comes back if this one fails."""
        self._check_parameters()
        before = dict(vars(self))
        for name in before:
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)
        try:
            with cores(self.n_jobs):
                yield
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    def _training_samples(self, X: Any) -> Samples:
        X = validate_samples(self, X, numeric=takes_numbers(self.kernel), reset=True)
        if self._precomputed and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"Precomputed matrix must be a square matrix. Input is a {X.shape[0]}x{X.shape[1]} matrix."
            )
        return X

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _new_samples(self, X: Any) -> Samples:
        self._require_fit()
        return validate_samples(self, X, numeric=self.kernel_._numeric, reset=False)

    def _settle_kernel(self, X: Samples, weights: np.ndarray) -> None:
        """Set `kernel_`, and `_kernel`, which is what the engine computes with."""
        self.kernel_ = self._kernel = resolve_kernel(self.kernel, self.gamma, self.degree, self.coef0, X, weights)
        if self.kernel_._linear and self._ignores_origin:
            self._kernel = CentredLinear.around(X)

    @property
    def _ignores_origin(self) -> bool:
        """Whether the model is the same when all points shift together in feature space."""
        return False

    def _gram(self, X: Samples) -> Gram:
        return bind(self._kernel, X, budget(self.cache_size))

    def _basis(self, X: Samples, rows: np.ndarray) -> Samples:
        """A copy of those training rows, in the form in which an expansion keeps them."""
        return rows if isinstance(self.kernel_, Precomputed) else take(X, rows)

    def _evaluate(self, X: Any, finish: Finish = np.transpose) -> np.ndarray:
        """The model's functions at new samples: samples × functions, or what `finish` makes of them."""
        X = self._new_samples(X)
        with cores(self.n_jobs):
            return self._expansion(X, finish)
