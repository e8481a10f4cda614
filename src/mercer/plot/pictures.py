"""Picture files, drawn without a screen and written whole or not at all."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from mercer.files import atomic_output

_NO_GLYPH = re.compile(r"Glyph \d+ .*missing from|Matplotlib currently does not support")


def new_axes(width: float, height: float) -> Any:
    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def rendered(ax: Any, format: str) -> bytes:
    stream = BytesIO()
    # An SVG keeps its text as text, so that the viewer's fonts supply any script.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(record=True, action="always") as caught:
        ax.figure.savefig(stream, format=format, dpi=150, bbox_inches="tight")
    for warning in caught:
        if not _NO_GLYPH.match(str(warning.message)):
            warnings.warn(warning.message, stacklevel=2)
        elif format != "svg":
            warnings.warn("the font lacks some letters of the labels; an SVG file shows them", stacklevel=2)
    return stream.getvalue()


@contextmanager
def picture(path: str) -> Iterator[Any]:
    """Axes to draw on, which then become the file."""
    yield (ax := new_axes(7.5, 5.5))
    with atomic_output(path) as stream:
        stream.write(rendered(ax, Path(path).suffix[1:].lower()))
