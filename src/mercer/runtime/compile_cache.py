"""Numba's disk cache, made only a help: nothing in it can fail a fit, or hand it stale code.

Numba's own raises on a damaged file or a full disk, passes over a folder that it cannot write to, and notices edits
to the function's file alone.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from numba.core import caching, config


@cache
def _digest(folder: Path) -> bytes:
    """Of the source in `folder`, and of this one, which all loops may use."""
    files = [*sorted(folder.glob("*.py")), *sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files if file.is_file())).digest()


@cache
def _kind(place: Any, stamp: bytes) -> Any:
    """A class of caches in one of Numba's places, writable or not, whose entries hold while `stamp` does."""

    class Locator(place):
        @classmethod
        def from_function(cls, function: Callable[..., Any], file: str) -> Any:
            return cls(function, file)

        def get_source_stamp(self) -> bytes:
            return stamp

    class Implementation(caching.CompileResultCacheImpl):
        _locator_classes = [Locator]  # noqa: RUF012

    class Cache(caching.FunctionCache):
        _impl_class: Any = Implementation

    return Cache


class CompileCache(caching.NullCache):
    """Writes to the first of Numba's places that is writable, and also reads from those before it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.file = function, Path(inspect.getfile(function))
        self.stamp = _digest(self.file.parent)  # now, since the source may be edited before the first call

    @cached_property
    def _caches(self) -> list[Any]:
        if not self.file.is_file():  # in an archive, with no folder to tell a change by
            return []
        chosen = [caching.UserProvidedCacheLocator] if config.CACHE_DIR else []  # type: ignore[attr-defined]
        caches = []
        for place in (*chosen, caching.InTreeCacheLocator, caching.UserWideCacheLocator):
            caches.append(_kind(place, self.stamp)(self.function))
            with suppress(OSError):
                caches[-1]._impl.locator.ensure_cache_path()
                break
        return caches

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for place in self._caches:
            with suppress(Exception):  # unpickling a damaged file can raise anything
                # The public method first imports the whole compiler, which takes longer than most fits.
                if (found := place._load_overload(sig, target_context)) is not None:
                    return found
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._caches and not _saved(self._caches[-1], sig, cres):
            _saved(self._caches[-1], sig, cres)  # a damaged index is gone by now


def _saved(place: Any, sig: Any, compiled: Any) -> bool:
    try:
        place.save_overload(sig, compiled)
    except Exception:
        # The index is damaged, or now names a file that was not written, and which may hold older code.
        with suppress(OSError):
            Path(place.cache_path, f"{place._impl.filename_base}.nbi").unlink()
        return False
    return True
