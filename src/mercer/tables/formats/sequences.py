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
_FASTA = re.compile(r"(?:\s++|[;#].*+)*+>.*+(?:\s++>.*+)*+\s++[A-Za-z*.\- \t]*+$", re.MULTILINE)
_FASTQ = re.compile(r"\s*+@.*+\n(?:[A-Za-z*.\- \t]*+\n)++\+")
_STRAY = re.compile(r"[^A-Za-z*.\-?]")


def _start(file: Input) -> str:
    return re.sub("\r\n?", "\n", file.start)


def _members(file: Input) -> list[Path]:
    folder = Path(file.on_disk or "")
    is_folder = file.on_disk is not None and folder.is_dir()
    return sorted(each for each in folder.iterdir() if each.is_file() and each.name[0] != ".") if is_folder else []


def recognises(file: Input) -> bool:
    if members := _members(file):
        with open_input(members[0]) as stream:
            return recognises(replace(file, head=stream.read(decoding.BLOCK), on_disk=None))
    return file.options.separator is None and bool(_FASTA.match(_start(file)) or _FASTQ.match(_start(file)))


def read(file: Input) -> Source:
    members = _members(file)
    batches = _of_folder(file, members) if members else _batches(file)
    frames = iter([pd.concat(batches)]) if file.whole else batches
    kind = f"{len(members)} files of sequences" if members else "FASTQ" if _is_fastq(file) else "FASTA"
    return Source(kind, file.parser(has_nulls=True), frames, declared=dict.fromkeys(_ROLES, "text"), roles=_ROLES)


def _is_fastq(file: Input) -> bool:
    return file.start.lstrip().startswith("@")


def _of_folder(file: Input, members: list[Path]) -> Iterator[pd.DataFrame]:
    """The label is the file's name, less its endings."""
    file.notes.unit, count = "record", 0
    for path in members:
        with open_input(path) as stream:
            own = replace(file, head=stream.read(decoding.HEAD), rest=stream, notes=Notes(path), on_disk=None)
            if not recognises(own):
                raise own.notes.error("this is not FASTA or FASTQ, as the other files in its folder are")
            label = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name, flags=re.IGNORECASE)).stem
            for cells in _batches(own):
                cells = cells.drop(columns="quality", errors="ignore").assign(**{LABEL: label})
                yield cells.set_axis(range(count + 1, (count := count + len(cells)) + 1))
            file.notes.notices += own.notes.notices


class _Lines:
    """The decoded lines as Biopython reads a file, from the first record on."""

    def __init__(self, file: Input, mark: str) -> None:
        self.lines, self.mark, self.number, self.began = decoding.lines_of(file.blocks()), mark, 0, False

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        for number, line in self.lines:
            self.number = number
            self.began |= line.lstrip().startswith(self.mark)
            if self.began and line.strip() and not (self.mark == ">" and line.startswith(";")):
                return line.strip() + "\n"
        raise StopIteration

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

    lines = _Lines(file, "@" if _is_fastq(file) else ">")
    records: Iterator[tuple[str, ...]] = (FastqGeneralIterator if _is_fastq(file) else SimpleFastaParser)(lines)  # type: ignore[arg-type]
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
