"""The formats that bsp reads: each is one file here, and one entry in `registry.py`.

This module imports nothing heavy, and nothing in it is collective.
"""

import re
from pathlib import Path

from bsp.io.formats.registry import REGISTERED, SIGNATURES, Format

FORMATS = {form.name: form for form in REGISTERED}
BY_SUFFIX = {suffix: form for form in REGISTERED for suffix in form.suffixes.split()}


def of_folder(folder: Path) -> Format | None:
    """The format in which the folder is one input."""
    return next((x for x in REGISTERED if x.is_folder and x.function("is_folder")(folder)), None)


def of_file(suffix: str, start: bytes) -> Format | None:
    """The format that a file's first bytes announce, or else its name."""
    announced = (FORMATS[name] for name, pattern in SIGNATURES.items() if re.match(pattern, start))
    return next(announced, BY_SUFFIX.get(suffix))


def of_output(suffix: str) -> Format | None:
    """The format whose writer takes an output of this name."""
    form = BY_SUFFIX.get(suffix)
    return form if form and form.kind == "graph" and form.function("write") else None
