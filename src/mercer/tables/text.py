"""From bytes in an unknown encoding to numbered lines."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from typing import IO

from mercer.tables.options import Notes

MAX_LINE = 1 << 24  # characters
_BLOCK = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LEGACY = ["cp1251", "cp1250", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "cp950"]

Lines = Iterator[tuple[int, str]]


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if a byte-order mark or the pattern of zero bytes shows it."""
    if marked := next((name for mark, name in _MARKS.items() if head.startswith(mark)), None):
        return marked
    even, odd = head[0:4096:2], head[1:4096:2]
    for name, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if high.count(0) > len(high) / 2 and low.count(0) <= len(low) / 20:
            return name
    return None


def read_lines(stream: IO[bytes], encoding: str | None, notes: Notes) -> Lines:
    """Each line with its number. Any of LF, CRLF and CR ends a line, and nothing else does."""
    block = stream.read(_BLOCK)
    encoding = encoding or wide_encoding(block)
    open_to_guess = encoding is None
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    number, rest = 1, ""
    while True:
        held = decoder.getstate()[0]
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            sound = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            if not (open_to_guess and sound.isascii()) and not (open_to_guess and _is_legacy(block)):
                line = number + sound.decode(encoding or "utf-8", "ignore").count("\n")
                cause = f"this is not {encoding or 'UTF-8'} text. Name the file's encoding with --encoding"
                raise notes.error(cause, line) from None
            block, open_to_guess = held + block, False
            encoding = _guess_encoding(block)
            notes.add(f"the file is not UTF-8, and is read as {encoding}; if letters look wrong, give --encoding")
            decoder = codecs.getincrementaldecoder(encoding)()
            continue
        open_to_guess = open_to_guess and text.isascii()
        text = (rest + text).removeprefix("\ufeff" if number == 1 else "")
        undecided = "\r" if block and text.endswith("\r") else ""  # half of a CRLF, perhaps
        lines = text.removesuffix(undecided).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        if len(lines[0]) > MAX_LINE:
            raise notes.error(f"the line is longer than the limit of {MAX_LINE:,} characters", number)
        rest = lines.pop() + undecided if block else ""
        yield from enumerate(lines, number)
        if not block:
            return
        number, block = number + len(lines), stream.read(_BLOCK)


def _is_legacy(block: bytes) -> bool:
    """Whether the bytes that happen to be valid UTF-8 are too few for the text to be damaged UTF-8."""
    text = block.decode("utf-8", "replace")
    invalid = text.count("\ufffd")
    return invalid > len(text) - len(text.encode("ascii", "ignore")) - invalid


def _guess_encoding(block: bytes) -> str:
    runs = re.findall(rb"[\x80-\xff]+", block)
    western = "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", block) else "cp1252"
    # Western accents stand alone among ASCII letters, and are too few for statistics to go by.
    if western == "cp1252" and sum(len(run) > 2 for run in runs) <= len(runs) / 4:
        return western
    from charset_normalizer import from_bytes

    telling = [line for line in block.splitlines()[:-1] or [block] if not line.isascii()][:500]
    best = from_bytes(b"\n".join(telling), cp_isolation=_LEGACY).best()
    return best.encoding if best and telling else western
