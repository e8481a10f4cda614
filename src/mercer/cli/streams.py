"""The standard streams of a command, whatever the system and whatever they lead to."""

import errno
import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def standard_streams() -> Iterator[None]:
    """Let any text be printed inside, and raise BrokenPipeError if the reader of standard output has gone."""
    # Windows would write a redirected stream in its code page, which lacks most letters. Rows of CSV are UTF-8 too.
    encoding = "utf-8" if sys.platform == "win32" else None
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if not _is_closed_pipe(error):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it once more as it exits
        raise BrokenPipeError from None


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports one as an invalid argument. It says the same of a name that no file may have."""
    if sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)
