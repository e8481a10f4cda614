"""`KernelSearchCV`."""

from __future__ import annotations

import copy
import time
import warnings
from collections.abc import Callable, Collection
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mercer.backends.choice import on_device
from mercer.checks import check_flag, check_number, refuse
from mercer.gram.partitions import is_lazy, warn_if_unordered
from mercer.machines.base import KernelMachine
from mercer.machines.docstrings import with_shared_text
from mercer.machines.inputs import check_jobs, check_random_state, random_generator, refuse_missing
from mercer.machines.problem import GramMachine
from mercer.machines.svm.diagnosis import quietly
from mercer.runtime.threads import cores
from mercer.samples import as_samples, from_tensor
from mercer.saved import fields
from mercer.search.data import Data, count_rows, make_splits
from mercer.search.evaluation import configured
from mercer.search.metadata import distribute, for_scorer, router_of
from mercer.search.paths import Rules
from mercer.search.results import report_trouble, tabulate
from mercer.search.scoring import SINGLE, Scoring
from mercer.search.space import Space
from mercer.search.trials import Trials, explore


def _best_has(name: str) -> Callable[[KernelSearchCV], bool]:
    def check(search: KernelSearchCV) -> bool:
        if not search.refit:
            raise AttributeError(f"{name} is available only after refitting on the best parameters: set refit=True.")
        return bool(getattr(getattr(search, "best_estimator_", search.estimator), name)) or True

    return check


def _from_best(name: str) -> Any:
    def method(self: KernelSearchCV, X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)(X)

    method.__name__, method.__doc__ = name, f"The best estimator's `{name}`."
    return available_if(_best_has(name))(method)


@with_shared_text
class KernelSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Cross-validated search that shares kernel values and solutions among its candidates and folds.

    It has the parameters and results of ``sklearn.model_selection.GridSearchCV``, and its scores are those of
    separate fits, up to the solver's tolerance.

    Parameters
    ----------
    estimator : estimator
        An SVM or `KernelRidge`, alone or at the end of a ``Pipeline``. With a grid, any other is searched too,
        without the sharing.
    param_grid : dict or list of dicts, optional
        The values to try for each parameter. With none, the penalty (C, nu or alpha), the kernel's width and
        epsilon are searched in ranges read from the data, and on large data raced on growing subsets. A
        regression's `tol` is then scaled to targets whose spread is far from 1.
    cv : int, splitter or iterable of splits, default=5
        A number stands for that many folds, stratified for a classifier.
    scoring : str, callable, list or dict, optional
        One of scikit-learn's scorers, or several. By default the estimator's `score`.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows. With several metrics, the name of the one that decides. A
        function takes `cv_results_` and returns the best candidate's index.
    fixed : sequence of str, default=()
        With no grid, the parameters to leave as the estimator has them. "gamma" stands for any kernel's width.
    time_budget : float, optional
        Seconds, after which the best candidate so far is taken. The first candidate and the refit always finish.
    n_jobs : int, optional
        Threads; by default all allotted cores. Under joblib's Dask back end, the work goes to the cluster.
    verbose : int, default=0
        Above 0, print each candidate's score as it is known.
    pre_dispatch : int or str, default="2*n_jobs"
        Accepted for GridSearchCV's sake. Threads need no such limit.
    error_score : float or "raise", default=nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Also score each fit on its training rows.
    random_state : int, Generator or RandomState, optional
        Seeds the subsets. None stands for a fixed seed.
    device : str or torch.device, optional
        A GPU for the estimator's machines, such as "cuda". By default each keeps its own.

    Attributes
    ----------
    cv_results_ : dict of arrays
        Each candidate's parameters, scores, rank and times. With no grid, also its round as "iter" and its number
        of rows as "n_resources".
    best_index_ : int
        The best candidate's place in those arrays.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        Its mean score, unless `refit` is a function.
    best_estimator_ : estimator
        With `refit`, that candidate fitted on all rows. The search's own predictions are this one's.
    refit_time_ : float
        The seconds that this fit took.
    scorer_ : callable, or a dict of them
        The scorers in use.
    multimetric_ : bool
        Whether there are several.
    n_splits_ : int
        The number of folds.
    classes_ : ndarray
        The best estimator's.
    n_features_in_ : int
        The best estimator's.
    feature_names_in_ : ndarray of str
        The best estimator's.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from mercer import SVC, KernelSearchCV
    >>> X, y = make_moons(100, noise=0.1, random_state=0)
    >>> KernelSearchCV(SVC(), {"kernel": ["linear", "rbf"]}, cv=3).fit(X, y).best_params_
    {'kernel': 'rbf'}
    >>> KernelSearchCV(SVC(), cv=3).fit(X, y).best_score_ > 0.95
    True
    """

    best_index_: int
    best_params_: dict[str, Any]
    _saved = fields("cv_results_", "n_splits_", "multimetric_", "refit_time_")
    _saved |= fields("best_index_", "best_params_", "best_score_", "best_estimator_")
    _not_saved = ("scorer_",)

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        fixed: Collection[str] = (),
        time_budget: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        random_state: Any = None,
        device: Any = None,
    ) -> None:
        self.estimator, self.param_grid, self.cv, self.scoring, self.refit = estimator, param_grid, cv, scoring, refit
        self.fixed, self.time_budget, self.n_jobs, self.verbose = fixed, time_budget, n_jobs, verbose
        self.pre_dispatch = pre_dispatch  # accepted for GridSearchCV's sake: threads need no such limit
        self.error_score, self.return_train_score, self.random_state = error_score, return_train_score, random_state
        self.device = device

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Search, and refit the best candidate on all rows.

        `groups` goes to the splitter, `sample_weight` to the last step and the scorers, and other `params` to the
        estimator. Where metadata routing is enabled and they are requested, they go as requested.
        """
        began = time.time()
        self._check_parameters()
        X, y, groups, params = *map(from_tensor, (X, y, groups)), {name: from_tensor(params[name]) for name in params}
        estimator, device = _placed(self.estimator, self.device)
        scoring = Scoring(self.estimator, self.scoring)
        if scoring.several and self.refit and not callable(self.refit) and self.refit not in scoring.scorers:
            raise refuse("refit", self.refit, f"False, a function, or one of the metrics {list(scoring.scorers)}")
        samples, targets = self._samples(X, y, scoring)
        metadata = distribute(self, scoring, count_rows(samples), groups, params)
        data = Data(samples, targets, metadata.fit, metadata.score)
        splits = make_splits(self.cv, data, metadata.split, is_classifier(self.estimator))
        guide = self.refit if isinstance(self.refit, str) else next(iter(scoring.scorers))
        rules = Rules(
            scoring,
            self.return_train_score,
            raise_errors=self.error_score == "raise",
            deadline=began + (np.inf if self.time_budget is None else self.time_budget),
            pruning_metric=guide if self.param_grid is None else None,
            config=get_config() | {"enable_metadata_routing": metadata.routed},
        )
        trials, rng = Trials(estimator, data, splits, rules, self.verbose), random_generator(self.random_state)
        with cores(self.n_jobs), on_device(device), quietly(), config_context(**rules.config):
            if self.param_grid is None:
                explore(trials, Space(self.estimator, data, self.fixed, rng), guide, rng)
            else:
                trials.run(list(ParameterGrid(self.param_grid)))
        self._conclude(trials)
        if self.refit:
            started = time.perf_counter()
            with config_context(**rules.config):
                self.best_estimator_ = configured(estimator, self.best_params_).fit(X, y, **data.params)
            self.refit_time_ = time.perf_counter() - started
        return self

    predict = _from_best("predict")
    predict_proba = _from_best("predict_proba")
    predict_log_proba = _from_best("predict_log_proba")
    decision_function = _from_best("decision_function")
    score_samples = _from_best("score_samples")
    transform = _from_best("transform")
    inverse_transform = _from_best("inverse_transform")

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The best estimator's score by the search's own metric."""
        _best_has("fit")(self)
        check_is_fitted(self)
        scorers = Scoring(self.best_estimator_, self.scoring).scorers
        name = str(self.refit) if str(self.refit) in scorers else next(iter(scorers))
        result = scorers[name](self.best_estimator_, X, from_tensor(y), **for_scorer(self, name, params))
        return float(result[self.refit] if isinstance(result, dict) else result)

    def get_metadata_routing(self) -> MetadataRouter:
        """What the estimator, the scorers and the splitter have requested, for scikit-learn's metadata routing."""
        return router_of(self)

    @property
    def classes_(self) -> np.ndarray:
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return int(self.best_estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.best_estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), copy.deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags, tags.target_tags = (
            inner.estimator_type,
            inner.input_tags,
            inner.target_tags,
        )
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def _after_loading(self) -> None:
        if hasattr(self, "cv_results_"):
            self.scorer_ = Scoring(self.estimator, self.scoring).published

    def _check_parameters(self) -> None:
        if self.time_budget is not None:
            check_number("time_budget", self.time_budget, above=0, infinite=True)
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise refuse("estimator", self.estimator, "an estimator, such as SVC()")
        if self.param_grid is not None and not len(ParameterGrid(self.param_grid)):
            raise refuse("param_grid", self.param_grid, "None, or a grid with at least one candidate")
        check_jobs(self.n_jobs)
        check_random_state(self.random_state)
        if self.error_score != "raise" and not isinstance(self.error_score, int | float | np.number):
            raise refuse("error_score", self.error_score, "'raise' or a number")
        if isinstance(self.fixed, str):
            raise refuse("fixed", self.fixed, "a list of parameter names")
        check_flag("return_train_score", self.return_train_score)

    def _samples(self, X: Any, y: Any, scoring: Scoring) -> tuple[Any, Any]:
        if is_lazy(X):
            raise ValueError("A search needs its rows in memory. Search on a sample, then fit the best on the whole.")
        tags = get_tags(self.estimator)
        if y is None and tags.target_tags.required:
            raise ValueError("KernelSearchCV requires y to be passed, but the target y is None.")
        if tags.input_tags.pairwise or isinstance(X, str):
            X = as_samples(X)
        warn_if_unordered("y", y)
        # Arrays are quicker, where nothing of the user's can tell.
        if y is not None and (
            not hasattr(y, "iloc") or (isinstance(self.estimator, GramMachine) and scoring.only_predicts)
        ):
            y = np.asarray(y)
        X, y = indexable(X, y)
        refuse_missing(y)
        return X, y

    def _conclude(self, trials: Trials) -> None:
        error_score = np.nan if isinstance(self.error_score, str) else self.error_score
        report_trouble(trials.done, error_score)
        scoring = trials.rules.scoring
        met = (name for trial in trials.done for outcome in trial.outcomes for name in outcome.test)
        metrics = list(dict.fromkeys(met)) or list(scoring.scorers)
        sides = ["test", "train"] if self.return_train_score else ["test"]
        for name in ("best_index_", "best_params_", "best_score_", "best_estimator_", "refit_time_"):
            self.__dict__.pop(name, None)
        self.cv_results_ = tabulate(trials.done, metrics, sides, error_score, raced=self.param_grid is None)
        self.n_splits_, self.multimetric_ = len(trials.splits), metrics != [SINGLE]
        self.scorer_ = scoring.published
        if self.param_grid is not None and len(trials.done) < trials.offered:
            warnings.warn(f"time_budget ran out after {len(trials.done)} of {trials.offered} candidates.", stacklevel=3)
        if callable(self.refit):
            index = self.refit(self.cv_results_)
            if not (isinstance(index, Integral) and 0 <= int(index) < len(trials.done)):
                raise ValueError(f"refit must return a candidate's index, below {len(trials.done)}, not {index!r}.")
            self.best_index_ = int(index)
        elif self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else SINGLE
            if metric not in metrics:
                raise refuse("refit", self.refit, f"False, a function, or one of the metrics {metrics}")
            self.best_index_ = int(self.cv_results_[f"rank_test_{metric}"].argmin())
            self.best_score_ = float(self.cv_results_[f"mean_test_{metric}"][self.best_index_])
        if hasattr(self, "best_index_"):
            self.best_params_ = self.cv_results_["params"][self.best_index_]


def _placed(estimator: Any, device: Any) -> tuple[Any, Any]:
    """The estimator with all its machines on the search's device; and that device, or else the first of theirs."""
    parts = {"": estimator} | {f"{name}__": part for name, part in estimator.get_params().items()}
    found = {f"{path}device": part.device for path, part in parts.items() if isinstance(part, KernelMachine)}
    if device is None:
        return estimator, next(filter(None, found.values()), None)
    if not found:
        raise ValueError("device is for Mercer's machines, and the estimator holds none.")
    return clone(estimator).set_params(**dict.fromkeys(found, device)), device
