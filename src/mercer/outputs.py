"""Checks of the files that are to be written, made before the work begins."""

import errno
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mercer.arguments import UsageError, argument
from mercer.files import PathLike, check_writable

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".arff", ".json", ".tsv", ".gz", ".bz2", ".xz", ".zip")
_PICTURE_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[Any]) -> None:
    """Refuse an output that could not be written, or would replace another file of this run.

    Standard input and output, and inputs that are in memory, are passed over.
    """
    taken = [Path(name) for name in inputs if _is_file_name(name)]
    taken += [member for path in taken if path.is_dir() for member in path.rglob("*")]  # a table may be a folder
    for name in outputs:
        if name is None or not _is_file_name(name):
            continue
        path = Path(name)
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(name))
        if path.exists() and not path.is_file():  # a pipe or a device
            continue
        if any(_is_same_file(path, other) for other in taken):
            raise ValueError(f"{name} would be overwritten, and is also used here. Choose another output.")
        check_writable(path)
        taken.append(path)


def _is_file_name(name: Any) -> bool:
    return isinstance(name, str | os.PathLike) and os.fspath(name) != "-"


def _is_same_file(one: Path, other: Path) -> bool:
    """Names cannot tell where the file system ignores their case."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()


def check_is_file(path: PathLike | None, what: str, given_as: str = "output") -> None:
    """Refuse what names no file, such as the dash of standard output."""
    if path is not None and not _is_file_name(path):
        raise UsageError(f"{argument(given_as)}: {what} needs a file.")


def check_csv_name(path: PathLike | None) -> None:
    """Other programs go by the name, and would not open CSV under that of another format."""
    ending = Path(path or "").suffix.lower()
    if ending in _OTHER_FORMATS:
        cause = f"the rows are written as CSV, not as {ending[1:]}"
        raise UsageError(f"{argument('output')}: {cause}. End the name in .csv.")


def check_picture_name(path: str | None, given_as: str) -> None:
    if path is not None and Path(path).suffix.lower() not in _PICTURE_FORMATS:
        raise UsageError(f"{argument(given_as)}: the name must end in one of {', '.join(_PICTURE_FORMATS)}.")
