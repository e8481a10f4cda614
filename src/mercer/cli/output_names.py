"""Checks of the files that a command is told to write, made before its work begins."""

import errno
import os
from pathlib import Path

from typer import BadParameter

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".arff", ".json", ".tsv", ".gz", ".bz2", ".xz", ".zip")
_PICTURE_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_outputs(outputs: list[str | None], inputs: list[str]) -> None:
    """Refuse before the work what could not be written after it, or would replace another file of this run."""
    taken = [Path(name).resolve() for name in inputs if name != "-"]
    for name in outputs:
        if name is None or name == "-":
            continue
        path = Path(name).resolve()
        if path.is_dir() or not path.parent.is_dir():
            code = errno.EISDIR if path.is_dir() else errno.ENOENT
            raise OSError(code, os.strerror(code), name)
        if Path(name).exists() and not Path(name).is_file():  # a pipe or a device
            continue
        if not os.access(path.parent, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), name)
        if path in taken:
            raise ValueError(f"{name} would be overwritten, and this command also uses it. Choose another output.")
        taken.append(path)


def check_csv_name(path: str | None) -> None:
    """Other programs go by the name, and would not open CSV under that of another format."""
    if path and path.lower().endswith(_OTHER_FORMATS):
        ending = path.rpartition(".")[2]
        raise BadParameter(
            f"the rows are written as CSV, not as {ending}. End the name in .csv.", param_hint="--output"
        )


def check_picture_name(path: str | None, flag: str) -> None:
    if path is not None and Path(path).suffix.lower() not in _PICTURE_FORMATS:
        raise BadParameter(f"the name must end in one of {', '.join(_PICTURE_FORMATS)}.", param_hint=flag)
