"""Sphinx's settings for `make docs`.

The pages are plain Markdown, so what only a site needs is derived from them here: the sidebar from
the sections of index.md, and a page of docstrings from each section of reference.md.
"""

import inspect
import re
import shutil
from operator import attrgetter
from pathlib import Path

import bsp

HERE = Path(__file__).parent
# Their other members are the engine's.
MEMBERS = {"GraphData": "view, vertex_column, edge_column, route", "View": "arrange"}
MEMBERS |= {"Search": "has_parent"}

project, release = "bsp", bsp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"
highlight_language = "text"

autodoc_preserve_defaults = True
napoleon_use_ivar = True
python_maximum_signature_line_length = 80
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", "bsp manual"
html_static_path, html_css_files = ["site.css"], ["site.css"]
html_show_copyright = html_show_sphinx = html_copy_source = html_use_index = False


def sections(page):
    """Each second-level heading, with the text below it."""
    parts = re.split(r"(?m)^## (.*)\n", (HERE / page).read_text())
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def toctree(pages, caption=""):
    options = ":hidden:\n" + f":caption: {caption}\n" * bool(caption)
    return "\n```{toctree}\n" + options + "\n".join(dict.fromkeys(pages)) + "\n```\n"


def directive(name):
    thing = attrgetter(name)(bsp)
    module, _, short = f"bsp.{name}".rpartition(".")
    start = f".. currentmodule:: {module}\n\n"
    if not inspect.isclass(thing):
        return f"{start}.. autofunction:: {short}\n"
    lines = [f".. autoclass:: {short}", f":members: {MEMBERS.get(name, '')}"]
    if any(base.__name__ in bsp.__all__ for base in thing.__bases__):
        lines += [":show-inheritance:"]
    elif name not in MEMBERS:
        foreign = [x.__name__ for x in thing.__mro__[1:] if not x.__module__.startswith("bsp")]
        lines += [f":inherited-members: {', '.join(foreign)}"]
    return start + "\n   ".join(lines) + "\n"


def write_reference():
    shutil.rmtree(HERE / "api", ignore_errors=True)
    (HERE / "api").mkdir()
    for title, text in sections("reference.md").items():
        page = "api/" + re.sub(r"\W+", "-", title.lower())
        entries = map(directive, re.findall(r"`bsp\.([\w.]+)`", text))
        (HERE / f"{page}.rst").write_text("\n".join([title, "=" * len(title), "", *entries]))
        yield page


REFERENCE = list(write_reference())


def add_navigation(app, page, source):
    if page == "index":
        for title, text in sections("index.md").items():
            source[0] += toctree(re.findall(r"\]\(([\w-]+)\.md\)", text), title)
    elif page == "reference":
        source[0] = re.sub(r"`(bsp\.[\w.]+)`", r"[`\1`](#\1)", source[0]) + toctree(REFERENCE)


def tidy_signature(app, kind, name, thing, options, signature, returned):
    if not signature:
        return None
    if kind == "class" and "Args:" not in (thing.__doc__ or ""):  # users never make one themselves
        return "", None
    # Sphinx cannot parse these two, and would print the whole signature raw.
    return re.sub(r"(~typing\.)?~P\b", "P", signature.replace("<factory>", "...")), returned


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-signature", tidy_signature)
