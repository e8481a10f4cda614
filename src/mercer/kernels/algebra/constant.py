"""The kernel that ignores its input."""

from mercer.checks import check_number
from mercer.formula.expression import Node, as_node
from mercer.kernels.base import Kernel


class Constant(Kernel):
    """k(x, z) = value. Added to another kernel, it gives the model an offset.

    Parameters
    ----------
    value : float, default=1.0
        At least 0. A plain number in a sum of kernels stands for such a kernel.

    Examples
    --------
    >>> from mercer.kernels import Linear
    >>> Linear() + 2
    Linear() + Constant(value=2)
    """

    is_psd = True
    _continuous = ("value",)

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def _check(self) -> None:
        check_number("value", self.value, least=0)

    def _formula(self) -> Node:
        return as_node(self.value)
