"""CSV and its relatives: text in which some character sets the cells apart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile, islice

from mercer.tables.batching import batches
from mercer.tables.cells import name_key
from mercer.tables.decoding import Block, Line, lines_of
from mercer.tables.formats.base import Input, Source
from mercer.tables.line_splitting import MAX_CELL_LINES, split_blocks, split_lines
from mercer.tables.notices import Notes, shown
from mercer.tables.values.numbers import read_number

_SEPARATORS = ("\t", ";", "|", ",", " ")  # the less often a character is part of a value, the earlier
_DESCRIPTIONS = {",": "CSV", ";": "CSV with semicolons", "\t": "tab-separated", " ": "space-separated", "": "text"}
_SAMPLE = 300  # rows
_SAMPLE_SIZE = 1 << 22  # characters


def recognises(file: Input) -> bool:
    """Any text will do, but for a LIBSVM model and a tar archive, which is mostly the text that it holds."""
    if file.head.startswith((b"%PDF", b"\x28\xb5\x2f\xfd", b"\x93NUMPY")) or file.is_libsvm_model:
        return False
    if file.has_tar_mark and b"\0" in file.head[:257]:
        return False
    start = file.start[:4096].replace("\0", "") or file.start[:4096]
    return sum(character < "\b" for character in start) <= len(start) / 100 + 2


def read(file: Input) -> Source:
    blocks, separator = file.blocks(), file.options.separator
    first = _first_blocks(blocks)
    line, _, rest = first[0][1].partition("\n") if first else ("", "", "")
    if told := re.fullmatch(r'"?sep=(.)"?\s*', line):  # Excel's own hint
        separator = told[1] if separator is None else separator
        first[0] = first[0][0] + 1, rest
    if separator is None:
        if re.match(r'\s*(\[\s*[{\[]|\{\s*"|<\?xml|<!doctype|<html)', line, re.I):
            raise file.notes.error("this looks like JSON, XML or HTML. Save the table as CSV, xlsx or Parquet")
        head = list(islice(dropwhile(lambda line: not line[1].strip(), lines_of(first)), MAX_CELL_LINES + _SAMPLE))
        separator = _find_separator([line for line in head if len(line[1]) < 1 << 20] or head[:1], file)
    rows = split_blocks(chain(first, blocks), separator, file.notes)
    frames = batches(rows, file.options, file.expected, file.notes, file.whole, text=True)
    return Source(_DESCRIPTIONS.get(separator, f"separated by {shown(separator)}"), file.parser(separator), frames)


def _first_blocks(blocks: Iterator[Block]) -> list[Block]:
    """Enough of the text to show its separator."""
    first, lines, size = [], 0, 0
    for number, text in dropwhile(lambda block: not block[1].strip(), blocks):
        first.append((number, text))
        lines, size = lines + text.count("\n") + 1, size + len(text)
        if lines >= _SAMPLE or (size >= _SAMPLE_SIZE and lines > 2):
            break
    return first


def _find_separator(head: list[Line], file: Input) -> str:
    expected = file.expected
    first = next((text for _, text in head if text.strip()), "")
    if len(expected.kinds) == 1 and name_key(first.strip('" ')) in map(name_key, expected.kinds):
        return ""
    present = [separator for separator in _SEPARATORS if any(separator in text for _, text in head[:_SAMPLE])]
    scores = {separator: _score(head, separator, file.notes) for separator in present}
    best = max(scores, key=scores.__getitem__, default="")
    one_text = len(expected.kinds) == 1 and "text" in expected.kinds.values()
    return best if best and scores[best] > (0.75 if one_text else 0.4) else ""


def _score(head: list[Line], separator: str, notes: Notes) -> float:
    """High if nearly all rows split into as many cells, which do not look as if they should be split further."""
    rows = [cells for _, cells in islice(split_lines(head, separator, notes), _SAMPLE) if "".join(cells).strip()]
    rows = [cells for cells in rows if not cells[0].startswith(("#", "```"))] or rows
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0.0
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    cells = [cell.strip() for row in [row for row in rows if len(row) == width][-20:] for cell in row[:100]]
    words = [cell for cell in cells if not read_number(cell)]
    unsplit = sum(bool(re.search(r'[\t;|,]|^"|^\d+ +\d+$', word)) for word in words) / len(cells)
    share = count / len(rows)
    if separator == " ":  # sentences split on spaces too, and so does "a, b"
        return 0.0 if share < 0.6 or (len(words) == len(cells) and len(rows) < 10) else share - 0.1 - unsplit
    # Under a title of one cell, "1,5" is a number and not two.
    if separator == "," and width == 2 and len(rows[0]) == 1 and all(read_number(",".join(row)) for row in rows[1:]):
        return 0.0
    return share - unsplit / 4
