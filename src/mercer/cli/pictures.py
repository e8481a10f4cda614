"""Picture files, drawn without a screen and written whole or not at all."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from typer import BadParameter

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_NO_GLYPH = re.compile(r"Glyph \d+ .*missing from|Matplotlib currently does not support")


def check_picture_name(path: str | None, flag: str) -> None:
    if path is not None and Path(path).suffix.lower() not in _SUFFIXES:
        raise BadParameter(f"the name must end in one of {', '.join(_SUFFIXES)}.", param_hint=flag)


def new_axes(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def rendered(ax: Any, format: str) -> bytes:
    from io import BytesIO

    from matplotlib import rc_context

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
    from mercer.files import atomic_output

    yield (ax := new_axes(7.5, 5.5))
    with atomic_output(path) as stream:
        stream.write(rendered(ax, Path(path).suffix[1:].lower()))
