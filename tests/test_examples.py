"""Every example runs and draws, and the gallery shows it."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_example_draws(script, monkeypatch, tmp_path):
    shown = []
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    with plt.rc_context():
        runpy.run_path(str(script))
        (figure,) = shown
        figure.draw_without_rendering()
    plt.close("all")
    assert len(figure.axes) > 1
    assert all(ax.has_data() or ax.child_axes for ax in figure.axes)


def test_the_gallery_shows_every_example():
    gallery = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert EXAMPLES
    for script in EXAMPLES:
        assert f"(../examples/{script.name})" in gallery
        assert f"(images/{script.stem}.png)" in gallery
