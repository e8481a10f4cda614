"""Numba's disk cache, made only a help: nothing in it can fail a fit, or hand it stale code.

Numba's own raises on a damaged file or a full disk, passes over a folder that it cannot write to, and notices edits
to the function's file alone.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from numba.core import caching, config

from mercer.runtime.numba_internals import CacheFolder


@cache
def _digest(folder: Path) -> bytes:
    """Hash the source in `folder`, and that in `runtime`, which all loops may use."""
    files = [*sorted(folder.glob("*.py")), *sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files if file.is_file())).digest()


class CompileCache(caching.NullCache):
    """The cache of one function. It writes to the first of Numba's folders that is writable, and reads up to there."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.file = Path(inspect.getfile(function))
        self.stamp = _digest(self.file.parent)  # now, since the source may be edited before the first call

    @cached_property
    def _folders(self) -> list[CacheFolder]:
        if not self.file.is_file():  # in an archive, with no folder to tell a change by
            return []
        locators: list[Any] = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        if config.CACHE_DIR:  # type: ignore[attr-defined]
            locators.insert(0, caching.UserProvidedCacheLocator)
        folders = []
        for locator in locators:
            folders.append(CacheFolder(self.function, locator, self.stamp))
            if folders[-1].is_writable():
                break
        return folders

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for folder in self._folders:
            found = folder.load(sig, target_context)
            if found is not None:
                return found
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if self._folders:
            self._folders[-1].save(sig, cres)
