"""Sphinx's settings for `make docs`.

The source folder is the project's root, so that the pages' links are the same in the site as in the repository.
"""

import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

from sphinx.application import Sphinx

import mercer

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference"
MODULES = ("mercer", "mercer.kernels", "mercer.features", "mercer.stats", "mercer.io", "mercer.plot")

project, release, html_title = "Mercer", mercer.__version__, "Mercer"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["*.md", "docs/**"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autosummary_generate = False
napoleon_use_ivar = True
napoleon_use_rtype = False
html_theme = "furo"
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_static_path, html_css_files = ["site.css"], ["site.css"]


def write_reference(app: Sphinx) -> None:
    """A page for each public name, and one that lists those of each module."""
    shutil.rmtree(REFERENCE, ignore_errors=True)
    REFERENCE.mkdir()
    for module in map(import_module, MODULES):
        names = [f"{module.__name__}.{name}" for name in module.__all__]
        entries = "".join(f"   {name}\n" for name in module.__all__)
        write_page(module.__name__, f".. automodule:: {module.__name__}\n\n.. autosummary::\n   :toctree:\n\n{entries}")
        for name, value in zip(names, (getattr(module, name) for name in module.__all__), strict=True):
            if inspect.isclass(value):
                write_page(name, f".. autoclass:: {name}\n{own_methods(value)}")
            else:
                write_page(name, f".. autofunction:: {name}\n")


def own_methods(kind: type) -> str:
    """Directives for a class's public methods, without those that all of scikit-learn's estimators have."""
    owners = [base for base in kind.__mro__ if base.__module__.startswith("mercer")]
    members = {name: member for base in owners for name, member in vars(base).items() if name[0] != "_"}
    names = sorted(name for name, member in members.items() if inspect.isroutine(member) and "_request" not in name)
    return "".join(f"\n   .. automethod:: {name}" for name in names)


def write_page(name: str, body: str) -> None:
    (REFERENCE / f"{name}.rst").write_text(f"{name}\n{'=' * len(name)}\n\n{body}", encoding="utf-8")


def add_contents(app: Sphinx, page: str, source: list[str]) -> None:
    """The side bar has the pages in the order of the README's table, and then the reference."""
    if page != root_doc:
        return
    listed = re.findall(r"\]\(([\w/-]+)\.md\)", source[0].partition("## The manual")[2])
    for caption, pages in ("Manual", listed), ("Reference", [f"docs/reference/{module}" for module in MODULES]):
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```\n"])


def copy_front_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_contents)
    app.connect("build-finished", copy_front_page)
