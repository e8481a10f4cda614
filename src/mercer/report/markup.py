"""The pieces of a page that needs no other file. All text passes through `element`, which escapes it."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from mercer.formatting import harmless
from mercer.plot.pictures import rendered

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff; }
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
h1, p, li, dd { overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; margin-bottom: 0; }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1.2rem; }
dt { color: #555; }
dd { margin: 0; }
div { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
caption { text-align: left; color: #555; white-space: nowrap; }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #e4e4e4; text-align: right; }
tr > :first-child, .words th, .words td { text-align: left; }
img { display: block; width: 40rem; max-width: 100%; margin: 1rem 0; }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: 0 1rem; align-items: end; }
@media (max-width: 36rem) {
  table { font-size: 13px; width: 100%; }
  caption { white-space: normal; }
  th, td { padding: .2rem .3rem; }
  .words td { overflow-wrap: anywhere; }
  .words td:nth-child(2) { overflow-wrap: normal; }
}
"""


class Html(str):
    """Markup made here. Any other string is text."""


def element(tag: str, *content: Any, **attributes: str) -> Html:
    opening = tag + "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
    inside = "".join(part if isinstance(part, Html) else escape(harmless(part)) for part in content)
    return Html(f"<{opening}>{inside}</{tag}>\n" if content else f"<{opening}>\n")


def facts(pairs: Iterable[tuple[str, str]]) -> Html:
    return element("dl", *(element(tag, text) for pair in pairs for tag, text in zip(("dt", "dd"), pair, strict=True)))


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]], words: bool = False) -> Html:
    """A cell is text, or a finished `td` element. `words` aligns all to the left."""
    head = element("tr", *(element("th", name) for name in header))
    body = [element("tr", *(cell if isinstance(cell, Html) else element("td", cell) for cell in row)) for row in rows]
    return element("div", element("table", element("caption", caption), head, *body, **{"class": "words" * words}))


def image(ax: Any, description: str) -> Html:
    return element("img", src=f"data:image/png;base64,{b64encode(rendered(ax, 'png')).decode()}", alt=description)


def gallery(images: Iterable[Html]) -> Html:
    """Side by side, as far as the screen allows."""
    return element("section", *images)


def page(title: str, body: Iterable[Html]) -> str:
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("meta", **{"http-equiv": "Content-Security-Policy"}, content=_POLICY),
        element("title", title),
        element("style", Html(_STYLE)),
    )
    return "<!DOCTYPE html>\n" + element("html", head, element("body", element("h1", title), *body), lang="en")
