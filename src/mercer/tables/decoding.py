"""From bytes to numbered lines."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain

import chardet

from mercer.arguments import argument
from mercer.tables.notices import Notes

MAX_LINE = 1 << 24  # characters
BLOCK = 1 << 20  # bytes that are decoded and split at once
HEAD = 1 << 26  # bytes from which the encoding is told; a longer file is not held in memory for that

Line = tuple[int, str]
"""A line's number and its text."""
Block = tuple[int, str]
"""Whole lines, joined by line feeds, and the number of the first."""


def encoding_of(head: bytes) -> str:
    """Name the encoding of a file that begins with these bytes."""
    # Among the code pages of DOS, old Macs and mainframes, a few Western accents would often find a better fit.
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(head, max_bytes=HEAD, encoding_era=era, compat_names=False)["encoding"]
    if encoding is None or encoding == "ascii":  # UTF-8 reads ASCII too, and whatever letters may follow the head
        return "utf-8"
    return encoding


def decode(chunks: Iterator[bytes], encoding: str, notes: Notes) -> Iterator[str]:
    """Yield the text in pieces. Any of LF, CRLF and CR becomes a line feed."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    for chunk in chain(chunks, [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            cause = f"this is not {encoding} text. Name the file's encoding with {argument('encoding')}"
            raise notes.error(cause, line) from None
        if line == 1:
            text = text.removeprefix("\ufeff")
        yield text
        line += text.count("\n")


def line_blocks(pieces: Iterator[str], skip_rows: int, notes: Notes) -> Iterator[Block]:
    """Regroup pieces of text into blocks of whole lines, leaving out the first `skip_rows` lines."""
    number = 1
    unfinished = ""
    for piece in pieces:
        if len(unfinished) + len(piece.partition("\n")[0]) > MAX_LINE:
            raise notes.error(f"the line is longer than the limit of {MAX_LINE:,} characters", number)
        text, line_feed, unfinished = (unfinished + piece).rpartition("\n")
        if not line_feed:
            continue
        count = text.count("\n") + 1
        skipped = max(skip_rows + 1 - number, 0)
        if skipped < count:
            yield number + skipped, text.split("\n", skipped)[-1]
        number += count
    if unfinished and number > skip_rows:
        yield number, unfinished


def lines_of(blocks: Iterable[Block]) -> Iterator[Line]:
    """Yield each line of the blocks with its number."""
    for number, text in blocks:
        yield from enumerate(text.split("\n"), number)
