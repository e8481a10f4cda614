"""How a message names an argument: as Python spells it, or as the command line does while a command runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Spelling = Callable[[str, Any], str]
"""From an argument's name, and its value or None, to the words for them."""


class UsageError(ValueError):
    """Arguments were given together that rule each other out."""


def _in_python(name: str, value: Any) -> str:
    if value is None:
        return f"{name}="
    return f"{name}={value!r}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_in_python)


def argument(name: str, value: Any = None) -> str:
    """The words for an argument in a message: ``time=`` and ``header=False``, or else --time and --no-header."""
    return _spelling.get()(name, value)


@contextmanager
def spelled_by(spelling: Spelling) -> Iterator[None]:
    """Let the messages of the work inside name arguments in this way."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
