"""The disk cache of compiled loops, on a small module of the test's own."""

import errno
import importlib
import sys

import numba
import pytest
from numba.core import caching, codegen, config

from mercer.runtime import compile_cache, numba_internals

LOOP = """
from looping_constants import STEP
from mercer.runtime.compiled import loop

@loop
def advanced(x):
    return x + STEP
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the module anew, as a new process would. Gives the loop's result and whether it came from the cache."""
    (tmp_path / "looping.py").write_text(LOOP)
    (tmp_path / "looping_constants.py").write_text("STEP = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))

    def run():
        compile_cache._digest.cache_clear()
        advanced = importlib.import_module("looping").advanced
        del sys.modules["looping_constants"]
        try:
            return advanced(1), bool(advanced.stats.cache_hits)
        finally:
            del sys.modules["looping"]

    assert run() == (2, False)
    return run


def refusing(number):
    def refuse(*_, **__):
        raise OSError(number, "refused")

    return refuse


def test_an_edit_to_a_neighbouring_file_is_noticed(run, tmp_path):
    assert run() == (2, True)
    (tmp_path / "looping_constants.py").write_text("STEP = 5")
    assert [run(), run()] == [(6, False), (6, True)]


@pytest.mark.parametrize("kept", [0, 30])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_replaced(run, tmp_path, pattern, kept):
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:kept])
    assert [run(), run()] == [(2, False), (2, True)]


def test_a_full_disk_neither_fails_the_call_nor_revives_old_code(run, tmp_path, monkeypatch):
    (tmp_path / "looping_constants.py").write_text("STEP = 5")
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", refusing(errno.ENOSPC))
    assert [run(), run()] == [(6, False), (6, False)]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_damage_that_looks_like_a_rename_is_still_damage(run, tmp_path, pattern):
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(b"cnumba\nno_such_name\n.")  # unpickling this raises AttributeError
    assert [run(), run()] == [(2, False), (2, True)]


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (caching.Cache, "_load_overload"),
        (caching.Cache, "_save_overload"),
        (caching.CacheImpl, "_locator_classes"),
    ],
)
def test_a_rename_in_numba_does_not_pass_for_damage(run, tmp_path, monkeypatch, owner, name):
    (tmp_path / "looping_constants.py").write_text("STEP = 5")
    numba_internals._cache_class.cache_clear()
    monkeypatch.delattr(owner, name)
    with pytest.raises(AttributeError, match=name):
        run()


def test_a_warmed_folder_is_read_when_it_cannot_be_written(run, monkeypatch):
    monkeypatch.setattr(numba_internals, "unnamed_file", refusing(errno.EROFS))  # modes do not bind root
    assert run() == (2, True)


@pytest.fixture
def run_precompiled(run, tmp_path, monkeypatch):
    """The same, with the stored loop moved to where a wheel has it."""
    (tmp_path / "__pycache__").rename(tmp_path / "precompiled")
    monkeypatch.setattr(compile_cache, "PRECOMPILED", tmp_path / "precompiled")
    return run


def test_a_precompiled_loop_is_used_wherever_the_cache_is(run_precompiled, tmp_path, monkeypatch):
    assert run_precompiled() == (2, True)
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "elsewhere"))
    assert run_precompiled() == (2, True)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [(numba, "__version__", "0.1"), (codegen.CPUCodegen, "magic_tuple", lambda _: ("another", "processor", ""))],
)
def test_one_for_another_numba_or_processor_is_left_alone(run_precompiled, tmp_path, monkeypatch, owner, name, value):
    before = {file: file.read_bytes() for file in (tmp_path / "precompiled").iterdir()}
    monkeypatch.setattr(owner, name, value)
    assert [run_precompiled(), run_precompiled()] == [(2, False), (2, True)]
    assert {file: file.read_bytes() for file in (tmp_path / "precompiled").iterdir()} == before


def test_signatures_share_no_file(run, tmp_path):
    """Otherwise processes that compile side by side could store one signature's code under another."""
    try:
        assert importlib.import_module("looping").advanced(0.5) == 1.5
    finally:
        del sys.modules["looping"], sys.modules["looping_constants"]
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
