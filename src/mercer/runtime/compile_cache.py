"""Numba's disk cache, made only a help: nothing in it can fail a fit, or hand it stale code.

Numba's own raises on a damaged file or a full disk, passes over a folder that it cannot write to, and notices edits
to the function's file alone.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching, config

from mercer.runtime.numba_internals import CacheFolder

PRECOMPILED = Path(__file__).parent.with_name("precompiled")
"""The loops that were compiled when the package was built. An editable install has none."""


class _PrecompiledLocator(caching.InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return str(PRECOMPILED)


@cache
def _digest(folder: Path) -> bytes:
    """Hash the source in `folder`, and that in `runtime`, which all loops may use."""
    files = [*sorted(folder.glob("*.py")), *sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files if file.is_file())).digest()


class CompileCache(caching.NullCache):
    """The cache of one function.

    It reads the package's precompiled loops, then Numba's folders up to the first that is writable, and writes there.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.file = Path(inspect.getfile(function))
        self.stamp = _digest(self.file.parent)  # now, since the source may be edited before the first call

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for folder in self._folders(sig):
            found = folder.load(target_context)
            if found is not None:
                return found
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if folders := list(self._folders(sig)):
            folders[-1].save(cres)

    def _folders(self, signature: Any) -> Iterator[CacheFolder]:
        if not self.file.is_file():  # in an archive, with no folder to tell a change by
            return
        yield CacheFolder(self.function, signature, _PrecompiledLocator, self.stamp)
        locators: list[Any] = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        if config.CACHE_DIR:  # type: ignore[attr-defined]
            locators.insert(0, caching.UserProvidedCacheLocator)
        for locator in locators:
            yield (folder := CacheFolder(self.function, signature, locator, self.stamp))
            if folder.is_writable():
                return
