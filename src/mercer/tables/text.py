"""From bytes to numbered lines."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterable, Iterator

from mercer.arguments import argument
from mercer.tables.options import Notes

MAX_LINE = 1 << 24  # characters
BLOCK = 1 << 20  # bytes

# Every further code page costs Western files, whose few accents are letters there too: "España" passes for Cyrillic.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp932", "cp949", "gb18030")
_BEYOND_ASCII = re.compile(rb"[\0\x80-\xff]")

Line = tuple[int, str]
"""A line's number and its text."""
Block = tuple[int, str]
"""Whole lines, joined by line feeds, and the number of the first."""


def encoding_of(content: bytes) -> str | None:
    """None if the bytes do not tell, as ASCII does not."""
    first = _BEYOND_ASCII.search(content)
    if not first:
        return None
    import chardet

    # chardet weighs the start of what it gets. The cut keeps wide characters whole, and drops DOS's end mark.
    sample = content[max(first.start() - 64, 0) // 4 * 4 :].removesuffix(b"\x1a")
    return chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS, compat_names=False)["encoding"]


def decode(chunks: Iterator[bytes], encoding: str | None, notes: Notes) -> Iterator[str]:
    """The text in pieces. Any of LF, CRLF and CR becomes a line feed."""
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line, chunk = 1, next(chunks, b"")
    while chunk:
        following = next(chunks, b"")
        if not encoding and (not chunk.isascii() or b"\0" in chunk) and (encoding := encoding_of(chunk + following)):
            decoder = codecs.getincrementaldecoder(encoding)()
            if not encoding.startswith("utf"):
                cure = f"if letters look wrong, give {argument('encoding')}"
                notes.add(f"the file is not UTF-8, and is read as {encoding}; {cure}")
        try:
            text = newlines.decode(decoder.decode(chunk, not following), not following)
        except UnicodeError as error:
            sound = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            cause = f"this is not {encoding or 'utf-8'} text. Name the file's encoding with {argument('encoding')}"
            raise notes.error(cause, line + sound.count(b"\n")) from None
        yield text.removeprefix("\ufeff") if line == 1 else text
        line, chunk = line + text.count("\n"), following


def line_blocks(pieces: Iterator[str], skip_rows: int, notes: Notes) -> Iterator[Block]:
    """The lines after the first `skip_rows`."""
    number, rest = 1, ""
    for piece in pieces:
        if len(rest) + len(piece.partition("\n")[0]) > MAX_LINE:
            raise notes.error(f"the line is longer than the limit of {MAX_LINE:,} characters", number)
        text, ended, rest = (rest + piece).rpartition("\n")
        if ended:
            following = number + text.count("\n") + 1
            if following > skip_rows + 1:
                yield max(number, skip_rows + 1), text.split("\n", max(skip_rows + 1 - number, 0))[-1]
            number = following
    if rest and number > skip_rows:
        yield number, rest


def lines_of(blocks: Iterable[Block]) -> Iterator[Line]:
    for number, text in blocks:
        yield from enumerate(text.split("\n"), number)
