"""Whatever is done to a data, model or range file, the tools give a result or one clear error."""

import random
import re
from importlib import import_module
from pathlib import Path

import pytest

ROUNDS = 60
PIECES = [
    "0",
    "1",
    "-1",
    "2",
    "0.5",
    "1e308",
    "-1e308",
    "1e-320",
    "1e999",
    "inf",
    "-inf",
    "nan",
    "2147483647",
    "99999999",
    "100000001",
    ":",
    "0:",
    "#",
    "SV",
    "rho",
    "x",
    "y",
    "é",
]
PIECES += ["", " ", "\n", "\r", "\0", "precomputed", "polynomial", "one_class", "nu_svr", "probA 1\n", "degree 3\n"]
ROWS = "".join(f"{row % 3} 1:{row / 4} 3:{row % 3 - 0.5}\n" for row in range(12))
CLEAR = re.compile("ERROR: (damaged[:,]|Scaling gives values that are not finite|.* squares overflow)")


def damaged(text, rng):
    words = re.split(r"([ :\n])", text)
    for _ in range(rng.randint(1, 2)):
        words[rng.randrange(len(words))] = rng.choice(PIECES)
    return "".join(words[: rng.randrange(len(words)) if rng.random() < 0.1 else None])


@pytest.mark.parametrize(
    ("making", "tool", "arguments"),
    [
        (None, "train", "damaged m"),
        (None, "scale", "-y 0 1 damaged"),
        ("train -b 1 rows made", "predict", "-b 1 rows damaged out"),
        ("train -w1 0 -t 1 rows made", "predict", "rows damaged out"),
        ("train -s 3 -t 0 rows made", "predict", "rows damaged out"),
        ("train -s 2 -t 3 rows made", "predict", "rows damaged out"),
        ("scale -y 0 1 -s made rows", "scale", "-r damaged rows"),
    ],
)
def test_a_result_or_one_clear_error(ours, capsys, making, tool, arguments):
    Path("rows").write_text(ROWS)
    if making:
        ours(*making.split(" ", 1))
    text, rng, statuses = Path("made" if making else "rows").read_text(), random.Random(0), set()
    for _ in range(ROUNDS):
        Path("damaged").write_text(content := damaged(text, rng), "utf-8")
        statuses.add(status := import_module(f"mercer.cli.libsvm.{tool}").main(arguments.split()))
        errors = [line for line in capsys.readouterr().err.splitlines() if not line.startswith(("WARN", "Compiling"))]
        assert len(errors) == status, content
        assert all(CLEAR.match(line) for line in errors), content
    assert statuses == {0, 1}
