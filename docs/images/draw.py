"""Redraw the gallery's pictures from examples/: all, or those whose names start with an argument."""

import io
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
from PIL import Image

IMAGES = Path(__file__).resolve().parent

plt.switch_backend("agg")
for script in sorted((IMAGES.parents[1] / "examples").glob("[0-9]*.py")):
    if script.name.startswith(tuple(sys.argv[1:]) or ""):
        with plt.rc_context(), patch.object(plt, "show"):
            runpy.run_path(str(script))
            plt.savefig(stream := io.BytesIO(), dpi=90, bbox_inches="tight")
        plt.close("all")
        # A palette makes the file a third of the size.
        picture = Image.open(stream).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
        picture.save(IMAGES / f"{script.stem}.png", optimize=True)
        print(f"{script.stem}.png")
