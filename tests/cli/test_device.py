from pathlib import Path

import pytest


def test_commands_do_their_work_on_the_device(run, device, monkeypatch):
    from mercer.backends.torch import points

    tiles, values = [], points._values
    monkeypatch.setattr(points, "_values", lambda A, B: tiles.append(None) or values(A, B))
    for line in (
        "train plants.csv -o model --model svc",
        "predict model plants.csv",
        "evaluate model plants.csv",
        "explain model plants.csv",
        "embed plants.csv",
        "cluster plants.csv -k 2",
    ):
        run(f"{line} --device {device.type}:0")
        assert tiles, line
        tiles.clear()
    assert run.json("evaluate model plants.csv")["accuracy"] > 0.9 and not tiles


def test_a_missing_device_leaves_nothing(run):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    assert "There is no device 'cuda:99'" in run.error("train plants.csv -o model --device cuda:99")
    assert not Path("model").exists()
