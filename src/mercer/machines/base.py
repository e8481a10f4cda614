"""What all machines share: the kernel, the input, the cores and the memory budget."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mercer.backends.choice import on_device
from mercer.checks import check_number
from mercer.gram.base import Gram
from mercer.gram.expansion import Expansion, Finish, Signs
from mercer.gram.partitions import is_lazy, map_rows
from mercer.gram.source import Part, Source
from mercer.gram.tiled import bind
from mercer.kernels import Kernel, Pairwise
from mercer.kernels.user.callables import kernel_of_function
from mercer.kernels.user.given import BlockFunction, Precomputed
from mercer.kernels.vector.centred import centred
from mercer.machines.compressed import Compressor
from mercer.machines.dependence import Dependence
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import (
    check_jobs,
    check_random_state,
    is_symmetric,
    random_generator,
    validate_samples,
    validate_weights,
    weighted_rows,
)
from mercer.machines.landmarks import Landmarked, choose_landmarks, draw_sample, open_source, scale_gamma
from mercer.machines.named_kernels import (
    check_kernel_parameters,
    is_precomputed,
    resolve_kernel,
    takes_gamma,
    takes_numbers,
)
from mercer.machines.precision import number_type
from mercer.runtime.memory import budget
from mercer.runtime.threads import cores
from mercer.samples import Samples, as_numbers, take
from mercer.saved import fields


class Task(NamedTuple):
    """Validated targets and weights. Rows of weight 0 take no part."""

    targets: np.ndarray
    """Class numbers, values to regress on, or zeros."""
    weights: np.ndarray
    """Class weights included."""
    given_as: np.dtype = np.dtype(np.float64)
    """The type in which a precomputed matrix came."""


class KnownRows(NamedTuple):
    """Samples whose kernel values with a model's basis are in a Gram matrix, and where."""

    X: Samples
    gram: Gram
    basis_rows: np.ndarray
    rows: np.ndarray


class KernelMachine(BaseEstimator):
    """A fitted machine's state is plain data (numbers, arrays, tables, kernels and expansions), so it can be saved."""

    kernel: Any
    gamma: Any = None
    degree: Any = 3
    coef0: Any = 0.0
    kernel_params: dict[str, Any] | None = None
    n_landmarks: int | None = None
    random_state: Any = None
    cache_size: float | None = None
    n_jobs: int | None
    device: Any = None
    kernel_: Kernel
    _kernel: Kernel
    _expansion: Expansion
    _known: KnownRows | None = None
    _of_rows: tuple[str, ...] = ()
    """The attributes that have an entry for each training row, or for each of the basis."""
    _takes_function_of_pair = False
    """Whether scikit-learn's like of this machine calls a plain function with one pair of samples, and not two sets."""
    _saved = fields(
        "kernel_",
        "n_features_in_",
        "feature_names_in_",
        "landmark_indices_",
        "landmark_coverage_",
        "compression_",
        working_kernel="_kernel",
        expansion="_expansion",
    )

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})

    def __getstate__(self) -> dict[str, Any]:
        """Lazy attributes stay behind: they would take the training data wherever the model goes."""
        return {name: value for name, value in super().__getstate__().items() if not is_lazy(value)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_expansion" in vars(self) or bool(self._by_target)

    @property
    def _by_target(self) -> Sequence[KernelMachine]:
        """The machines that answer in its place, if it has fitted one to each of several targets."""
        return ()

    @property
    def _precomputed(self) -> bool:
        return is_precomputed(self.kernel)

    @property
    def _given_kernel(self) -> Any:
        if self.kernel_params and callable(self.kernel) and not isinstance(self.kernel, Kernel):
            return partial(self.kernel, **self.kernel_params)
        return self.kernel

    @property
    def _ignores_origin(self) -> bool:
        """Whether the model is the same when all points shift together in feature space."""
        return False

    def _generator(self) -> np.random.Generator:
        return random_generator(self.random_state)

    # Fitting

    def _check_parameters(self) -> None:
        check_kernel_parameters(self._given_kernel, self.gamma, self.degree, self.coef0)
        if self.n_landmarks is not None:
            check_number("n_landmarks", self.n_landmarks, least=1, whole=True)
            if self._precomputed:
                raise ValueError("n_landmarks saves computing the kernel matrix, so it does not go with 'precomputed'.")
        if self.cache_size is not None:
            check_number("cache_size", self.cache_size, above=0)
        check_jobs(self.n_jobs)
        check_random_state(self.random_state)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with cores(self.n_jobs), on_device(self.device):
            yield

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Check the parameters, claim the cores and clear the last fit, which comes back if this one fails."""
        self._check_parameters()
        with self._undone_on_failure():
            for name in list(vars(self)):
                if name.endswith("_") and not name.startswith("_"):
                    delattr(self, name)
            with self._working():
                yield

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _fit(self, X: Any, y: Any, sample_weight: Any, start: Any = None) -> Self:
        with self._fitting():
            if self.n_landmarks is None:
                given, X = X, self._training_samples(X)
                task = self._prepare_fit(X, y, sample_weight)
                if self._precomputed:
                    task = task._replace(given_as=number_type(given))
                self._fit_gram(X, task, self._gram(X), start)
            else:
                source, sample = self._open(X, y, sample_weight)
                by_scale = takes_gamma(self.kernel) and self.gamma == "scale"
                self._settle_kernel(sample.X, sample.weights, scale_gamma(source, sample) if by_scale else None)
                self._fit_landmarks(self._landmarked(source, sample))
        return self

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence, sample_weight: np.ndarray | None = None) -> Self:
        """Fit the model so that whatever it validates or learns respects how the rows depend on each other.

        `sample_weight` holds positive weights whose mean is about 1.
        """
        if sample_weight is None:  # not every machine's `fit` takes weights
            return self.fit(X, y)
        return self.fit(X, y, sample_weight=sample_weight)

    def _settled(self) -> Self:
        """An unfitted copy that will not learn again what this one has learned of its kernel."""
        return clone(self)

    def _fit_gram(self, X: Samples, task: Task, gram: Gram, start: Any = None) -> Any:
        """The exact fit. `start` is what an earlier fit on the same Gram matrix returned, to save this one work."""
        raise NotImplementedError

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        raise NotImplementedError

    def _training_samples(self, X: Any) -> Samples:
        if is_lazy(X):
            raise ValueError(
                "An exact fit needs its rows in memory. To fit on a Dask collection, set n_landmarks on a machine "
                "that has it; or call .compute() first."
            )
        numeric = takes_numbers(self._given_kernel)
        X = validate_samples(self, X, numeric=numeric, reset=True, streamed=self.n_landmarks is not None)
        return self._training_matrix(X) if self._precomputed else X

    def _training_matrix(self, K: Samples) -> Samples:
        """A precomputed matrix as the solver is to see it."""
        if not is_symmetric(K):
            raise ValueError(
                "Precomputed matrix must be symmetric: the kernel between the training rows and themselves, in one "
                "order. For a similarity that is not symmetric, pass (K + K.T) / 2."
            )
        return K

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return np.zeros(n)

    def _task(self, targets: np.ndarray, weights: np.ndarray) -> Task:
        return Task(targets, weights)

    def _prepare_fit(self, X: Samples, y: Any, sample_weight: Any) -> Task:
        """All that comes before the kernel values."""
        weights = validate_weights(sample_weight, X.shape[0])
        task = self._task(self._check_targets(y, len(weights)), weights)
        self._settle_kernel(X, weights)  # class weights never change gamma
        return task

    def _settle_kernel(self, X: Samples, weights: np.ndarray, gamma: float | None = None) -> None:
        """Set `kernel_`, and `_kernel`, which is what the engine computes with."""
        kernel = resolve_kernel(self._given_kernel, gamma or self.gamma, self.degree, self.coef0, X, weights)
        if self._takes_function_of_pair and type(kernel) is BlockFunction:
            kernel = kernel_of_function(kernel.function, X)
        self.kernel_ = self._kernel = kernel
        if self._ignores_origin and kernel._linear:
            self._kernel = centred(kernel, weighted_rows(X, weights))

    def _gram(self, X: Samples) -> Gram:
        return bind(self._kernel, X, budget(self.cache_size))

    def _basis(self, X: Samples, rows: np.ndarray) -> Samples:
        """A copy of those training rows, in the form in which an expansion keeps them."""
        return rows if isinstance(self.kernel_, Precomputed) else take(X, rows)

    def _open(self, X: Any, y: Any, sample_weight: Any, noise: Any = None) -> tuple[Source, Part]:
        """The data as a source, and the sample of it from which landmarks are chosen."""
        assert self.n_landmarks
        numeric = takes_numbers(self._given_kernel)
        if not is_lazy(X):
            X = self._training_samples(X)
        source = open_source(X, y, sample_weight, noise, numeric, clone(self)._check_targets)
        sample = draw_sample(source, self.n_landmarks, self._generator())
        if is_lazy(X) and X.ndim == 2:
            validate_data(self, X._meta if hasattr(X, "columns") else sample.X, skip_check_array=True)
        return source, sample._replace(X=as_numbers(sample.X)) if numeric else sample

    def _landmarked(self, source: Source, sample: Part) -> Landmarked:
        assert self.n_landmarks
        landmarked = choose_landmarks(self._kernel, source, sample, self.n_landmarks, self._generator())
        self.landmark_indices_, self.landmark_coverage_ = landmarked.indices, landmarked.coverage
        return landmarked

    def _kept_rows(self) -> tuple[Samples, np.ndarray]:
        """The training rows that the model holds, as its working kernel takes them, and their positions."""
        basis = self._expansion.basis
        return basis, getattr(self, "landmark_indices_", getattr(self, "support_", np.arange(basis.shape[0])))

    # Compressing

    @property
    def _n_rows_held(self) -> int:
        if self._by_target:
            return sum(each._n_rows_held for each in self._by_target)
        return 0 if self._precomputed else len(self._kept_rows()[1])

    def _level_columns(self) -> np.ndarray:
        """The places of the basis' columns that hold codes of categories, which have no mean."""
        return np.empty(0, np.int64)

    def _sensitivities(self, X: Samples) -> np.ndarray | None:
        """How much a change in the functions matters at each of these rows, if that varies."""
        return None

    def _on_centres(self, compressor: Compressor, weights: np.ndarray | None) -> Any:
        """What takes the expansion's place."""
        return compressor.functions(self._expansion, weights=weights)

    def _compress(self, compressor: Compressor) -> None:
        """Become a model on landmarks, none of which is a training row. A shallow copy's original stays whole."""
        self._expansion = self._on_centres(compressor, self._sensitivities(compressor.rows))
        for name in (*self._of_rows, "landmark_coverage_"):
            self.__dict__.pop(name, None)
        self.landmark_indices_ = np.empty(0, np.int64)

    # Predicting

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _new_samples(self, X: Any) -> Samples:
        self._require_fit()
        if isinstance(X, list | tuple) and self._compares_objects:
            X = np.fromiter(X, object)  # new samples that happen to be lists of one length are still no table
        return validate_samples(self, X, numeric=takes_numbers(self.kernel_), reset=False, streamed=True)

    def _predicting(self, X: Samples) -> AbstractContextManager[None]:
        """Claim the device, and the cores for more than one row: for one, that would add a third to the time."""
        return self._working() if X.shape[0] > 1 else on_device(self.device)

    @property
    def _compares_objects(self) -> bool:
        """Whether a user's function of one pair was trained on a list of objects, and not on the rows of a table."""
        functions = self._expansion
        return functions.basis.ndim == 1 and any(isinstance(part, Pairwise) for part in functions.kernel._walk())

    def _exported(self, tracer: Tracer) -> Answers:
        """What the machine predicts, as symbols. By default that is its functions' values."""
        return Answers(tracer.functions(self._expansion), is_vector=is_regressor(self))

    def _evaluate(
        self,
        X: Any,
        finish: Finish = np.transpose,
        diagonal: bool = False,
        signs: Signs | None = None,
    ) -> np.ndarray:
        """What `finish` makes of the model's functions at new samples; a lazy array for a Dask collection."""
        self._require_fit()
        functions, known = self._expansion, self._known
        if known and X is known.X:
            return functions.from_gram(known.gram, known.basis_rows, known.rows, finish, signs)
        if is_lazy(X):
            example = finish(np.zeros((len(functions.offsets) + diagonal, 1)))
            evaluate = partial(self._evaluate, finish=finish, diagonal=diagonal, signs=signs)
            return map_rows(evaluate, X, example)
        X = self._new_samples(X)
        with self._predicting(X):
            return functions(X, finish, diagonal, signs)
