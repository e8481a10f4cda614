"""LIBSVM's data files, which `mercer.libsvm` parses."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

from mercer.libsvm.data import looks_like_libsvm, read_rows
from mercer.tables.formats.base import Input, Source


def recognises(file: Input) -> bool:
    return file.options.separator is None and not file.is_libsvm_model and looks_like_libsvm(file.start)


def read(file: Input) -> Source:
    # The parser takes bytes, and is fastest if they come as they are.
    as_they_are = not (file.options.encoding or file.options.skip_rows or b"\0" in file.head)
    stream = io.BufferedReader(_Chained(file.chunks() if as_they_are else _recoded(file)))
    blocks = read_rows(file.notes.path or "", stream, require_labels=file.labelled)
    return Source("LIBSVM", file.parser(), blocks=blocks)


def _recoded(file: Input) -> Iterator[bytes]:
    """Skipped lines stay as empty ones, so that the others keep their numbers."""
    following = 1
    for number, text in file.blocks():
        yield b"\n" * (number - following) + text.encode() + b"\n"
        following = number + text.count("\n") + 1


class _Chained(io.RawIOBase):
    """A stream over chunks of bytes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks, self.rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.chunks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size
