"""Whether two samples come from one distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.backends.choice import on_device, prepare
from mercer.machines.inputs import random_generator
from mercer.runtime.threads import cores
from mercer.stats.discrepancy import LANDMARKS, Groups, divisions, exact_discrepancies
from mercer.stats.inputs import checked_samples, pooled
from mercer.stats.landmarks import LandmarkFeatures
from mercer.stats.pvalues import KernelTestResult, check_options, is_exact, result_of
from mercer.stats.variables import variable_of


def two_sample_test(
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
    """Test whether two samples come from the same distribution, by their maximum mean discrepancy (MMD).

    The p-value is exact at any size, provided that the rows are independent of each other.

    Parameters
    ----------
    X, Y : array-like, sparse matrix, data frame or list
        The samples, with at least two rows each: numbers, raw tables, strings, series or graphs. Tables are compared
        in the columns that both have.
    kernel : Kernel, str or callable, optional
        It gets the samples as they are. By default they are scaled and encoded, and kernels of several widths are
        combined.
    n_permutations : int, default=999
        The least p-value is 1 / (1 + n_permutations).
    method : {"auto", "exact", "linear"}, default="auto"
        "exact" compares all pairs of rows. "linear" compares each row with a few landmarks, and may miss fine detail.
        "auto" is exact on up to 5,000 rows in all.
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
    >>> from mercer.stats import two_sample_test
    >>> X, Y = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> two_sample_test(X, Y).pvalue > 0.05
    True
    >>> two_sample_test(X, 1.5 * Y).pvalue
    0.001
    """
    check_options(n_permutations, method, random_state, n_jobs)
    X, Y, rng = checked_samples(X, "X"), checked_samples(Y, "Y"), random_generator(random_state)
    with cores(n_jobs), on_device(device):
        variable = variable_of(pooled(X, Y, kernel), kernel, rng)
        if is_exact(method, variable.n):
            masks = divisions(X.shape[0], Y.shape[0], n_permutations, rng)
            rows = variable.rows(np.arange(variable.n))
            statistics = [exact_discrepancies(prepare(formula, rows), masks) for formula in variable.formulas]
        else:
            groups = Groups.of(X.shape[0], Y.shape[0], n_permutations, rng)
            statistics = list(map(groups.discrepancies, groups.features(LandmarkFeatures(variable, LANDMARKS, rng))))
        return result_of(np.array(statistics))
