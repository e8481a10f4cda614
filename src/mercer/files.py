"""Opening what users hand in, and writing results without ever damaging an existing file."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import re
import secrets
import shutil
import signal
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

PathLike = str | os.PathLike[str]

_DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ\x00": lzma.open}
_ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT")]

_drafts: dict[Path, int] = {}
"""The files being written, each with its process."""


class DataError(ValueError):
    """A file cannot be used. The message names the file, the line if there is one, and the cause.

    Examples
    --------
    >>> from pathlib import Path
    >>> from mercer.io import DataError, read_libsvm
    >>> _ = Path("rows.txt").write_text("1 1:0.5\\n-1 1:abc\\n")
    >>> try:
    ...     read_libsvm("rows.txt")
    ... except DataError as error:
    ...     print(error)
    rows.txt, line 2: at index 1, the value 'abc' is not a number
    """


def data_error(path: PathLike, cause: str, line: int | None = None) -> DataError:
    name = "standard input" if os.fspath(path) == "-" else os.fspath(path)
    return DataError(f"{name}, line {line}: {cause}" if line else f"{name}: {cause}")


@contextmanager
def open_input(path: PathLike) -> Iterator[IO[bytes]]:
    """A file's bytes, or standard input's for "-". Compression is told from the content, and undone."""
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(open(path, "rb"))
        head = stream.peek(10) if hasattr(stream, "peek") else b""
        opener = next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, head)), None)
        try:
            yield stack.enter_context(opener(stream)) if opener else stream
        except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if not opener or getattr(error, "errno", None):
                raise
            raise data_error(path, f"the compressed data is damaged or cut short ({error})") from None


@contextmanager
def atomic_output(path: PathLike) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace the file only once all are written."""
    given = Path(path)
    if given.exists() and not given.is_file():  # a pipe or /dev/stdout cannot be replaced
        with open(given, "wb") as stream:
            yield stream
        return
    target = given.resolve()
    draft = target.with_name(f".mercer-{secrets.token_hex(6)}.tmp")
    try:
        with _cleared_away(draft):
            with open(draft, "xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        if error.filename != str(draft):
            raise
        raise type(error)(error.errno, error.strerror, str(given)) from None


@contextmanager
def _cleared_away(draft: Path) -> Iterator[None]:
    """Remove the file afterwards, or before a signal ends the process, which would run no `finally`.

    A program's own handlers stay. Python lets only the main thread set any.
    """
    on_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDING_SIGNALS if on_main and signal.getsignal(number) is signal.SIG_DFL]
    _drafts[draft] = os.getpid()
    try:
        for number in taken:
            signal.signal(number, _clear_and_end)
        yield
    finally:
        with suppress(OSError):
            draft.unlink()
        del _drafts[draft]
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _clear_and_end(number: int, _: Any) -> None:
    for draft, owner in _drafts.copy().items():
        if owner == os.getpid():  # a forked child inherits the handler
            with suppress(OSError):
                draft.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives its own signal
