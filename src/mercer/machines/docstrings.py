"""The descriptions of parameters and attributes that several machines share, written once."""

import inspect
import re
from collections.abc import Callable
from textwrap import indent
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=type)

_TEXT = """
[kernel]
kernel : str, Kernel or callable
    "rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "additive_chi2" or "cosine", as in scikit-learn; an
    object from `mercer.kernels`; or a function of two sets of samples that returns their matrix. With
    "precomputed", X is the matrix of kernel values between the samples and the training rows.
gamma : float, {"scale", "auto", "median"} or None
    For a kernel given by name, the factor on the distance or the dot product: a larger one fits more closely.
    "scale" is 1 / (n_features · X.var()), and "auto" is 1 / n_features, as is None (but 1 for "chi2"). "median"
    makes the kernel's width the median distance between rows.
degree : int, default=3
    The power in "poly", which is (gamma · ⟨x, z⟩ + coef0) ** degree.
coef0 : float
    The constant in "poly", and in "sigmoid", which is tanh(gamma · ⟨x, z⟩ + coef0).
[kernel_params]
kernel_params : dict, optional
    Keyword arguments for a kernel that is a function. Here that may also take one pair of samples, and give a number.
[resources]
cache_size : float, optional
    Megabytes for stored kernel values. By default a share of the memory, of which only what helps is used.
n_jobs : int, optional
    Threads. By default all the cores allotted to this process; negative numbers count back from that.
[device]
device : str or torch.device, optional
    A GPU to fit and predict on, such as "cuda" or "cuda:1", which needs the extra ``[gpu]``. By default the processor.
[optimizer]
optimizer : "fmin_l_bfgs_b", callable or None, default="fmin_l_bfgs_b"
    scikit-learn's name stands for Mercer's own quasi-Newton method, which also starts from what suits the data. None
    learns nothing. A function is called as ``optimizer(objective, theta, bounds)``, as in scikit-learn.
n_restarts_optimizer : int, default=0
    Further runs from random starts.
copy_X_train : bool, default=True
    Accepted for scikit-learn's sake. The rows are always copied.
[n_landmarks]
n_landmarks : int, optional
    Approximate: solve the problem in the span of this many rows, in time linear in the number of rows. X may then
    be memory-mapped or a Dask collection. By default the fit is exact.
[random_state]
random_state : int, Generator or RandomState, optional
    Seeds all that is drawn at random, such as the landmarks. None stands for a fixed seed.
[svm solver]
tol : float, default=0.001
    The violation of the optimality conditions at which to stop, in the units of the decision values, and times
    their scale where that is below 1. With landmarks, the relative duality gap.
max_iter : int, default=-1
    The most steps for each problem or, with landmarks, passes. -1 is a limit that only a hopeless problem meets.
shrinking : bool, default=True
    Set aside for a while the rows that seem settled. It changes the time, and not the answer.
warm_start : bool, default=False
    Start from the previous fit's coefficients, if the rows and classes are as many.
verbose : bool or int, default=False
    Print the solver's progress.
[class_weight]
class_weight : dict or "balanced", optional
    A factor on the weight of each class's rows, by label. "balanced" gives all classes the same total weight.
[classifier]
probability : bool, default=False
    Calibrate on held-out decision values, for `predict_proba`. `predict` is then the most probable class, and
    `decision_function` gives log-odds, or log-probabilities for several classes; "ovo" values stay raw.
decision_function_shape : {"ovr", "ovo"}, default="ovr"
    With more than two classes, whether `decision_function` gives a score for each class or a value for each pair.
break_ties : bool, default=False
    Settle a tied vote by the decision values. Otherwise it goes to the earliest class.
[learned kernel]
kernel : Kernel, str or callable, optional
    A kernel whose widths, and the weights of whose sum, are to be learned. By default one is made for the table.
[learned settings]
effort : {"quick", "default", "best"}, default="default"
    How much time to spend for a lower error.
time_budget : float, optional
    The most seconds for the steps that learn the kernel. The fit on all rows follows. The model may then vary by run.
encoder : TableEncoder, optional
    How to read a table, such as ``TableEncoder(kinds={"zip": "category"})``. By default the columns of a data frame
    are judged by their contents, and those of a numeric array are numbers, with NaN for a missing one.
verbose : bool or int, default=False
    Print the progress.
[learned_]
kernel_ : Kernel
    What was learned, with a mean k(x, x) of 1. It takes the same X as this model, in any other machine.
noise_ : float
    Ridge's penalty, which is `alpha` for that kernel.
feature_importances_ : ndarray of shape (n_features,)
    How much the predictions change, squared, when a column takes another row's value; as shares of the total.
loo_score_ : float
    The leave-one-out accuracy or R². The kernel has seen these rows, so it flatters a small table.
encoder_ : object or None
    What read the table. Its `kinds_` has each column's kind.
n_iter_ : int
    The steps of learning.
compression_ : dict
    Only on a model from `mercer.compress`: what that has lost.
n_features_in_ : int
    The number of columns in X, if it was a table.
feature_names_in_ : ndarray of str
    Their names, if X was a data frame.
[kernel_]
kernel_ : Kernel
    The kernel in use, with all that it reads from the data settled, such as `gamma`.
[input_]
n_features_in_ : int
    The number of columns in X, if it was a table.
feature_names_in_ : ndarray of str
    Their names, if X was a data frame. Later frames must have the same columns in the same order.
compression_ : dict
    Only on a model from `mercer.compress`: what that has lost.
[landmarks_]
landmark_indices_ : ndarray of int
    With `n_landmarks`, the training rows that were chosen.
landmark_coverage_ : float
    With `n_landmarks`, the share of the kernel's trace that they capture; of its sum of squares, if it is indefinite.
[svm_]
support_ : ndarray of shape (n_SV,)
    The training rows that are support vectors, class by class in a classifier. A model on landmarks has none,
    and so lacks this, the next four attributes and `kkt_violation_`.
support_vectors_ : array of shape (n_SV, n_features)
    Those rows themselves. Empty for a precomputed kernel.
n_support_ : ndarray of int
    Their number, for each class in a classifier.
dual_coef_ : array of shape (1, n_SV) or (n_classes - 1, n_SV)
    Their coefficients in the decision functions, laid out as in scikit-learn.
slack_ : ndarray, shaped like `dual_coef_`
    How far each falls short of its margin, or lies outside the tube or boundary. See also `point_kinds`.
intercept_ : ndarray of shape (n_problems,)
    The constant in each decision function. There is one problem, or one for each pair of classes.
coef_ : array of shape (n_problems, n_features)
    For a linear kernel, the weight of each feature.
converged_ : bool, or one for each of several problems
    Whether `tol` was reached.
kkt_violation_ : float, or one for each of several problems
    The violation of the optimality conditions that is left, plus what rounding may hide of it.
duality_gap_ : float, or one for each of several problems
    The primal less the dual objective, which bounds the distance from the optimum.
margin_ : float, or one for each of several problems
    1 / ‖w‖ in feature space; for one class, the boundary's distance from the origin.
fit_status_ : int
    0 if every problem converged, and otherwise 1.
n_iter_ : int, or in a classifier one for each problem
    The solver's steps or, with landmarks, passes.
shape_fit_ : tuple of int
    The shape of the training X.
[classifier_]
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
class_weight_ : ndarray of shape (n_classes,)
    The factor that `class_weight` gave each class.
probA_ : ndarray of shape (n_problems,)
    With ``probability=True``, the slope A of each pair's sigmoid 1 / (1 + exp(A f + B)), with LIBSVM's signs.
    Otherwise empty.
probB_ : ndarray of shape (n_problems,)
    Its shift B.
[X]
X : array-like, sparse matrix, data frame or list
    One sample a row, in any form that the kernel takes.
[y]
y : array-like
    One label or target for each sample. Where none is learned, it is ignored.
[sample_weight]
sample_weight : array-like, optional
    How many copies of its row each sample counts as.
[noise]
noise : array-like, optional
    A known variance for each sample.
[return_std]
return_std : bool, default=False
    Also return the standard deviation at each sample.
[return_cov]
return_cov : bool, default=False
    Also return the covariance between the samples.
[pair]
pair : tuple, optional
    Two of the classes.
[groups]
groups : array-like, optional
    Each sample's group, for a `cv` that keeps groups together.
[params]
**params
    Passed on to the estimator and the scorer, such as `sample_weight`.
[input_features]
input_features : array-like of str, optional
    The names of X's columns.
"""
_SHARED = dict(re.findall(r"^\[(.+)\]\n((?:[^[\n].*\n)+)", _TEXT, re.MULTILINE))
_PLACE = re.compile(r"^( *)\{([\w ]+)\}\n", re.MULTILINE)


def with_shared_text(documented: Documented) -> Documented:
    """Replace each line ``{name}`` of a class's docstring with the text under ``[name]`` above.

    Its public methods get the text of their arguments, unless they list those themselves.
    """
    if not documented.__doc__:  # python -OO leaves none
        return documented
    documented.__doc__ = _PLACE.sub(lambda line: indent(_SHARED[line[2]], line[1]), documented.__doc__)
    for owner in (kind for kind in documented.__mro__ if kind.__module__.startswith("mercer.")):
        for name, member in vars(owner).items():
            function = getattr(member, "fn", member)  # inside scikit-learn's available_if
            if inspect.isfunction(function) and name[0] != "_" and "Parameters\n" not in (function.__doc__ or ""):
                _list_arguments(function)
    return documented


def _list_arguments(function: Callable[..., Any]) -> None:
    if names := list(inspect.signature(function).parameters)[1:]:
        entries = "".join(_SHARED[name] for name in names)
        function.__doc__ = f"{inspect.getdoc(function)}\n\nParameters\n----------\n{entries}"
