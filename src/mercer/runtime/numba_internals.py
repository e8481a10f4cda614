"""Every use of Numba's private names, so that a new release of Numba has one file to be checked against.

======================================  ===========================================================================
Name                                    Why no public one serves
======================================  ===========================================================================
``_nrt``                                It is the only switch for reference counting, which is slow to compile
``_cache``                              ``cache=True`` offers only Numba's own cache
``_impl_class``, ``_locator_classes``   The public setting of the locators would apply to the user's functions too
``_load_overload``                      ``load_overload`` imports the whole compiler, which takes longer than a fit
``_getvalue``                           It is the only way to return an array from an intrinsic
======================================  ===========================================================================

A name that is gone raises an error. It must never pass for an empty or a damaged cache.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

from mercer.files import unnamed_file

NO_REFERENCE_COUNTS = {"_nrt": False}
"""Options for compiling a function that allocates nothing. Numba refuses an option that it does not know."""


def _override(owner: Any, name: str, value: Any) -> None:
    """Replace an attribute. A plain assignment would go on succeeding, to no effect, after Numba had renamed it."""
    if not hasattr(owner, name):
        raise AttributeError(f"Mercer does not support this version of Numba: {owner!r} has no attribute {name!r}.")
    setattr(owner, name, value)


def set_cache(compiled: Any, disk: caching.NullCache) -> None:
    """Make a dispatcher or a C callback load and save its machine code through `disk`."""
    _override(compiled, "_cache", disk)


def array_value(array: Any) -> Any:
    """Return the LLVM value of an array that an intrinsic has filled in."""
    return array._getvalue()


@cache
def _cache_class(locator_class: Any, stamp: bytes, suffix: str) -> Any:
    """Make a class of caches in the folder that this locator names, writable or not, valid while `stamp` holds.

    The names of their files end in `suffix`.
    """

    class Locator(locator_class):
        @classmethod
        def from_function(cls, function: Callable[..., Any], file: str) -> Any:
            return cls(function, file)

        def get_source_stamp(self) -> bytes:
            return stamp

        def get_disambiguator(self) -> str:
            return suffix

        def ensure_cache_path(self) -> None:
            """Numba's own hangs on Windows in a folder that is not writable, as under Program Files."""
            folder = Path(self.get_cache_path())
            folder.mkdir(parents=True, exist_ok=True)
            unnamed_file(folder).close()

    class Implementation(caching.CompileResultCacheImpl):
        pass

    class Cache(caching.FunctionCache):
        pass

    _override(Implementation, "_locator_classes", [Locator])
    _override(Cache, "_impl_class", Implementation)
    return Cache


class CacheFolder:
    """The machine code of one function for one signature, in one folder.

    A damaged file or a full disk only makes it miss. Each signature has an index of its own: two processes that add to
    one index at the same time can leave it pointing to each other's code.
    """

    def __init__(self, function: Callable[..., Any], signature: Any, locator_class: Any, stamp: bytes) -> None:
        cache_class = _cache_class(locator_class, stamp, hashlib.sha256(str(signature).encode()).hexdigest()[:10])
        self._signature = signature
        self._files = cache_class(function)
        self._naming = cache_class._impl_class(function)

    def is_writable(self) -> bool:
        """Create the folder if it is missing, and tell whether files can be written in it."""
        try:
            self._naming.locator.ensure_cache_path()
        except OSError:
            return False
        return True

    def load(self, target_context: Any) -> Any:
        """Return the code that was saved for this processor and this version of Numba, or None."""
        load = self._files._load_overload  # outside the `try`, so that a rename raises
        try:
            return load(self._signature, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            return None

    def save(self, compiled: Any) -> None:
        """Save the code, if the disk allows it."""
        index = Path(self._files.cache_path, f"{self._naming.filename_base}.nbi")
        with suppress(Exception):  # Numba first reads the index, which may be damaged. Any other fault recurs below
            self._files.save_overload(self._signature, compiled)
            return
        try:
            index.unlink(missing_ok=True)
            self._files.save_overload(self._signature, compiled)
        except OSError:
            # The index may now name a file that was not written, and which holds older code.
            with suppress(OSError):
                index.unlink()
