"""What calamine does not tell of an xlsx sheet: how far its values reach before it is loaded, and its error cells."""

from __future__ import annotations

import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

_CHUNK = 1 << 22
_FILLED = re.compile(rb'\br="([A-Za-z]{1,7})([0-9]{1,10})"[^<>/]*+>\s*+<(?!/)')
_ERROR = re.compile(rb'<(?:\w+:)?c\b(?=[^<>]*\bt="e")[^<>]*\br="([A-Z]+[0-9]+)"[^<>]*>[^#]{0,9000}?v>(#[^<]*)<')


@dataclass
class Scan:
    rows: int = 0
    last_column: str = ""
    errors: list[tuple[str, str]] = field(default_factory=list)
    """Cells such as ("B4", "#DIV/0!")."""

    @property
    def columns(self) -> int:
        return sum((ord(letter) - 64) * 26**i for i, letter in enumerate(reversed(self.last_column)))


def sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Each sheet's place in the archive, by its name. Other kinds of workbook give none."""
    members = {name.lower(): name for name in archive.namelist()}
    if "xl/workbook.xml" not in members:
        return {}
    book = ElementTree.fromstring(archive.read(members["xl/workbook.xml"]))
    links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
    targets = {link.get("Id"): "xl/" + re.sub("^/?xl/", "", link.get("Target", "").lower()) for link in links}
    return {
        sheet.get("name", ""): members[targets[value]]
        for sheet in book.iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id") and targets.get(value) in members
    }


def scan(archive: zipfile.ZipFile, part: str) -> Scan:
    """The size that a sheet declares is often far too large, and cells that are only formatted take no room."""
    found, rest = Scan(), b""
    with archive.open(part) as stream:
        while xml := rest + (chunk := stream.read(_CHUNK)):
            end = xml.rfind(b"c>") + 2 if chunk and b"c>" in xml else len(xml)
            xml, rest = xml[:end], xml[end:]
            if cells := _FILLED.findall(xml):
                letters, numbers = map(set, zip(*cells, strict=True))
                found.rows = max(found.rows, *map(int, numbers))
                names = [found.last_column, *(name.decode().upper() for name in letters)]
                found.last_column = max(names, key=lambda name: (len(name), name))
            if b't="e"' in xml:
                found.errors += [(cell.decode(), text.decode("utf-8", "replace")) for cell, text in _ERROR.findall(xml)]
    return found
