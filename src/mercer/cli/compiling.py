"""Telling why a first run is slow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mercer.cli.terminal import say


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """One line on standard error, as soon as a loop is not found in Numba's cache."""
    from numba.core import event

    class Announcer(event.Listener):
        due = True

        def on_start(self, _: Any) -> None:
            if self.due:
                self.due = False
                say("Compiling what this run needs. The result is kept, so the next one starts sooner.", error=True)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
