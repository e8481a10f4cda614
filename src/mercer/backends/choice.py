"""Which back end is at work. PyTorch is imported only once a device is asked for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import Any, Generic, TypeVar

from mercer.backends.base import Points
from mercer.backends.cpu import points as cpu
from mercer.checks import ParameterError, refuse
from mercer.formula.expression import Node
from mercer.runtime.threads import current_device
from mercer.samples import Samples

Value = TypeVar("Value")


def on_device(spec: Any) -> AbstractContextManager[None]:
    """Do the work inside on a user's `device`. None and "cpu" change nothing."""
    if spec is None or (isinstance(spec, str) and spec == "cpu"):
        return nullcontext()
    if not (isinstance(spec, str) or type(spec).__module__ == "torch"):
        raise refuse("device", spec, 'None, a name such as "cuda" or "cuda:1", or a torch.device')
    if find_spec("torch") is None:
        raise ParameterError(
            f"The device {spec!r} needs PyTorch, which is not installed. Install Mercer with its extra [gpu], "
            "or leave the device out to use the processor."
        )
    from mercer.backends.torch.device import working_on

    return working_on(spec)


def prepare(formula: Node, X: Samples) -> Points:
    """The training samples, in float64."""
    if (device := current_device()) is None:
        return cpu.prepare(formula, X)
    from mercer.backends.torch import points

    return points.prepare(formula, X, device)


class prepared_property(Generic[Value]):
    """A cached property that holds points. What it puts on a device is gone when the work there ends."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self.function, self.name = function, f"_prepared_{function.__name__}"

    def __get__(self, owner: Any, kind: Any = None) -> Value:
        device = current_device()
        kept = vars(owner) if device is None else device.prepared.setdefault(owner, {})
        if self.name not in kept:
            kept[self.name] = self.function(owner)
        return kept[self.name]
