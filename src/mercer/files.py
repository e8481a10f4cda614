"""Opening what users hand in, and writing results without ever damaging an existing file."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import re
import secrets
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

PathLike = str | os.PathLike[str]

_DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ\x00": lzma.open}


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
    """Give a stream whose bytes replace the file only once all are written.

    Until then they are in a file without a name, which the system removes however the process ends.
    """
    given = Path(path)
    if given.exists() and not given.is_file():  # a pipe or /dev/stdout cannot be replaced
        with open(given, "wb") as stream:
            yield stream
        return
    target = given.resolve()
    with _errors_naming(given):
        unnamed = unnamed_file(target.parent)
    with unnamed:
        yield unnamed
        # Only a file with a name can replace another in one step.
        draft = _temporary_name(target.parent)
        with _errors_naming(given):
            try:
                _give_name(unnamed, draft)
                _check_replaceable(target)
                if target.exists():
                    shutil.copymode(target, draft)
                os.replace(draft, target)
            finally:
                draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Raise the error that `atomic_output` would meet, before there is any work to lose.

    It tries, since on Windows `os.access` knows neither a folder's permissions nor which files are open.
    """
    with _errors_naming(path):
        unnamed_file(path.resolve().parent).close()
        _check_replaceable(path)


def _check_replaceable(file: Path) -> None:
    """Windows replaces no file that is read-only or is held by a program, as a spreadsheet holds what it shows."""
    if sys.platform == "win32":
        try:
            with suppress(FileNotFoundError):
                file.open("r+b").close()
        except PermissionError as error:
            raise PermissionError(error.errno, "it is open in another program, or is read-only") from None


def _temporary_name(folder: Path) -> Path:
    return folder / f".mercer-{secrets.token_hex(6)}.tmp"


def unnamed_file(folder: Path) -> IO[bytes]:
    """Open a file in this folder, which the system removes when it is closed or the process ends."""
    if sys.platform == "linux":  # it has a kind that can get a name later, which `tempfile` does not offer
        with suppress(OSError):  # not every file system has that kind
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    if sys.platform == "win32":  # in a folder that it may not write to, `tempfile` tries two billion names
        flags = os.O_CREAT | os.O_EXCL | os.O_RDWR | os.O_BINARY | os.O_TEMPORARY
        return open(os.open(_temporary_name(folder), flags), "w+b")
    return tempfile.TemporaryFile(dir=folder)


def _give_name(unnamed: IO[bytes], path: Path) -> None:
    """Put the content safely on disk under `path`: at once where Linux can link to it, and otherwise as a copy."""
    unnamed.flush()
    os.fsync(unnamed.fileno())
    if sys.platform == "linux":
        with suppress(OSError):
            # Python follows the link in /proc only if it is given a src_dir_fd, which is otherwise unused here.
            os.link(f"/proc/self/fd/{unnamed.fileno()}", path, src_dir_fd=unnamed.fileno())
            return
    unnamed.seek(0)
    with open(path, "xb") as copy:
        shutil.copyfileobj(unnamed, copy)
        copy.flush()
        os.fsync(copy.fileno())


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Let the system's errors name the file that the user asked for, and not a temporary one."""
    try:
        yield
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
