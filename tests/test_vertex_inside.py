"""docs/architecture.md lists all that is imported from Numba's inside, and nothing else."""

import ast
import importlib.util
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("numba.core", "numba.np", "numba.cpython", "numba.misc")


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module in PACKAGES:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) in PACKAGES:
            yield ast.unparse(node)


def test_the_list_of_numbas_private_modules_is_complete():
    sources = Path(importlib.util.find_spec("bsp").origin).parent.rglob("*.py")
    texts = [text for path in sources if "numba" in (text := path.read_text())]
    used = {name for text in texts for name in imported(ast.parse(text))}
    private = {name for name in used if name.startswith("numba.")} - {"numba.extending"}
    section = (ROOT / "docs/architecture.md").read_text().split("## What is used of Numba")[1]
    table = "".join(line for line in section.split("\n## ")[0].splitlines() if line[:1] == "|")
    assert set(re.findall(r"`(numba\.[\w.]+)`", table)) == private
