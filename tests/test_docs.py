"""The manual runs: each page's `python` and `sh` blocks, in order, in one namespace and an empty folder."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from contextlib import redirect_stdout
from importlib.metadata import entry_points
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?![a-z]+:)([^)#\s]+)[^)]*\)")
NOT_RUN = {"git", "cd", "pip", "make", "dask", "python", "python3", "pytest", "source", "."}  # they set up or start
PROGRAMS = {point.name: point for point in entry_points(group="console_scripts") if point.module.startswith("mercer")}


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        yield block["language"], textwrap.dedent(block["code"]), text.count("\n", 0, block.start("code"))


def run_line(line, monkeypatch):
    """Mercer's own programs run in this process, which saves their start-up, unless the line needs a shell."""
    words = shlex.split(line, comments=True)
    if not words or words[0] in NOT_RUN:
        return
    words, output = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, os.devnull)
    if words[0] not in PROGRAMS or {"|", "<", ">", ">>", "2>", "&&"} & set(words):
        if os.name != "posix":
            pytest.skip("The rest of the page needs a POSIX shell.")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        subprocess.run(["bash", "-eo", "pipefail", "-c", line], check=True, env=os.environ | {"PATH": path})
        return
    monkeypatch.setattr(sys, "argv", words)
    with open(output, "w", encoding="utf-8") as stream, redirect_stdout(stream):
        try:
            status = PROGRAMS[words[0]].load()()
        except SystemExit as stop:
            status = stop.code
    assert not status, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "__main__"}
    for language, code, lines_before in blocks(page):
        assert language not in ("", "py", "bash", "shell", "console"), f"line {lines_before}: write python, sh or text"
        if language == "python":
            exec(compile("\n" * lines_before + code, str(page), "exec"), namespace)
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                run_line(line, monkeypatch)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []
