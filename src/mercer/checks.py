"""Checks of parameters, with errors that name the parameter, what it takes and what it was given."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value. Like scikit-learn's, it can be caught as either."""

    name: str = ""
    value: Any = None
    expected: str = ""


def refuse(name: str, value: Any, expected: str) -> ParameterError:
    error = ParameterError(f"The {name!r} parameter must be {expected}. Got {value!r} instead.")
    error.name, error.value, error.expected = name, value, expected
    return error


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
    whole: bool = False,
    infinite: bool = False,
) -> None:
    number: Any = value
    if (
        isinstance(value, Integral if whole else Real)
        and (math.isfinite(number) or (infinite and number == math.inf))
        and (above is None or number > above)
        and (least is None or number >= least)
        and (most is None or number <= most)
    ):
        return
    kind = "an integer" if whole else "a number" if infinite else "a finite number"
    limits = {"above": above, "of at least": least, "at most": most}
    wanted = " and ".join(f"{words} {limit}" for words, limit in limits.items() if limit is not None)
    raise refuse(name, value, f"{kind} {wanted}".strip())


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, str | Real | None) and value in choices):
        raise refuse(name, value, "one of " + ", ".join(map(repr, choices)))


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise refuse(name, value, "True or False")
