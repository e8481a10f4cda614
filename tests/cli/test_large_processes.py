"""`train --model gp` on more rows than an exact fit takes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mercer.training import approximation, machine_specs


@pytest.fixture
def few_rows_are_many(monkeypatch):
    specs = [
        replace(spec, most_exact_rows=200, landmarks=30) if spec.has_neighbors else spec for spec in machine_specs.SPECS
    ]
    monkeypatch.setattr(machine_specs, "SPECS", specs)
    monkeypatch.setattr(approximation, "_NEIGHBORS", 10)
    monkeypatch.setattr(approximation, "_LANDMARKS_BESIDE", 10)


def write_map(waves, noise):
    rng = np.random.default_rng(0)
    east, north = rng.random((2, 600))
    height = np.sin(waves * east) * np.cos(waves * north) + noise * rng.normal(size=600)
    pd.DataFrame({"east": east, "north": north, "height": height}).to_csv("map.csv", index=False)


def test_detail_gets_neighbours(run, few_rows_are_many):
    write_map(waves=20, noise=0.02)
    facts = run.json("train map.csv -o model --model gp --report report.html")
    assert facts["parameters"]["n_neighbors"] == 10 and facts["held_out"]["r2"] > 0.97
    assert any("600 rows are many" in notice and "10 neighbours" in notice for notice in facts["notices"])
    predicted = run.table("predict model map.csv --proba")
    assert np.mean(pd.read_csv("map.csv")["height"].between(predicted["lower"], predicted["upper"])) > 0.9
    assert "n_neighbors=10" in run("inspect model") and "east" in run("explain model map.csv --row 1")
    assert "neighbours" in run.error("compress model -o small")

    blurred = run.json("train map.csv -o model --model gp --landmarks 30")
    assert blurred["held_out"]["r2"] < 0.9 and any("blurred" in notice for notice in blurred["notices"])


def test_a_broad_pattern_keeps_landmarks(run, few_rows_are_many):
    write_map(waves=2, noise=0.2)
    assert run.json("train map.csv -o model --model gp")["parameters"] == {"n_landmarks": 30}


def test_neighbours_on_request(run):
    facts = run.json("train plants.csv -o model --target price --model gp --neighbors 20 --landmarks 5")
    assert facts["parameters"] == {"n_landmarks": 5, "n_neighbors": 20} and facts["held_out"]["r2"] > 0.9
    assert "--model gp" in run.error("train plants.csv -o model --neighbors 20", status=2)
    assert "contradict" in run.error("train plants.csv -o model --model gp --neighbors 20 --exact")
    assert "is for regression" in run.error("train plants.csv -o model --model gp --neighbors 20 --target species")
