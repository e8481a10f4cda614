"""Parsing rows of the form ``number … index:value …``, which LIBSVM's data and model files share.

A block of lines is parsed as arrays. Only a block that fails is read line by line, to find the words for its fault.
"""

from __future__ import annotations

import codecs
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
from scipy import sparse

from mercer.files import PathLike, data_error

MAX_INDEX = 100_000_000
MAX_LINE_BYTES = 64 << 20
_BLOCK_BYTES = 1 << 20
_FEW_WORDS = 10_000

NUMBER = re.compile(rb"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_LINE_END = re.compile(rb"[\r\n]")
_COMMENT = re.compile(rb"#[^\n]*")
_QUERY = re.compile(rb"[ \t]qid:-?\d+(?=\s)")
_NO_BREAK_SPACE, _END_OF_FILE_MARK = "\N{NO-BREAK SPACE}".encode(), b"\x1a"


@dataclass(frozen=True)
class LibsvmRows:
    leading: np.ndarray
    """Rows × the numbers before the features: a label, or a support vector's coefficients. NaN if left out."""
    words: pa.Array
    """Those numbers as they were spelled."""
    features: sparse.csr_array
    """Column j holds index j. Zeros that were written out are kept."""
    lines: np.ndarray


def blocks(stream: IO[bytes], path: PathLike, warn_if_cut: bool = False) -> Iterator[tuple[bytes, int]]:
    """Whole lines that end in a line feed, a block at a time, with the number of the block's first line."""
    rest, line = bytearray(), 1
    for piece in _pieces(stream):
        searched = max(len(rest) - 1, 0)
        rest += piece
        # A final carriage return may be half of a CRLF.
        end = max(rest.rfind(b"\n", searched), rest.rfind(b"\r", searched, -1)) + 1
        if len(rest) > MAX_LINE_BYTES and not _LINE_END.search(rest, 0, MAX_LINE_BYTES + 1):
            raise data_error(path, f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MB", line)
        if end:
            text, rest = _plain(bytes(rest[:end])), rest[end:]
            yield text, line
            line += text.count(b"\n")
    if rest := rest.removesuffix(_END_OF_FILE_MARK):
        yield _plain(bytes(rest) + b"\n"), line
        if warn_if_cut and not rest.endswith(b"\r"):
            warnings.warn(str(data_error(path, "the last line does not end, so it may be cut short")), stacklevel=2)


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """The stream's text as UTF-8. Windows PowerShell redirects output as UTF-16."""
    piece = stream.read(_BLOCK_BYTES)
    wide = piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16")("replace")
    while piece:
        yield decoder.decode(piece).encode() if wide else piece
        piece = stream.read(_BLOCK_BYTES)


def _plain(text: bytes) -> bytes:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not text.isascii():  # joined files have byte-order marks in the middle
        text = text.replace(codecs.BOM_UTF8, b"").replace(_NO_BREAK_SPACE, b" ")
    return text


def parse_rows(text: bytes, path: PathLike, first_line: int, n_leading: int = 1, optional: bool = False) -> LibsvmRows:
    """Parse one of `blocks`. With `optional`, a row may lack its leading numbers."""
    if b"#" in text:
        text = _COMMENT.sub(b"", text)
    if b"q" in text:
        text = _QUERY.sub(b"", text)
    if rows := _parse(text, first_line, n_leading, optional):
        return rows
    for number, line in enumerate(text.split(b"\n"), first_line):
        if cause := _fault(line, n_leading, optional):
            raise data_error(path, cause, number)
    raise data_error(path, "a row from here on is not of the form 'label index:value …'", first_line)


def _parse(text: bytes, first_line: int, n_leading: int, optional: bool) -> LibsvmRows | None:
    """None if anything is wrong."""
    chars = np.frombuffer(text, np.uint8)
    colons = chars == ord(":")
    inside = ~(colons | (chars == ord(" ")) | (chars - np.uint8(ord("\t")) < 5))
    edges = np.flatnonzero(np.diff(inside, prepend=False))
    starts, ends = edges[::2], edges[1::2]
    is_index = colons[ends]
    is_value = np.roll(is_index, 1)
    is_leading = ~(is_index | is_value)
    if np.count_nonzero(colons) != np.count_nonzero(is_index) or (is_index & is_value).any():
        return None

    line_starts = np.searchsorted(starts, np.flatnonzero(chars == ord("\n")))
    lines = np.flatnonzero(np.diff(line_starts, prepend=0))
    bounds = np.concatenate([[0], line_starts[lines]])
    firsts, sizes = bounds[:-1], np.diff(bounds)
    counts = np.where(is_index[firsts] & optional, 0, n_leading)
    if is_value[firsts].any() or (sizes < counts).any():
        return None
    places = (firsts[counts > 0, None] + np.arange(n_leading)).ravel()
    if not np.array_equal(places, np.flatnonzero(is_leading)):
        return None

    offsets = np.concatenate([[0], np.cumsum(ends - starts)])
    words = pa.LargeStringArray.from_buffers(len(starts), pa.py_buffer(offsets), pa.py_buffer(chars[inside]))
    try:
        numbers = np.frombuffer(words.cast(pa.float64()).buffers()[1], count=len(words)) if len(words) else np.empty(0)
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return None
    indices = numbers[is_index]
    if not np.isfinite(numbers).all() or not ((indices >= 0) & (indices <= MAX_INDEX)).all():
        return None
    columns, row_starts = indices.astype(np.int32), np.concatenate([[0], np.cumsum((sizes - counts) // 2)])
    shape = len(lines), int(columns.max(initial=-1)) + 1
    features = sparse.csr_array((numbers[is_value], columns, row_starts.astype(np.int32)), shape)
    if (columns != indices).any() or not features.has_canonical_format:
        return None
    leading = np.full((len(lines), n_leading), np.nan)
    leading[counts > 0] = numbers[places].reshape(-1, n_leading)
    chosen = pa.Array.from_buffers(pa.int64(), len(places), [None, pa.py_buffer(places.astype(np.int64))])
    return LibsvmRows(leading, words.take(chosen), features, lines + first_line)


def _fault(line: bytes, n_leading: int, optional: bool) -> str | None:
    """What is wrong with one line."""
    words = re.sub(rb":\s+(?=[^\s:]+(\s|$))", b":", line).split()
    if not words:
        return None
    if optional and b":" in words[0]:
        n_leading = 0
    name = "label" if n_leading == 1 else "coefficient"
    leading = [word for word in words[:n_leading] if b":" not in word]
    if len(leading) < n_leading:
        wanted = "a label" if n_leading == 1 else f"{n_leading} coefficients"
        return f"the row must begin with {wanted}, but begins with {quoted(b' '.join(words[:n_leading]))}"
    for word in leading:
        if cause := number_fault(word):
            return f"the {name} {cause}"
    previous = -1.0
    for word in _suspects(words[n_leading:]):
        index, colon, value = word.partition(b":")
        if not (index and colon and value) or b":" in value:
            return f"{quoted(word)} is not of the form index:value"
        if not NUMBER.fullmatch(index) or float(index) < 0 or (float(index) <= MAX_INDEX and float(index) % 1):
            return f"the index in {quoted(word)} is not a whole number of at least 0"
        if float(index) > MAX_INDEX:
            return f"the index in {quoted(word)} is above the limit of {MAX_INDEX:,}"
        if cause := number_fault(value):
            return f"at index {float(index):.0f}, the value {cause}"
        if float(index) <= previous:
            return f"index {float(index):.0f} follows index {previous:.0f}, but indices must rise along a row"
        previous = float(index)
    return None


def _suspects(pairs: list[bytes]) -> list[bytes]:
    """The first stretch of a long row that holds a fault. Stretches overlap, for the order of the indices."""
    if len(pairs) <= _FEW_WORDS:
        return pairs
    stretches = (pairs[first : first + _FEW_WORDS + 1] for first in range(0, len(pairs), _FEW_WORDS))
    return next((words for words in stretches if not _parse(b" ".join([b"0", *words, b"\n"]), 1, 1, False)), [])


def number_fault(word: bytes) -> str | None:
    """Why a word is no finite number, as the end of a sentence."""
    if NUMBER.fullmatch(word):
        return None if math.isfinite(float(word)) else f"{quoted(word)} is too large for a float"
    if word.lower().lstrip(b"+-") in (b"nan", b"inf", b"infinity"):
        return f"{quoted(word)} is not a finite number"
    return f"{quoted(word)} is not a number" + (" (the format has no commas)" if b"," in word else "")


def quoted(word: bytes) -> str:
    """Users' text in a message: short, and with no control characters."""
    return repr(word[:40].decode(errors="replace") + ("…" if len(word) > 40 else ""))


def stack(parts: list[sparse.csr_array]) -> sparse.csr_array:
    """One matrix as wide as the widest part."""
    width = max(part.shape[1] for part in parts)
    return sparse.vstack([widened(part, width) for part in parts], format="csr")


def widened(X: sparse.csr_array, width: int, shift: int = 0) -> sparse.csr_array:
    """The same entries in a matrix of another width, moved `shift` columns to the right."""
    return sparse.csr_array((X.data, X.indices + shift if shift else X.indices, X.indptr), (X.shape[0], width))
