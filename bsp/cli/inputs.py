"""From the command's input options to a graph or a table."""

import time
from argparse import Namespace
from typing import Any

import bsp
from bsp.errors import InputError
from bsp.io.options import TABLE_OPTIONS
from bsp.words import counted

GRAPH_OPTIONS = (
    *("vertices", "edges_where", "edges_map", "columns", "id", "bipartite", "vertex_set"),
    *("drop_isolated", "largest_component", "directed"),
    *("undirected", "reverse", "simple", "weight", "unweighted", "snapshot", "partition"),
)


def split(lists: list[str] | None) -> list[str]:
    return [name for names in lists or () for name in names.split(",") if name.strip()]


def _all_of(filters: list[str] | None) -> str | None:
    if filters and len(filters) > 1:
        return " AND ".join(f"({text})" for text in filters)
    return filters[0] if filters else None


def _mappings(given: list[str] | None) -> dict[str, str] | None:
    pairs = [[part.strip() for part in text.partition("=")] for text in given or ()]
    if bad := ["".join(pair) for pair in pairs if not all(pair)]:
        raise InputError(f"a mapping is NAME=EXPR, such as 'km=miles * 1.609', not {bad[0]!r}")
    return {name: expression for name, _, expression in pairs} or None


def _file_options(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in TABLE_OPTIONS}


def graph(options: Namespace, guesses_weight: bool = False) -> bsp.Graph:
    whole = bsp.read(
        *options.inputs,
        vertices=options.vertices,
        directed=False if options.undirected else options.directed or None,
        bipartite=options.bipartite,
        vertex_set=options.vertex_set,
        columns=options.columns,
        id=options.id,
        weight=False if options.unweighted else options.weight or guesses_weight or None,
        where=_all_of(options.where),
        edges_where=_all_of(options.edges_where),
        map=_mappings(options.map),
        edges_map=_mappings(options.edges_map),
        reverse=options.reverse,
        simple=options.simple,
        snapshot=options.snapshot,
        partition=options.partition,
        **_file_options(options),
    )
    if not (options.drop_isolated or options.largest_component):
        return whole
    started = time.perf_counter()
    part = whole.drop_isolated() if options.drop_isolated else whole
    part = part.largest_component() if options.largest_component else part
    part.data.comm.note(
        f"kept {part.num_vertices:,} of {counted(whole.num_vertices, 'vertex')}, "
        f"and {counted(part.num_edges, 'edge')}"
    )
    seconds = whole.data.load_seconds + time.perf_counter() - started
    return bsp.Graph(part.data.changed(load_seconds=seconds))


def table(options: Namespace) -> bsp.Table:
    """The input as plain rows."""
    for name in GRAPH_OPTIONS:
        if getattr(options, name):
            raise InputError(
                f"--{name.replace('_', '-')} is for a graph, and this input is read as a plain "
                "table. A graph's dimensions come from --vertices"
            )
    rows = bsp.read_table(*options.inputs, **_file_options(options))
    rows = rows.filter(where) if (where := _all_of(options.where)) else rows
    return rows.with_columns(_mappings(options.map))
