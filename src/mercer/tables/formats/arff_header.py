"""The header of an ARFF file, and the words that its lines are made of."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mercer.tables.decoding import Line
from mercer.tables.line_splitting import MAX_COLUMNS
from mercer.tables.notices import Notes, shown

QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]++)\s*(\S.*)", re.I)
_LEVELS = re.compile(rf"\{{((?:(?<=[{{,\s])(?:{QUOTED})|[^}}])*+)\}}")
_DATE_FORMAT = re.compile(rf"date\s+({QUOTED}|[^%]*)", re.I)
_VALUE = re.compile(rf" *+((?:{QUOTED})(?= *+(?:[,\t]|$))|[^,\t]*+) *+(\s*+,\s*+|\t\s*+|$)")
_WORD = re.compile(rf"{QUOTED}|[^\s,]+")
_KINDS = {"numeric": "number", "real": "number", "integer": "number", "date": "date", "string": "string"}
_ZEROS = {"number": "0", "date": "1970-01-01", "string": ""}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's SimpleDateFormat in strptime's terms: a whole run of letters, or else its letter.
_DATE_FIELDS = {"yy": "%y", "y": "%Y", "YY": "%y", "Y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d"}
_DATE_FIELDS |= {"D": "%j", "EEEE": "%A", "E": "%a", "H": "%H", "k": "%H", "h": "%I", "m": "%M", "s": "%S"}
_DATE_FIELDS |= {"S": "%f", "a": "%p", "z": "%Z", "Z": "%z", "X": "%z"}


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    zero: str
    """The value that a sparse row leaves out."""
    levels: frozenset[str] = frozenset()
    date_format: str | None = None
    bare_percent: bool = False
    """Whether a level such as 10% has no quotes, which Weka would take for a comment."""


def read_attributes(lines: Iterator[Line], notes: Notes) -> list[Attribute]:
    """Reads up to and including the line with @data."""
    attributes: list[Attribute] = []
    for number, text in lines:
        if text.lower().startswith("@relation"):
            continue
        if text.lower().startswith("@data") and attributes:
            return attributes
        match = _ATTRIBUTE.fullmatch(text)
        if not match:
            raise notes.error(f"expected @attribute NAME TYPE, found {shown(text)}", number)
        if len(attributes) == MAX_COLUMNS:
            raise notes.error(f"there are more columns than the limit of {MAX_COLUMNS:,}", number)
        name, declared = unquoted(match[1]), match[2]
        if declared.startswith("{"):
            attributes.append(_nominal(name, (number, declared), lines, notes))
            continue
        kind = _KINDS.get(re.split(r"[\s\[(%]", declared)[0].lower())
        if kind is None:
            raise notes.error(f"attributes of type {shown(declared)} cannot be read", number)
        form = _DATE_FORMAT.match(declared)
        attributes.append(
            Attribute(name, kind, _ZEROS[kind], date_format=form and _strptime(unquoted(form[1].strip())))
        )
    raise notes.error("the ARFF header has no @data line")


def _nominal(name: str, first: Line, lines: Iterator[Line], notes: Notes) -> Attribute:
    parts = [first[1]]
    while "}" not in parts[-1] and (more := next(lines, None)) and not more[1].startswith("@"):
        parts.append(more[1])
    match = _LEVELS.match(" ".join(parts))
    if not match:
        raise notes.error(f"the levels of {shown(name)} have no closing brace", first[0])
    words = split_values(match[1].strip())
    words = words if len(words) > 1 else split_words(match[1]) or [""]
    levels = frozenset(map(unquoted, [*words, match[1].strip()]))
    bare_percent = any("%" in word and word == unquoted(word) for word in words)
    return Attribute(name, "category", unquoted(words[0]), levels, bare_percent=bare_percent)


def _strptime(form: str) -> str | None:
    """None if a field has no counterpart."""
    parts = []
    for match in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", form):
        if match[2] and match[2] not in _DATE_FIELDS:
            return None
        literal = match[0] if match[1] is None else match[1] or "'"
        parts.append(_DATE_FIELDS.get(match[0], _DATE_FIELDS[match[2]]) if match[2] else literal.replace("%", "%%"))
    fields = [part for part in parts if part in _DATE_FIELDS.values()]
    return "".join(parts) if 0 < len(fields) == len(set(fields)) else None


def split_values(text: str) -> list[str]:
    """What commas or tabs set apart, still in its quotes. Spaces stay, as many files leave such values unquoted."""
    values = []
    for match in _VALUE.finditer(text):
        values.append(match[1].strip())
        if not match[2]:
            break
    return values


def split_words(text: str) -> list[str]:
    """As Weka splits: at any run of commas and blanks."""
    return _WORD.findall(text)


def unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), word[1:-1])
