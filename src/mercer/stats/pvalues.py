"""From the statistics of several kernels, each under the same rearrangements of the data, to exact p-values.

Statistics come as kernels × arrangements, with the data as they were observed first. Each step treats all arrangements
alike. So under the null hypothesis the observed one is equally likely to have any rank, however the kernels relate.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from mercer.checks import check_choice, check_number
from mercer.machines.inputs import check_jobs, check_random_state

ROUNDING = 1e-12
"""Of the kernel's values: statistics that vary by no more than this do not vary."""
_TIE = 1e-7  # standard deviations: closer scores differ by rounding alone
_MOST_EXACT_ROWS = 5000  # which take a few seconds
_MOST_PERMUTATIONS = 100_000


class KernelTestResult(NamedTuple):
    """The outcome of a test. It unpacks as ``statistic, pvalue``.

    Parameters
    ----------
    statistic : float
        An unbiased estimate of the squared MMD, or of HSIC, and so sometimes below 0. Where the test has chosen several
        kernels, it is the mean over those.
    pvalue : float
        The share of the permutations, the observed data among them, that look at least as extreme.

    Examples
    --------
    >>> from mercer.stats import two_sample_test
    >>> statistic, pvalue = two_sample_test([0, 0, 0], [2, 2, 2], kernel="linear")
    >>> round(statistic, 6)
    4.0
    """

    statistic: float
    pvalue: float


def check_options(n_permutations: Any, method: Any, random_state: Any, n_jobs: Any) -> None:
    check_number("n_permutations", n_permutations, least=1, most=_MOST_PERMUTATIONS, whole=True)
    check_choice("method", method, ("auto", "exact", "linear"))
    check_random_state(random_state)
    check_jobs(n_jobs)


def is_exact(method: str, n_rows: int) -> bool:
    """Whether a test uses every pair of rows."""
    return method == "exact" or (method == "auto" and n_rows <= _MOST_EXACT_ROWS)


def without_rounding(statistics: np.ndarray, size: float) -> np.ndarray:
    """One kernel's statistics; or zeros, if they are only the rounding of values of that size."""
    if not np.isfinite(statistics).all():
        raise ValueError("The kernel gives NaN or infinity on this data. Scale the features, or change its parameters.")
    return statistics if np.ptp(statistics) > ROUNDING * size else np.zeros_like(statistics)


def standardised(statistics: np.ndarray) -> np.ndarray:
    """Each kernel's statistics in their own standard deviations from their mean."""
    spreads = statistics.std(axis=1, keepdims=True)
    return (statistics - statistics.mean(axis=1, keepdims=True)) / np.where(spreads > 0, spreads, 1)


def fused(statistics: np.ndarray) -> np.ndarray:
    """One score for each arrangement: a soft maximum over the kernels."""
    return logsumexp(standardised(statistics), axis=0) - np.log(len(statistics))


def corrected_pvalues(scores: np.ndarray) -> np.ndarray:
    """A p-value for each of several tests, from tests × arrangements, corrected for their number.

    Each test is held against the largest score of those that are no more extreme (Westfall and Young's step-down).
    """
    order = np.argsort(-scores[:, 0], kind="stable")
    largest = np.maximum.accumulate(scores[order[::-1]])[::-1]
    pvalues = np.empty(len(scores))
    pvalues[order] = np.maximum.accumulate((largest >= scores[order, :1] - _TIE).mean(axis=1))
    return pvalues


def result_of(statistics: np.ndarray) -> KernelTestResult:
    return KernelTestResult(float(statistics[:, 0].mean()), float(corrected_pvalues(fused(statistics)[None])[0]))
