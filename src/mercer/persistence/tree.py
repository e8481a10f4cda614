"""Between a model and a tree of JSON values that names its arrays. docs/formats.md describes the nodes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mercer.kernels import Kernel
from mercer.persistence.archive import ARRAY_KINDS
from mercer.persistence.migrations import Record, build_migrated
from mercer.persistence.objects import build, describe
from mercer.persistence.values import VALUES


class Packer:
    """Makes the tree, and collects the arrays. An object that occurs twice is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._seen: dict[int, tuple[int, dict[str, Any], Any]] = {}  # keeps each object alive, and so its id unique

    def pack(self, value: Any, where: str) -> Any:
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if type(value) is list:
            return [self.pack(item, f"{where}[{i}]") for i, item in enumerate(value)]
        if id(value) in self._seen:
            number, node, _ = self._seen[id(value)]
            node["id"] = number
            return {"type": "same", "as": number}
        node = self._node(value, where)
        if node["type"] not in _UNSHARED and not isinstance(value, Kernel):
            self._seen[id(value)] = len(self._seen), node, value
        return node

    def _node(self, value: Any, where: str) -> dict[str, Any]:
        if type(value) in (np.ndarray, np.memmap) and value.dtype.kind in ARRAY_KINDS:
            name = f"arrays/{len(self.arrays)}.npy"
            self.arrays[name] = value
            return {"type": "array", "file": name}
        plain = next((name for name, form in VALUES.items() if form.accepts(value)), None)
        name, fields = (plain, VALUES[plain].fields(value)) if plain else describe(value, where)
        return {"type": name, "fields": {key: self.pack(item, f"{where}.{key}") for key, item in fields.items()}}


# Sharing these would save nothing, and would let a small file unfold into a huge tree. The same goes for kernels.
_UNSHARED = ("float", "scalar", "tuple", "dict", "range", "slice", "bytes", "type", "ufunc")


class Unpacker:
    def __init__(self, read_array: Callable[[str], np.ndarray], version: int) -> None:
        self._read_array, self._version = read_array, version
        self._shared: dict[int, Any] = {}
        self._files: set[str] = set()

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        name = node["type"]
        if name == "same":
            return self._shared[node["as"]]
        if name == "array":
            if node["file"] in self._files:
                raise ValueError(f"{node['file']!r} is named twice")
            self._files.add(node["file"])
            value = self._read_array(node["file"])
        else:
            fields = {key: self.unpack(item) for key, item in node["fields"].items()}
            value = build_migrated(self._version, Record(name, fields), _build)
        if "id" in node and name not in _UNSHARED and not isinstance(value, Kernel):
            self._shared[node["id"]] = value
        return value


def _build(name: str, fields: dict[str, Any]) -> Any:
    return VALUES[name].build(**fields) if name in VALUES else build(name, fields)
