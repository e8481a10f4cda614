import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mercer.files import atomic_output

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals")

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


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_still_ends_the_process_and_leaves_nothing_behind(tmp_path, name):
    ending = run(tmp_path, WRITING.format(name=name, handler="signal.SIG_DFL"))
    assert ending == (-getattr(signal, name), {"old": "old"})


@pytest.mark.parametrize("handler", ["signal.SIG_IGN", "lambda *_: None"])
def test_a_program_that_handles_the_signal_goes_on(tmp_path, handler):
    assert run(tmp_path, WRITING.format(name="SIGHUP", handler=handler)) == (0, {"old": "replaced", "new": ""})


def test_a_signal_while_a_model_is_saved(tmp_path):
    code = """
import os, signal, mercer
from sklearn.preprocessing import StandardScaler
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
mercer.save(StandardScaler().fit([[0], [1]]), "old")
"""
    assert run(tmp_path, code) == (-signal.SIGTERM, {"old": "old"})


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
