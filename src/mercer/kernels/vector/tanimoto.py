"""The similarity of fingerprints."""

from __future__ import annotations

import numpy as np

from mercer.formula.expression import Node, Outer
from mercer.formula.leaves import Dot
from mercer.kernels.base import Kernel

_EMPTY = 1e-20  # on both sides of the fraction, which settles 0 / 0 with no branch


class Tanimoto(Kernel):
    """k(x, z) = ⟨x, z⟩ / (‖x‖² + ‖z‖² − ⟨x, z⟩), for bits or counts, dense or sparse.

    On bits it is the share of those set in either row that are set in both: 1 less the Jaccard distance. Two empty
    rows give 1, and an empty row with any other gives 0.

    Examples
    --------
    >>> from mercer.kernels import Tanimoto
    >>> Tanimoto()([[1, 1, 0, 1]], [[1, 0, 1, 1], [0, 0, 1, 0]]).round(2)
    array([[0.5, 0. ]])
    """

    is_psd = True

    def _formula(self) -> Node:
        shared = Dot()
        return (shared + _EMPTY) / (Outer(np.add, shared) - shared + _EMPTY)
