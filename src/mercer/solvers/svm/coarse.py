"""A start for large problems, from the same problem on a sample of its rows.

Where classes overlap or targets are noisy, most support vectors end on a bound, and a rough model already tells
which. Placing them all at once costs each one row of kernel values; finding them step by step costs several.
Where the interior-point method would have been quicker on the sample, it starts the whole problem instead.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mercer.gram.base import Gram
from mercer.solvers.svm import interior
from mercer.solvers.svm.decomposition import Descent
from mercer.solvers.svm.dual import Dual
from mercer.solvers.svm.iterate import Iterate

COARSE_ROWS = 8000  # a smaller problem gives too small a sample to tell much
_STRIDE = 5  # one row in this many is sampled, which costs a twenty-fifth of the kernel values
_GAIN = 0.01  # of the first violation: the rough model's own error is larger than this
_BOUNDED = 0.3  # the least share of the sample's support vectors on a bound, for the start to be any good
_LEAST_DOUBTFUL = 100  # variables on each side of a threshold, besides a share of the support vectors
_DOUBTFUL_SLACK = 2  # times the sample's violation: the doubtful variables are solved no further than this


class _Rough(NamedTuple):
    beta: np.ndarray | None
    """None if it is no good as a guide."""
    floor: float
    """The violation to which it was solved."""
    crawled: bool
    """Whether it took at least as long as the interior-point method."""


def start_coarsely(descent: Descent, point: Iterate) -> bool:
    """Move `point` to a good start and return True; or leave it, if none is to be had."""
    gram, dual, beta, gradient = point
    if gram.n < COARSE_ROWS or np.isinf(dual.hi - dual.lo).any() or descent.settings.max_steps is not None:
        return False
    totals = dual.by_group(np.add, dual.start)
    rough_beta, floor, crawled = _solve_sample(descent, gram, dual, totals)
    if crawled and interior.cost(point) < np.inf:
        gradient[:] = dual.q + dual.product(gram, beta)
        descent.run_interior(point)
        return True
    if rough_beta is None:
        return False
    rough_gradient = dual.q + dual.product(gram, rough_beta)

    # Within each group, those with the least gradient go to their upper bound and the rest to their lower one.
    order = np.lexsort((rough_gradient, np.arange(len(beta)) >= dual.split))
    guess = replace(dual, lo=dual.lo[order], hi=dual.hi[order], start=dual.lo[order]).filled(totals).start
    beta[order] = guess
    doubtful, width = np.zeros(len(beta), np.bool_), np.count_nonzero(beta) // (2 * dual.n_groups) + _LEAST_DOUBTFUL
    for first, last in zip(dual.edges[:-1], dual.edges[1:], strict=True):
        turn = first + np.count_nonzero(guess[first:last] == dual.hi[order[first:last]])
        doubtful[order[max(turn - width, first) : min(turn + width, last)]] = True
    gradient[:] = dual.q
    descent.run_shrunk(point, doubtful, np.zeros(len(beta)), _DOUBTFUL_SLACK * floor)
    return True


def _solve_sample(descent: Descent, gram: Gram, dual: Dual, totals: np.ndarray) -> _Rough:
    """Solve a sample whose rows each stand for several."""
    sample = np.sort(np.concatenate([np.flatnonzero(side)[::_STRIDE] for side in (dual.hi > 0, dual.lo < 0)]))
    if not np.diff(np.searchsorted(sample, dual.edges)).all():
        return _Rough(None, 0.0, crawled=False)
    rough_beta = np.zeros(len(dual.q))
    rows, part = dual.restricted(sample, rough_beta).compacted()
    part = replace(part, lo=_STRIDE * part.lo, hi=_STRIDE * part.hi).filled(totals)
    gram, beta = gram.subset(rows).cached(), part.start.copy()
    point = Iterate(gram, part, beta, part.q + part.product(gram, beta))
    floor = _GAIN * point.optimality(0.0).violation
    rough = Descent(descent.settings, len(beta), descent.steps)
    start_coarsely(rough, point)
    rough.run(point, 0.0, floor)
    descent.steps = rough.steps
    bounded = np.count_nonzero(np.abs(beta) == part.hi - part.lo)
    is_poor = rough.newton or rough.stop or bounded <= _BOUNDED * np.count_nonzero(beta)
    rough_beta[sample] = beta
    return _Rough(None if is_poor else rough_beta, floor, crawled=rough.work >= interior.cost(point))
