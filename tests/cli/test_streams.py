"""Commands beside a shell: pipes, redirected text, and arguments as they were typed."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mercer.cli import main, running
from mercer.cli.streams import standard_streams


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("from mercer.cli import main; main(['predict', {model!r}, 'plants.csv'])", 141),
        ("from mercer.cli.libsvm.scale import main; raise SystemExit(main(['rows']))", 1),
    ],
    ids=["predict", "svm-scale"],
)
def test_a_reader_that_has_gone_ends_the_command_in_silence(run, models, program, status):
    Path("rows").write_text("1 1:1\n-1 1:2\n")
    run(f"predict {models}/species plants.csv")  # so that there is no compiling to announce
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        code = program.format(model=str(models / "species"))
        result = subprocess.run([sys.executable, "-c", code], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (status, b"")


@pytest.mark.parametrize(
    ("system", "to_pipe", "filename", "expected"),
    [
        ("win32", True, None, BrokenPipeError),
        ("win32", True, "what?.csv", OSError),
        ("win32", False, None, OSError),
        ("linux", True, None, OSError),
    ],
)
def test_an_invalid_argument_is_a_closed_pipe_on_windows(monkeypatch, tmp_path, system, to_pipe, filename, expected):
    reading, writing = os.pipe()
    with open(reading), open(writing, "w") as pipe, open(tmp_path / "out", "w") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe if to_pipe else file)
        patch.setattr(sys, "stderr", io.StringIO())
        patch.setattr(sys, "platform", system)
        with pytest.raises(OSError) as raised, standard_streams():
            raise OSError(errno.EINVAL, "Invalid argument", filename)
    assert raised.type is expected


@pytest.mark.parametrize(("system", "expected"), [("win32", "Łódź".encode()), ("linux", b"\\u0141\xf3d\\u017a")])
def test_text_beyond_the_code_page_is_written(monkeypatch, system, expected):
    output, errors = (io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True) for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        patch.setattr(sys, "stderr", errors)
        patch.setattr(sys, "platform", system)
        with standard_streams():
            output.write("Łódź")
            errors.write("Łódź")
    assert output.buffer.getvalue() == errors.buffer.getvalue() == expected


@pytest.mark.parametrize(
    ("system", "value", "expected"),
    [("win32", "net price", '"net price"'), ("win32", '5" disk', '"5"" disk"'), ("linux", "net price", "'net price'")],
)
def test_a_suggested_flag_can_be_typed_as_it_is_shown(monkeypatch, system, value, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        shown = [running._as_flag("target", each) for each in (value, "price")]
    assert shown == [f"--target {expected}", "--target price"]


def test_an_argument_is_never_a_pattern_of_file_names(run, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["mercer", "train", "plants.csv", "-o", "model", "--target", "p*"])
    with pytest.raises(SystemExit):
        main()
    assert "'p*'" in capsys.readouterr().err
