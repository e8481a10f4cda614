"""FASTA and FASTQ: a row for each record. A folder holds one file for each class."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from mercer.files import open_input
from mercer.tables import decoding
from mercer.tables.formats.base import Input, Source
from mercer.tables.notices import Notes, shown

ID, SEQUENCE, LABEL = "id", "sequence", "label"
_ROLES = {ID: "ignore", "description": "ignore", "quality": "ignore", SEQUENCE: "sequence"}
_RECORDS_AT_ONCE = 20_000
_LETTERS = r"[A-Za-z*.?\- \t]"
_FIRST_RECORDS = {
    # A first line of letters with a slip in it is still a record's, unless it could be a row of a table.
    ">": re.compile(rf">.*+(?:\s++[>;].*+)*+\s++(?:{_LETTERS}*+|[A-Za-z]{{10}}[^,;|\t\n]*+)$", re.MULTILINE),
    # The letters of one read may fill all that is looked at.
    "@": re.compile(rf"@.*+\n(?:(?:{_LETTERS}*+\n)++\+|(?={_LETTERS}{{1000}}))"),
}
_FIRST_MARK = re.compile(r"^[ \t]*+([>@])", re.MULTILINE)
_COMMENTS = re.compile(r"(?:\s++|[;#].*+)*+")
_FASTA_LINES = re.compile(rf"(?:(?:[>;].*+|{_LETTERS}*+)(?:\n|\Z))*+")
_NO_WORD = re.compile(r"^(?:[A-Z*.?-]{4,}$|[acgtun]{4,}$|[A-Za-z*.?-]{15})", re.MULTILINE)
_MOST_TITLE_LINES, _CHECKED_LINES = 10, 20
_STRAY = re.compile(r"[^A-Za-z*.\-?]")
_COMPRESSION = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_ENDING = re.compile(r"\.(fa|fas|fasta|fsa|fna|faa|ffn|frn|mfa|afa|aln|pep|seq|fq|fastq|txt)$", re.IGNORECASE)


def _first_mark(file: Input) -> str | None:
    """The sign that begins the file's records, if its start is that of FASTA or FASTQ."""
    start = re.sub("\r\n?", "\n", file.start)
    found = _FIRST_MARK.search(start)
    if not found:
        return None
    mark, title, records = found[1], start[: found.start()], start[found.start(1) :]
    if not _FIRST_RECORDS[mark].match(records):
        return None
    if _COMMENTS.fullmatch(title):
        return mark
    if len(title.strip().splitlines()) > _MOST_TITLE_LINES:
        return None
    # Below other text, it could be a cell such as >50K. So records must follow, and not a few words.
    first_lines = "\n".join(records.split("\n", _CHECKED_LINES)[:_CHECKED_LINES])
    return mark if mark == "@" or (_FASTA_LINES.fullmatch(first_lines) and _NO_WORD.search(first_lines)) else None


def _members(file: Input) -> list[Path]:
    folder = Path(file.on_disk or "")
    is_folder = file.on_disk is not None and folder.is_dir()
    return sorted(each for each in folder.iterdir() if each.is_file() and each.name[0] != ".") if is_folder else []


def recognises(file: Input) -> bool:
    if members := _members(file):
        with open_input(members[0]) as stream:
            return recognises(replace(file, head=stream.read(decoding.BLOCK), on_disk=None))
    return file.options.separator is None and _first_mark(file) is not None


def read(file: Input) -> Source:
    members = _members(file)
    batches = _of_folder(file, members) if members else _batches(file)
    frames = iter([pd.concat(batches)]) if file.whole else batches
    kind = f"{len(members)} files of sequences" if members else "FASTQ" if _is_fastq(file) else "FASTA"
    return Source(kind, file.parser(has_nulls=True), frames, declared=dict.fromkeys(_ROLES, "text"), roles=_ROLES)


def _is_fastq(file: Input) -> bool:
    mark = _first_mark(file)
    return mark == "@" if mark else file.options.format == "fastq" or file.start.lstrip().startswith("@")


def _class_names(members: list[Path]) -> list[str]:
    """The files' names less their endings. An unknown ending is one only if all share it, unlike that of S.aureus."""
    names = [_COMPRESSION.sub("", path.name) for path in members]
    if len({Path(name).suffix for name in names}) == 1 and len(names) > 1:
        return [Path(name).stem for name in names]
    return [_ENDING.sub("", name) for name in names]


def _of_folder(file: Input, members: list[Path]) -> Iterator[pd.DataFrame]:
    """The label is the file's name, less its endings."""
    file.notes.unit, count = "record", 0
    for path, label in zip(members, _class_names(members), strict=True):
        with open_input(path) as stream:
            own = replace(file, head=stream.read(decoding.HEAD), rest=stream, notes=Notes(path), on_disk=None)
            if not recognises(own):
                raise own.notes.error("this is not FASTA or FASTQ, as the other files in its folder are")
            for cells in _batches(own):
                cells = cells.drop(columns="quality", errors="ignore").assign(**{LABEL: label})
                yield cells.set_axis(range(count + 1, (count := count + len(cells)) + 1))
            file.notes.notices += own.notes.notices


class _Lines:
    """The decoded lines as Biopython reads a file, from the first record on."""

    def __init__(self, file: Input, mark: str) -> None:
        self.number = 0
        self.lines = self._of_records(file, mark)

    def _of_records(self, file: Input, mark: str) -> Iterator[str]:
        began = has_title = False
        for self.number, text in decoding.lines_of(file.blocks()):
            line = text.strip()
            began = began or line.startswith(mark)
            if began and line and not (mark == ">" and line.startswith(";")):
                yield line + "\n"
            elif not began and not has_title and not _COMMENTS.fullmatch(line):
                has_title = True
                file.notes.add(f"the text above the first record is skipped, from line {self.number}")
        if began:
            yield "\n"  # the quality of a last read that is empty

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        return next(self.lines)

    def readline(self) -> str:
        return next(self, "")

    def read(self, size: int) -> str:
        """It is asked for nothing, to tell text from bytes."""
        return ""


def _batches(file: Input) -> Iterator[pd.DataFrame]:
    records, count = _records(file), 0
    file.notes.unit = "record"
    while rows := list(islice(records, _RECORDS_AT_ONCE)):
        names = [ID, "description", SEQUENCE, "quality"][: len(rows[0])]
        yield pd.DataFrame(rows, range(count + 1, (count := count + len(rows)) + 1), names, dtype=object)
    if not count:
        raise file.notes.error("there is no record, which would begin with > or @")


def _records(file: Input) -> Iterator[tuple[str, ...]]:
    from Bio.SeqIO.FastaIO import SimpleFastaParser
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    is_fastq = _is_fastq(file)
    lines = _Lines(file, "@" if is_fastq else ">")
    parse = FastqGeneralIterator if is_fastq else SimpleFastaParser
    records: Iterator[tuple[str, ...]] = parse(lines)  # type: ignore[arg-type]
    number = 0
    while True:
        number += 1
        try:
            title, letters, *quality = next(records)
        except StopIteration:
            return
        except ValueError as error:
            if type(error) is not ValueError:  # of the decoding, which names its own cause
                raise
            raise file.notes.error(f"near line {lines.number}, {str(error)[:200].rstrip('.')}", number) from None
        name, description = [*title.split(None, 1), "", ""][:2]
        if stray := _STRAY.search(letters := "".join(letters.split())):
            raise file.notes.error(f"the sequence of {shown(name)} holds {shown(stray[0])}, which is no letter", number)
        yield name, description, letters, *quality
