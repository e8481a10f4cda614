"""The container of a model file: a zip of a header, one JSON document and plain arrays."""

from __future__ import annotations

import io
import json
import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from mercer import __version__
from mercer.persistence.migrations import FORMAT_VERSION

MAX_BYTES = 64 << 30
MAX_JSON_BYTES = 1 << 30
ARRAY_KINDS = "biufcSUMm"
_MAX_INFLATION, _FREE_BYTES = 200, 16 << 20  # we store members as they are, but a user may have zipped them again
_FORMAT, _HEADER, _MODEL = "mercer-model", "header.json", "model.json"


class Refusal(ValueError):
    """Why an undamaged file cannot be loaded."""


def write_archive(stream: IO[bytes], tree: Any, arrays: dict[str, np.ndarray]) -> None:
    document = json.dumps(tree, separators=(",", ":"), allow_nan=False).encode()
    _check_size(len(document) + sum(array.nbytes for array in arrays.values()), len(document))
    # A ZipInfo has a fixed date, so equal models give equal files.
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MODEL), document)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 1 << 30) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)
        header = {"format": _FORMAT, "version": FORMAT_VERSION, "written_by": __version__, "crc32": _checksums(archive)}
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))


class Archive:
    """An open model file, whose version, size and checksums are in order."""

    def __init__(self, stream: IO[bytes]) -> None:
        size = stream.seek(0, io.SEEK_END)
        self._zip = zipfile.ZipFile(stream)
        members = self._zip.infolist()
        total = sum(member.file_size for member in members)
        _check_size(total, sum(member.file_size for member in members if member.filename in (_HEADER, _MODEL)))
        if total > _FREE_BYTES + _MAX_INFLATION * size:
            raise Refusal(f"the archive would unpack to more than the limit of {_MAX_INFLATION} times its size")
        header = json.loads(self._zip.read(_HEADER)) if _HEADER in self._zip.namelist() else None
        if not isinstance(header, dict) or header.get("format") != _FORMAT:
            raise Refusal("this zip archive is not a Mercer model file, or its header is damaged")
        self.version = header["version"]
        if type(self.version) is not int or self.version < 1:
            raise ValueError("its format version is not a positive integer")
        if self.version > FORMAT_VERSION:
            raise Refusal(
                f"the model has format version {self.version}, which is newer than the {FORMAT_VERSION} that "
                f"Mercer {__version__} reads. Upgrade Mercer"
            )
        self._checksums, found = header["crc32"], _checksums(self._zip)
        for name, checksum in self._checksums.items():
            if found.get(name) != checksum:
                raise ValueError(f"{name!r} is missing or was changed")

    def tree(self) -> Any:
        return json.loads(self._zip.read(_MODEL))

    def array(self, name: str) -> np.ndarray:
        with self._zip.open(name) as member:
            # NumPy sets memory aside for whatever shape the header claims, so compare that with the data first.
            if npy.read_magic(member) != (1, 0):
                raise ValueError(f"{name!r} is not an array of .npy version 1.0")
            shape, _, dtype = npy.read_array_header_1_0(member)
            size = self._zip.getinfo(name).file_size - member.tell()
            if dtype.kind not in ARRAY_KINDS or not dtype.itemsize or math.prod(shape) * dtype.itemsize != size:
                raise ValueError(f"{name!r} is not a plain array of the size that it claims")
            member.seek(0)
            array = npy.read_array(member, allow_pickle=False)
        return array.astype(dtype.newbyteorder("="), copy=False)


def _checksums(archive: zipfile.ZipFile) -> dict[str, int]:
    return {member.filename: member.CRC for member in archive.infolist()}


def _check_size(total: int, json_bytes: int) -> None:
    if total > MAX_BYTES or json_bytes > MAX_JSON_BYTES:
        raise Refusal(
            f"the model is larger than the limit of {MAX_BYTES >> 30} GB, or of {MAX_JSON_BYTES >> 30} GB of JSON"
        )
