import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mercer.files import atomic_output
from mercer.outputs import check_outputs

posix = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX's signals or file modes.")
windows = pytest.mark.skipif(os.name != "nt", reason="Other systems replace a file whoever has it open.")

WRITING = """
import signal
from mercer.files import atomic_output
signal.signal(signal.{name}, {handler})
with atomic_output("old") as first, atomic_output("new") as second:
    first.write(b"replaced")
    signal.raise_signal(signal.{name})
"""


def run(folder, code):
    (folder / "old").write_text("old")
    status = subprocess.run([sys.executable, "-c", code], cwd=folder).returncode
    return status, {path.name: path.read_text() for path in folder.iterdir()}


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
@pytest.mark.parametrize("system", [sys.platform, "other"])
def test_a_signal_still_ends_the_process_and_leaves_nothing_behind(tmp_path, name, system):
    code = f"import sys, mercer.files; sys.platform = {system!r}" + WRITING.format(name=name, handler="signal.SIG_DFL")
    ending = run(tmp_path, code)
    assert ending == (-getattr(signal, name), {"old": "old"})


@pytest.mark.parametrize("handler", ["signal.SIG_IGN", "lambda *_: None"])
def test_a_program_that_handles_the_signal_goes_on(tmp_path, handler):
    assert run(tmp_path, WRITING.format(name="SIGTERM", handler=handler)) == (0, {"old": "replaced", "new": ""})


def test_a_signal_while_a_model_is_saved(tmp_path):
    code = """
import os, signal, mercer
from sklearn.preprocessing import StandardScaler
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
mercer.save(StandardScaler().fit([[0], [1]]), "old")
"""
    status, files = run(tmp_path, code)
    assert status == (-signal.SIGTERM if os.name == "posix" else 3)
    assert files == {"old": "old"}


def test_handlers_are_left_as_found_and_any_thread_may_write(tmp_path):
    def write(name):
        with atomic_output(tmp_path / name) as stream:
            stream.write(b"text")

    before = signal.getsignal(signal.SIGTERM)
    write("main")
    with ThreadPoolExecutor() as pool:
        pool.submit(write, "other").result()
    assert signal.getsignal(signal.SIGTERM) is before
    assert sorted(os.listdir(tmp_path)) == ["main", "other"]


def test_a_killed_process_leaves_nothing_behind_from_any_thread(tmp_path):
    code = """
import psutil, threading
from mercer.files import atomic_output
def write():
    with atomic_output("old") as stream:
        stream.write(b"replaced" * 10_000)
        psutil.Process().kill()
threading.Thread(target=write).start()
"""
    assert run(tmp_path, code) == (-signal.SIGKILL if os.name == "posix" else signal.SIGTERM, {"old": "old"})


@posix
@pytest.mark.parametrize("system", [sys.platform, "other"])
def test_permissions_are_those_of_the_old_file_or_of_any_new_one(tmp_path, monkeypatch, system):
    monkeypatch.setattr(sys, "platform", system)
    (tmp_path / "usual").touch()
    (tmp_path / "old").touch(0o600)
    for name in ("old", "new"):
        with atomic_output(tmp_path / name) as stream:
            stream.write(b"text")
        assert (tmp_path / name).read_bytes() == b"text"
    assert (tmp_path / "old").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert sorted(os.listdir(tmp_path)) == ["new", "old", "usual"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems copy")
def test_linux_names_the_very_file_that_was_written(tmp_path):
    with atomic_output(tmp_path / "new") as stream:
        written = os.fstat(stream.fileno())
    assert os.path.samestat(written, (tmp_path / "new").stat())


def test_ctrl_c_at_the_last_step_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "old").write_text("old")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / "old") as stream:
        stream.write(b"replaced")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "old"}


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as raised, atomic_output(tmp_path / "nowhere" / "new"):
        pass
    assert raised.value.filename == str(tmp_path / "nowhere" / "new")


def assert_refused_early_and_late(path, cause):
    with pytest.raises(PermissionError, match=cause) as early:
        check_outputs([path], [])
    with pytest.raises(PermissionError, match=cause) as late, atomic_output(path) as stream:
        stream.write(b"replaced")
    assert early.value.filename == late.value.filename == str(path)


def test_a_folder_that_may_not_be_written_to_is_refused(tmp_path, monkeypatch):
    """As on Windows, `os.access` finds no fault with it, which makes `tempfile` there try name after name."""
    attempts = []

    def refuse(*_):
        attempts.append(None)
        assert len(attempts) < 10
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        assert_refused_early_and_late(tmp_path / "new", "Permission denied")


@windows
def test_a_file_that_another_program_holds_is_refused_and_kept(tmp_path):
    import _winapi

    (path := tmp_path / "old").write_text("old")
    others_may_read = 1  # as a spreadsheet opens it
    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, others_may_read, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        assert_refused_early_and_late(path, "open in another program")
    finally:
        _winapi.CloseHandle(handle)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"old": "old"}


def test_checking_an_output_changes_nothing(tmp_path):
    (tmp_path / "old").write_text("old")
    check_outputs([tmp_path / "old", tmp_path / "new"], [])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "old"}


def test_the_null_device_takes_any_output():
    check_outputs([os.devnull, os.devnull], [])
    with atomic_output(os.devnull) as stream:
        stream.write(b"text")
    assert Path(os.devnull).read_bytes() == b""
