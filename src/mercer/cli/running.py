"""What surrounds every command: notices in place of warnings, and one message in place of a traceback."""

from __future__ import annotations

import functools
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from mercer.arguments import UsageError, spelled_by
from mercer.cli.compiling import announcing_compilation
from mercer.cli.streams import standard_streams
from mercer.cli.terminal import say

notices: list[str] = []
"""Those of the command that is running."""

_FLAG_WORDS = {"random_state": "seed", "n_jobs": "jobs"}
_MOST_NOTICES = 100
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports those signals


def notice(text: str) -> None:
    if text in notices or len(notices) > _MOST_NOTICES:
        return
    notices.append(text if len(notices) < _MOST_NOTICES else "further notices are not shown")
    say(f"note: {notices[-1]}", error=True)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        notices.clear()
        try:
            with standard_streams(), spelled_by(_as_flag), _warnings_as_notices(), announcing_compilation():
                command(**arguments)
        except KeyboardInterrupt:
            _fail("interrupted", _INTERRUPTED)
        except BrokenPipeError:
            raise typer.Exit(_PIPE_CLOSED) from None
        except (typer.Exit, typer.BadParameter):
            raise
        except Exception as error:
            if os.environ.get("MERCER_TRACEBACK"):
                raise
            _fail(f"error: {_explanation(error, arguments)}", 2 if isinstance(error, UsageError) else 1)

    return run


def _fail(message: str, status: int) -> NoReturn:
    say(*message.split("\n"), error=True)
    raise typer.Exit(status)


def _as_flag(name: str, value: Any = None) -> str:
    """The command line's words for an argument of the Python functions."""
    word = _FLAG_WORDS.get(name, name.replace("_", "-"))
    if value is None or value is True:
        return f"--{word}"
    if value is False:
        return f"--no-{word}"
    if isinstance(value, dict):
        return " ".join(f"--{word} {key}={item}" for key, item in value.items())
    return f"--{word} {_quoted(str(value))}"


def _quoted(word: str) -> str:
    """A word as it is typed. The command prompt of Windows knows double quotes alone."""
    quoted = shlex.quote(word)
    if sys.platform == "win32" and quoted != word:
        return '"' + word.replace('"', '""') + '"'
    return quoted


def _explanation(error: Exception, arguments: dict[str, Any]) -> str:
    from mercer.checks import ParameterError

    # A kernel's text may hold a parameter that is named like a flag, so the value must be the flag's too.
    if isinstance(error, ParameterError) and error.name in arguments and arguments[error.name] is error.value:
        return f"{_as_flag(error.name)} must be {error.expected}. Got {error.value!r} instead."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"there is not enough memory. Try fewer rows or columns, or --landmarks. {error}".strip()
    if isinstance(error, ValueError):
        return str(error)
    return f"unexpected {type(error).__name__}: {error}. Set MERCER_TRACEBACK=1 to see where it arose."


@contextmanager
def _warnings_as_notices() -> Iterator[None]:
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *details, **more: notice(" ".join(str(message).splitlines()))
        yield
