"""The words of a text, counted as `BagOfWords` counts them.

ONNX can split a string at a given separator, and lower the case of ASCII. It cannot look at single characters, fold
the case of other letters or compose accents. So a pattern first tells whether a text needs any of that. One that does
gets NaN, and never other words than Mercer's.
"""

from __future__ import annotations

import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from mercer.export.graph import Slabs
from mercer.export.symbols import INTEGER, TEXT, TRUTH, Value, looked_up, node, nodes

SEPARATORS = "‘’‚“”„«»\N{EN DASH}—…•·¿¡€£¥°。，、\N{NO-BREAK SPACE}" + string.punctuation + "\t\r\n "
"""Each takes five nodes. The commonest comes last, so that the others have few pieces to look through."""
_FILLER = "\x7f"  # a piece that keeps the list of pieces from being empty. No text that is counted has it
_CASED_OR_COMPOSED = 0x30000  # Unicode has no such character beyond this
_JOINING_JAMO = range(0x1161, 0x11C3)  # Korean vowels and final consonants, which compose by rule and not by table


def word_counts(texts: Value, vocabulary: Sequence[str], binary: bool) -> Value:
    """Rows × (words + 1), from a column of strings.

    The last column is the length of the counts of all other words together, since those count towards k(x, x) alone.
    """
    loop = Slabs(texts.graph, size=1)
    text = loop.part(texts).reshape(-1)
    pieces = node("StringNormalizer", text, case_change_action="LOWER", locale="C")
    pieces = node("Concat", pieces, loop.constant([_FILLER], TEXT), axis=0)
    for separator in SEPARATORS:
        pieces = _split(pieces, separator)
    words, _, _, counts = nodes("Unique", [pieces], [((1,), TEXT), *[((1,), INTEGER)] * 3])

    # The filler's count goes to a column of its own at the end, and −1 for an unknown word is the one after that.
    size = len(vocabulary)
    places = looked_up(words, {word: place for place, word in enumerate([*vocabulary, _FILLER])})
    counts = 1 * (counts > 0) if binary else 1 * counts
    sums = np.where(places < 0, counts * counts, counts).reshape(1, -1).added_at(places.reshape(1, -1), size + 2)
    is_unfit = node("RegexFullMatch", text, dtype=TRUTH, pattern=_unfit_texts())
    others = np.where(is_unfit[:, None], np.nan, np.sqrt(sums[:, [size + 1]]))
    return loop.joined([np.hstack([sums[:, :size], others])])[0]


def _split(pieces: Value, separator: str) -> Value:
    """The parts of all the pieces, without the empty ones."""
    padded, _ = nodes("StringSplit", [pieces], [((1, 1), TEXT), ((1,), INTEGER)], delimiter=separator)
    parts = padded.reshape(-1)
    return parts.compress(~node("Equal", parts, parts.graph.constant("", TEXT), dtype=TRUTH), 0)


@cache
def _unfit_texts() -> str:
    """An RE2 pattern for a text with another separator, a letter to fold that is not ASCII, or an accent to compose."""
    changed = list(map(chr, _JOINING_JAMO))
    bases: dict[str, list[str]] = defaultdict(list)
    for char in map(chr, range(0x80, _CASED_OR_COMPOSED)):
        if unicodedata.normalize("NFC", char.casefold()) != char:
            changed.append(char)
        elif len(parts := unicodedata.decomposition(char).split()) == 2 and not parts[0].startswith("<"):
            base, accent = (chr(int(part, 16)) for part in parts)
            bases[accent] += [base, base.upper()[0]]
    composed = "|".join(f"[{_escaped(own)}]{_escaped(accent)}" for accent, own in bases.items())
    return rf"(?s).*([^\pL\pM\pN{_escaped(SEPARATORS)}]|[{_escaped(changed)}]|{composed}).*"


def _escaped(chars: Iterable[str]) -> str:
    return "".join(f"\\x{{{ord(char):x}}}" for char in chars)
