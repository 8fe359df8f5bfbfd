"""DIMACS and PACE: a line `p PROBLEM VERTICES EDGES`, then an edge a line."""

import re
from dataclasses import replace

from bsp.errors import InputError
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Description, Layout, Lines

PROBLEM = re.compile(r"p\s+(\w+)\s+(\d+)\s+(\d+)\s*$")


def describe(layout: Layout, lines: Lines, options: ReadOptions) -> Layout:
    rest = [(text, mark) for text, mark in lines if text and text[0] not in "cn#%"]
    if not rest or not (problem := PROBLEM.match(rest[0][0])):
        line = rest[0][1].line - 1 if rest else 1
        raise InputError(f"{layout.place} {line}: expected a line such as `p sp VERTICES EDGES`")
    first = rest[1][0].split() if len(rest) > 1 else []
    tag = first[0] if first and first[0] in ("a", "e") else ""
    ids = range(1, int(problem[2]) + 1)
    return replace(
        layout,
        format="dimacs" if tag else "pace",
        names=("source", "target", "weight")[: 3 if len(first) - len(tag) > 2 else 2],
        data=rest[0][1],
        comments="cn#%",
        tags="ae",
        stated=Description(directed=tag == "a" if tag else problem[1] == "sp", ids=(ids, ids)),
        rows=int(problem[3]),
    )
