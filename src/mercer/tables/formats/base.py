"""What a format's reader is given, and what it returns."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO

import pandas as pd

from mercer.arguments import argument
from mercer.libsvm.rows import LibsvmRows
from mercer.tables import decoding
from mercer.tables.notices import Notes
from mercer.tables.options import Expected, ReadOptions
from mercer.tables.values.parser import Parser

MAX_DENSE_CELLS = 500_000_000  # that sparse rows may fill


@dataclass
class Input:
    """A file whose start can be looked at before it is read, though standard input cannot be rewound."""

    head: bytes
    """The first `decoding.HEAD` bytes, which `rest` continues."""
    rest: IO[bytes]
    options: ReadOptions
    expected: Expected
    notes: Notes
    whole: bool
    """Whether one frame is wanted, and not a stream of them."""
    labelled: bool
    """Whether LIBSVM rows must have labels."""
    on_disk: str | None
    """The path of a folder, or of a file that is not compressed."""

    @cached_property
    def encoding(self) -> str:
        """The encoding that the user named, or else the one that the head shows."""
        return self.options.encoding or decoding.encoding_of(self.head)

    @cached_property
    def start(self) -> str:
        """The first block as text, without the lines to skip. It is good for telling formats apart."""
        start = self.head[: decoding.BLOCK].decode(self.encoding, "replace")
        return start.removeprefix("\ufeff").split("\n", self.options.skip_rows)[-1]

    @property
    def has_tar_mark(self) -> bool:
        return self.head[257:263] in (b"ustar\0", b"ustar ")

    @property
    def is_libsvm_model(self) -> bool:
        return self.start.startswith("svm_type ")

    def content(self) -> bytes:
        return self.head + self.rest.read()

    def chunks(self) -> Iterator[bytes]:
        """Yield all the bytes, a block at a time."""
        for stream in (io.BytesIO(self.head), self.rest):
            while chunk := stream.read(decoding.BLOCK):
                yield chunk

    def blocks(self) -> Iterator[decoding.Block]:
        """Give the text in blocks of whole lines. A code page is only ever a guess, so it gets a notice."""
        if not self.options.encoding and not self.encoding.startswith("utf"):
            cure = f"if letters look wrong, give {argument('encoding')}"
            self.notes.add(f"the file is not UTF-8, and is read as {self.encoding}; {cure}")
        pieces = decoding.decode(self.chunks(), self.encoding, self.notes)
        return decoding.line_blocks(pieces, self.options.skip_rows, self.notes)

    def parser(self, separator: str = ",", has_nulls: bool = False) -> Parser:
        return Parser(self.notes, self.options, self.expected, separator, has_nulls)


@dataclass
class Source:
    """An open table: frames of cells indexed by line number, or else blocks of LIBSVM rows."""

    description: str
    parser: Parser
    frames: Iterator[pd.DataFrame] = field(default_factory=lambda: iter(()))
    blocks: Iterator[LibsvmRows] | None = None
    declared: dict[str, str] = field(default_factory=dict)
    """The kinds of column that the file itself states."""
    roles: dict[str, str] = field(default_factory=dict)
    """The kinds that a model should give to columns, where the format settles them."""

    @property
    def notes(self) -> Notes:
        return self.parser.notes
