"""What leaves the machine: reports, notices and model files, and what is never overwritten."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mercer

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "email": [f"secret{n}@example.org" for n in range(120)],
        "login": [f"secret-{n}" for n in range(120)],
        "order_id": [*map(str, RNG.permutation(119) + 7_000_000), "secret"],
        "family": ["SECRET AA", *(f"Secret A{chr(97 + n % 20)}" for n in range(1, 120))],
        "x": RNG.normal(size=120),
        "y": RNG.normal(size=120),
    }
)
SAVED = Path(__file__).parents[1] / "persistence" / "saved"


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def count_held(values, content):
    """How many of the numbers are in a model file, as bytes or as text."""
    return sum(value.tobytes() in content or repr(float(value)).encode() in content for value in np.asarray(values))


@pytest.mark.parametrize("model", ["ridge --alpha 1 --gamma 1", "learned"])
def test_columns_that_were_left_out_stay_out(run, model, few_steps):
    Path("people.csv").write_text(PEOPLE.to_csv(index=False) + "secret@example.org\n")
    report = "--report report.html" if "ridge" in model else ""
    lines = [
        f"train people.csv --ignore email --group family --model {model} -o model {report}",
        "inspect model",
        "evaluate model people.csv",
        "explain model people.csv --row 1",
        "cluster people.csv -k 2 --ignore email --ignore family",
    ]
    outputs = [run(f"{line} --json") + run.errors for line in lines]
    assert all(words in outputs[0] for words in ("'login', 'order_id' as an identifier", "same group", "skipped below"))
    outputs.append(unpacked("model").decode("latin-1"))
    if report:
        outputs.append(Path("report.html").read_text("utf-8"))
        assert "<td>email</td>" in outputs[-1]
    assert not [text for text in outputs if "secret" in text.lower()]


def test_a_model_on_landmarks_holds_no_copy_of_the_table(tmp_path):
    sizes = []
    for n in (200, 2000):
        table = pd.DataFrame(RNG.normal(size=(n, 6)), columns=list("abcdey"))
        options = {"model": "ridge", "landmarks": 20, "alpha": 1, "gamma": 0.1, "holdout": 0}
        model = mercer.train(table, output=tmp_path / "model", **options)
        content = unpacked(tmp_path / "model")
        assert count_held(table.to_numpy()[:200].ravel(), content) == 0
        assert count_held(model.encoder_.transform(table)[:200, 0], content) <= 20
        sizes.append(len(content))
    assert sizes[1] - sizes[0] < 1800 * 8 * 2.5  # an error and a weight for each row, for the intervals


def test_a_released_file_loses_its_copy_when_it_is_saved_again(tmp_path):
    assert b"examples_" in unpacked(SAVED / "format-2" / "trained-values.mercer")
    mercer.save(mercer.load(SAVED / "format-2" / "trained-values.mercer"), tmp_path / "model")
    assert b"examples_" not in unpacked(tmp_path / "model")


def test_an_input_under_another_name_is_not_overwritten(run, models):
    """A second link stands for a name in another letter case, on a file system that ignores it."""
    os.link("plants.csv", "other.csv")
    before = Path("plants.csv").read_bytes()
    for line in ("train plants.csv", f"predict {models.as_posix()}/species plants.csv", "cluster plants.csv -k 2"):
        assert "would be overwritten" in run.error(f"{line} -o other.csv")
    with pytest.raises(ValueError, match="would be overwritten"):
        mercer.predict(models / "species", Path("plants.csv"), output="other.csv")
    assert Path("plants.csv").read_bytes() == before


def test_nor_is_a_file_in_a_folder_that_is_read(run):
    Path("classes").mkdir()
    for label in "ab":
        Path(f"classes/{label}.fa").write_text(">g1\nACGT\n>g2\nTTGA\n")
    assert "would be overwritten" in run.error("train classes -o classes/a.fa")
