"""Opening a table of any format. The content tells the format; the name does not matter."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
from typing import IO

import pandas as pd

from mercer.arguments import argument
from mercer.checks import check_choice
from mercer.files import PathLike, open_input
from mercer.tables import decoding
from mercer.tables.formats import FORMATS, workbook
from mercer.tables.formats.base import Input
from mercer.tables.formats.base import Source as Source
from mercer.tables.notices import Notes, listed
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.sequence_labels import with_labels
from mercer.tables.values.parser import Parser


@contextmanager
def open_table(
    path: PathLike,
    options: ReadOptions,
    expected: Expected | None = None,
    *,
    whole: bool = False,
    labelled: bool = True,
) -> Iterator[Source]:
    """With `whole` there is one frame, and otherwise a stream of them. `labelled` concerns LIBSVM rows."""
    check_choice("format", options.format, (*FORMATS, None))
    notes, piped = Notes(path), os.fspath(path) == "-"
    folder = not piped and os.path.isdir(path) and options.format in (None, "parquet", "fasta", "fastq")
    with nullcontext(io.BytesIO()) if folder else open_input(path) as stream:
        head = stream.read(decoding.HEAD)
        if head.startswith(b"PK\x03\x04"):
            head, stream = _unzipped(head, stream, notes)
        on_disk = folder or (isinstance(stream, io.BufferedReader) and not piped and stream.seekable())
        place = os.fspath(path) if on_disk else None
        file = Input(head, stream, options, expected or Expected(), notes, whole, labelled, place)
        name = options.format or next((name for name, module in FORMATS.items() if module.recognises(file)), None)
        if name is None:
            raise notes.error(_what_it_is(file))
        if options.sheet is not None and name != "xlsx":
            raise notes.error(f"{argument('sheet')} was given, but this is not a workbook")
        source = FORMATS[name].read(file)
        yield source if options.labels is None else with_labels(source, partial(_labels, options.labels, options))


def _labels(path: PathLike, options: ReadOptions, header: bool | None) -> tuple[pd.DataFrame, Parser]:
    with open_table(path, ReadOptions(header=header, missing=options.missing), whole=True) as source:
        if source.blocks is not None:
            raise source.notes.error("these are LIBSVM rows, where a table of identifiers and labels was expected")
        return next(source.frames), source.parser


def _what_it_is(file: Input) -> str:
    if file.has_tar_mark:
        return "this is a tar archive. Unpack the table first, or pipe it in with tar -xOf ARCHIVE TABLE"
    if file.is_libsvm_model:
        return "this is a LIBSVM model, where a table was expected"
    return f"this is not a table. The formats read are {', '.join(FORMATS)}, also in gzip, bzip2, xz or zip"


def _unzipped(head: bytes, stream: IO[bytes], notes: Notes) -> tuple[bytes, IO[bytes]]:
    """A workbook as it is, or the one file in a zip archive."""
    pieces = iter(partial(stream.read, decoding.BLOCK), b"")  # one read would reserve all that it asks for
    content = b"".join([head, *islice(pieces, workbook.MAX_UNPACKED // decoding.BLOCK + 1)])
    with workbook.zip_errors(notes):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if workbook.is_workbook(archive):
            return content, io.BytesIO()
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if any(name.endswith(".npy") for name in names):
            raise notes.error("this is a model or an archive of arrays, where a table was expected")
        if len(names) != 1:
            raise notes.error(f"a zip archive must hold one table, and this holds {listed(names) or 'nothing'}")
        if archive.getinfo(names[0]).file_size > workbook.MAX_UNPACKED:
            raise notes.error(f"the archive unpacks to more than {workbook.MAX_UNPACKED >> 30} GiB. Unpack it first")
        member = io.BytesIO(archive.read(names[0]))
    return member.read(decoding.HEAD), member
