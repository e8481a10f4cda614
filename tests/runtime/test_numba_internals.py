"""Numba's private names still exist, and still do what Mercer uses them for."""

import re
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching

import mercer
from mercer.runtime import numba_internals
from mercer.runtime.compiled import loop
from mercer.runtime.native import address_of, array_at, widest_vectors

PRIVATE = r"\b(_nrt|_impl|_impl_class|_locator_classes|_load_overload|_getvalue|_known)\b|\._cache\b"


def uncached(source):
    """A loop with no file, and so with no disk cache: Numba can show only code that it has just compiled."""
    scope = {"array_at": array_at, "widest_vectors": widest_vectors, "np": np}
    exec(f"def function(x): return {source}", scope)
    return loop(scope["function"])


def test_one_file_of_the_compiled_layers_has_the_private_names():
    package = Path(mercer.__file__).parent
    files = [file for folder in ("runtime", "backends/cpu", "solvers") for file in (package / folder).rglob("*.py")]
    users = [file.name for file in files if re.search(PRIVATE, file.read_text(encoding="utf-8"))]
    assert users == ["numba_internals.py"]


@pytest.mark.parametrize("name", ["_impl_class", "_load_overload"])
def test_the_cache_has_its_private_names(name):
    assert hasattr(caching.FunctionCache, name)


@pytest.mark.parametrize("compiler", [numba.njit, numba.cfunc("void()")])
def test_a_cache_is_set_only_where_numba_looks_for_it(compiler):
    compiled = compiler(lambda: None)
    numba_internals.set_cache(compiled, caching.NullCache())
    del compiled._cache
    with pytest.raises(AttributeError, match="does not support this version of Numba"):
        numba_internals.set_cache(compiled, caching.NullCache())


def test_reference_counting_is_off():
    assert len(numba.njit(lambda x: np.empty(x))(3)) == 3
    with pytest.raises(numba.TypingError):  # nothing can be allocated without it
        uncached("np.empty(x)")(3)


def test_an_intrinsic_returns_an_array():
    values = np.arange(3.0)
    assert uncached("array_at(x, np.float64, 3)[2]")(address_of(values)) == 2


def test_the_wish_for_wide_vectors_reaches_llvm():
    function = uncached("widest_vectors()")
    function(0)
    assert '"prefer-vector-width"="512"' in function.inspect_llvm(function.signatures[0])
