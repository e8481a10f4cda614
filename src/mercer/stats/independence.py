"""Whether two variables depend on each other."""

from __future__ import annotations

from typing import Any

from mercer.backends.choice import on_device
from mercer.checks import refuse
from mercer.machines.inputs import random_generator
from mercer.runtime.threads import cores
from mercer.stats.dependence import exact_dependences, linear_dependences
from mercer.stats.inputs import checked_samples
from mercer.stats.pvalues import KernelTestResult, check_options, is_exact, result_of
from mercer.stats.variables import variable_of


def independence_test(
    X: Any,
    Y: Any,
    kernel: Any = None,
    *,
    n_permutations: int = 999,
    method: str = "auto",
    random_state: Any = None,
    n_jobs: int | None = None,
    device: Any = None,
) -> KernelTestResult:
    """Test whether two variables are independent, by the Hilbert-Schmidt independence criterion (HSIC).

    The p-value is exact at any size, provided that the rows are independent of each other. Under four rows it is 1.

    Parameters
    ----------
    X, Y : array-like, sparse matrix, data frame or list
        The variables, with their rows paired by position: numbers, labels, raw tables, strings, series or graphs. They
        may be of different kinds.
    kernel : Kernel, str, callable or a pair of those, optional
        For both variables, or for X and for Y. It gets the samples as they are. Where it is None they are scaled and
        encoded, and kernels of several widths are combined.
    n_permutations : int, default=999
        The exact method rounds it up, with the observed data, to a multiple of the rows.
    method : {"auto", "exact", "linear"}, default="auto"
        "exact" compares all pairs of rows. "linear" compares each row with a few landmarks; it needs about twice the
        rows for the same power, and may miss fine detail. "auto" is exact on up to 5,000 rows.
    random_state : int, Generator or RandomState, optional
        For the permutations and the landmarks. None is a fixed seed.
    n_jobs : int, optional
        Threads. By default, all cores.
    device : str or torch.device, optional
        A GPU, such as "cuda". By default, the processor.

    Returns
    -------
    KernelTestResult
        With `statistic` and `pvalue`.

    Examples
    --------
    >>> import numpy as np
    >>> from mercer.stats import independence_test
    >>> angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 200)
    >>> independence_test(np.cos(angles), np.sin(angles)).pvalue  # although they are not correlated
    0.001
    """
    check_options(n_permutations, method, random_state, n_jobs)
    kernels = kernel if isinstance(kernel, tuple | list) else (kernel, kernel)
    if len(kernels) != 2:
        raise refuse("kernel", kernel, "one kernel, or a pair with one for X and one for Y")
    X, Y, rng = checked_samples(X, "X"), checked_samples(Y, "Y"), random_generator(random_state)
    if X.shape[0] != Y.shape[0]:
        raise ValueError(f"X has {X.shape[0]:,} rows and Y has {Y.shape[0]:,}, but their rows must be pairs.")
    with cores(n_jobs), on_device(device):
        x, y = variable_of(X, kernels[0], rng), variable_of(Y, kernels[1], rng)
        dependences = exact_dependences if is_exact(method, x.n) else linear_dependences
        return result_of(dependences(x, y, n_permutations, rng))
