"""Opening a table of any format. The content tells the format; the name does not matter."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import pandas as pd

from mercer.files import DataError, PathLike, open_input
from mercer.libsvm.data import looks_like_libsvm, read_rows
from mercer.libsvm.rows import Rows
from mercer.tables import workbook
from mercer.tables.arff import arff_batches, looks_like_arff
from mercer.tables.delimited import split_lines
from mercer.tables.layout import batches
from mercer.tables.options import Expected, Notes, Options, listed, shown
from mercer.tables.parser import Parser
from mercer.tables.text import read_lines, wide_encoding

_HEAD = 1 << 20
_DESCRIPTIONS = {",": "CSV", ";": "CSV with semicolons", "\t": "tab-separated", " ": "space-separated", "": "text"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


@dataclass
class Source:
    """An open table: frames of cells indexed by line number, or else blocks of LIBSVM rows."""

    description: str
    parser: Parser
    frames: Iterator[pd.DataFrame] = field(default_factory=lambda: iter(()))
    blocks: Iterator[Rows] | None = None
    declared: dict[str, str] = field(default_factory=dict)
    """The kinds of column that the file itself states."""

    @property
    def notes(self) -> Notes:
        return self.parser.notes


@contextmanager
def open_table(
    path: PathLike, options: Options, expected: Expected | None = None, *, whole: bool = False, labelled: bool = True
) -> Iterator[Source]:
    """With `whole` there is one frame, and otherwise a stream of them. `labelled` concerns LIBSVM rows."""
    expected = expected or Expected()
    parser = Parser(notes := Notes(path), options, expected)
    with ExitStack() as stack:
        stream = stack.enter_context(open_input(path))
        head = stream.read(_HEAD)
        if head.startswith(b"PK\x03\x04"):
            head, stream = _unzipped(head, stream, notes)
        kind = options.format or _format(head, options, notes)
        if options.sheet is not None and kind != "xlsx":
            raise notes.error("--sheet was given, but this is not a workbook")
        if kind == "xlsx":
            notes.unit = "row"
            parser.separator = "\t"
            sheet, rows = workbook.sheet_rows(head + stream.read(), options.sheet, expected, notes)
            yield Source(f"sheet {shown(sheet)}", parser, batches(rows, options, expected, notes, whole))
            return
        if kind == "parquet":
            from mercer.tables.parquet import parquet_batches

            notes.unit = "row"
            on_disk = isinstance(stream, io.BufferedReader) and os.fspath(path) != "-" and stream.seekable()
            yield Source("Parquet", parser, parquet_batches(stream if on_disk else head + stream.read(), notes, whole))
            return
        stream = io.BufferedReader(_Chained(_blocks(head, stream)))
        if kind == "libsvm":
            if options.encoding or options.skip_rows or wide_encoding(head):
                lines = read_lines(stream, options.encoding, notes)
                recoded = (f"{text if n > options.skip_rows else ''}\n".encode() for n, text in lines)
                stream = io.BufferedReader(_Chained(recoded))
            yield Source("LIBSVM", parser, blocks=read_rows(path, stream, require_labels=labelled))
            return
        lines = (line for line in read_lines(stream, options.encoding, notes) if line[0] > options.skip_rows)
        if kind == "arff":
            declared, frames = arff_batches(lines, notes, whole)
            yield Source("ARFF", parser, frames, declared=declared)
            return
        parser.separator, rows = split_lines(lines, options.separator, expected, notes)
        description = _DESCRIPTIONS.get(parser.separator, f"separated by {shown(parser.separator)}")
        yield Source(description, parser, batches(rows, options, expected, notes, whole))


def _format(head: bytes, options: Options, notes: Notes) -> str:
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "xlsx"
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        raise notes.error("this is a tar archive. Unpack the table first, or pipe it in with tar -xOf ARCHIVE TABLE")
    text = head.decode(options.encoding or wide_encoding(head) or "utf-8", "replace").removeprefix("\ufeff")
    start = text[:4096].replace("\0", "") or text[:4096]
    if (
        head.startswith((b"%PDF", b"\x28\xb5\x2f\xfd", b"\x93NUMPY"))
        or sum(c < "\b" for c in start) > len(start) / 100 + 2
    ):
        raise notes.error(
            "this is not a table. CSV, xlsx, Parquet, ARFF and LIBSVM are read, also in gzip, bzip2, xz or zip"
        )
    if text.startswith("svm_type "):
        raise notes.error("this is a LIBSVM model, where a table was expected")
    if options.separator is not None:
        return "csv"
    text = text.split("\n", options.skip_rows)[-1]
    return "arff" if looks_like_arff(text) else "libsvm" if looks_like_libsvm(text) else "csv"


def _unzipped(head: bytes, stream: IO[bytes], notes: Notes) -> tuple[bytes, IO[bytes]]:
    """A workbook as it is, or the one file in a zip archive."""
    content = head + stream.read(workbook.MAX_UNPACKED)
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if workbook.is_workbook(archive):
            workbook.check_workbook(archive, notes)
            return content, io.BytesIO()
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if any(name.endswith(".npy") for name in names):
            raise notes.error("this is a model or an archive of arrays, where a table was expected")
        if len(names) != 1:
            raise notes.error(f"a zip archive must hold one table, and this holds {listed(names) or 'nothing'}")
        if archive.getinfo(names[0]).file_size > workbook.MAX_UNPACKED:
            raise notes.error(f"the archive unpacks to more than {workbook.MAX_UNPACKED >> 30} GiB. Unpack it first")
        content = archive.read(names[0])
    except DataError:
        raise
    except _ZIP_ERRORS as error:
        raise notes.error(f"the workbook or zip archive is damaged or cut short ({error})") from None
    return content[:_HEAD], io.BytesIO(content[_HEAD:])


def _blocks(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    yield head
    while block := stream.read(_HEAD):
        yield block


class _Chained(io.RawIOBase):
    """A stream over blocks of bytes. Standard input cannot be rewound after a look at its start."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks, self.rest = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.blocks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size
