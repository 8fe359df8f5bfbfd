"""The command `cube`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

import bsp
from bsp.api.cube import Cube, Cuboid
from bsp.cli import display, inputs
from bsp.cli.display import Outcome
from bsp.engine.stats import Stats, Stopwatch
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.io import files, read
from bsp.io.options import TABLE_OPTIONS, ReadOptions
from bsp.io.output import export
from bsp.io.output.write import SUFFIXES, Target
from bsp.operators.cubes import build, store
from bsp.operators.cubes.query import ROLLED_UP
from bsp.partition.runtime.comm import Comm
from bsp.storage import paths
from bsp.tables import measures, tree

FOR_DATA = (*inputs.GRAPH_OPTIONS, *TABLE_OPTIONS, "map", "counted")


def cube(comm: Comm, options: Namespace) -> Outcome:
    is_saved = comm.once(lambda: [store.is_cube(Path(x).expanduser()) for x in options.inputs])
    saved = [bsp.read_cube(x) for x, flag in zip(options.inputs, is_saved, strict=True) if flag]
    options.inputs = [x for x, flag in zip(options.inputs, is_saved, strict=True) if not flag]
    if saved:
        _refuse_unused(options)
    diced = options.where if saved and not options.inputs else None
    is_query = options.crossboid or options.slice or diced or (saved and options.by is not None)
    is_table = options.output == "-" or (
        options.output
        and options.output[-1] != "/"
        and files.suffix_of(Path(options.output)) in SUFFIXES
    )
    if options.output and (is_table or options.crossboid):
        comm.once(paths.plan, *filter(None, [Target.parse(comm, options.output).path]))
    elif options.output:
        _check_folder(comm, options.output, bool(is_query))
    watch = Stopwatch(comm)
    whole, loaded = _made(comm, options, saved, watch)
    comm.note(repr(whole)[5:-1].replace("Cube", "cube", 1))
    with watch.timing("compute"):
        view = _view(whole, options, diced) if is_query else whole
        crossboid = _crossboid(view, options.crossboid) if options.crossboid else None
    with watch.timing("write"):
        if options.output and (crossboid is not None or is_table):
            cells = view.vertices if is_query else whole.cells()
            (cells if crossboid is None else crossboid).write(options.output)
        elif options.output:
            (view.graph() if is_query else whole).write(options.output)
        elif crossboid is not None:
            display.show_table(comm, crossboid, "cells", "count")
        elif is_query:
            display.show_table(comm, view.vertices, "cells", "count")
            if whole.has_edges:
                display.show_lines(comm, [""])
                display.show_table(comm, view.edges, "edges", "count")
        else:
            display.show_table(comm, _with_all(whole), "cells", "count")
    return watch.figures("cube", loaded), view


def _refuse_unused(options: Namespace) -> None:
    """Beside a saved cube."""
    if options.vertex_agg or options.edge_agg or options.cuboid:
        raise InputError("a saved cube keeps the measures and the cuboids that it was made with")
    if options.by is not None and options.inputs:
        raise InputError("a saved cube keeps its dimensions: add the data first, then query it")
    if options.by is not None and options.crossboid:
        raise InputError("--crossboid names the dimensions itself, so it takes no --by")
    for name in () if options.inputs else FOR_DATA:
        value = getattr(options, name)
        is_unset = value is False and name not in ("header", "bipartite")
        if not (is_unset or value is None or (name, value) == ("encoding", "utf-8")):
            flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
            raise InputError(f"{flag} is for data to add, and every input here is a saved cube")


def _check_folder(comm: Comm, output: str, is_query: bool) -> None:
    path = Path(output).expanduser()
    if (
        path.suffix not in ("", ".cube")
        and output[-1] != "/"
        and not (is_query and export.is_whole(path))
    ):
        raise InputError(f"cannot tell a format from {output!r}; end it in .csv, .parquet or /")
    is_cube = comm.once(store.is_cube, path)
    if is_query and is_cube:
        raise InputError(f"{output} is a cube, so the answer to a query cannot go there")
    if is_query:
        comm.once(paths.plan, *export.destinations(comm, output, as_pair=True))
    else:
        store.check(comm, path)
        comm.once(paths.plan, *[path] * (not is_cube))  # a cube may grow in place


def _made(
    comm: Comm, options: Namespace, saved: list[Cube[Any]], watch: Stopwatch
) -> tuple[Cube[Any], Stats]:
    """The cube of all the inputs, and the figures of reading them."""
    by, cuboids = (
        inputs.split(options.by),
        options.cuboid and [inputs.split([x]) for x in options.cuboid],
    )
    vertex_agg, edge_agg = inputs.split(options.vertex_agg), inputs.split(options.edge_agg)
    counted = options.counted
    if not saved:
        measures.parse(vertex_agg + edge_agg)
        build.choices(by, cuboids and [])
    data: bsp.Graph | Table | None = None
    if options.inputs:
        found = read.find(
            comm, options.inputs, options.vertices or [], ReadOptions(format=options.format)
        )
        is_graph = saved[0].has_edges if saved else found.graph_file or found.vertices or edge_agg
        if counted and not (is_graph or saved):
            raise InputError("--counted is for a graph. Choose the rows of a table with --where")
        with watch.timing("load"):
            data = inputs.graph(options) if is_graph else inputs.table(options)
    with watch.timing("compute"):
        if saved:
            full = saved[0].merge(*saved[1:]) if saved[1:] else saved[0]
            full = full if data is None else full.add(data, counted=counted)
        elif isinstance(data, bsp.Graph):
            full = data.cube(
                by,
                vertex_agg=vertex_agg,
                edge_agg=edge_agg,
                cuboids=cuboids,
                counted=counted or True,
            )
        else:
            assert data is not None
            full = bsp.cube(data, by, vertex_agg, cuboids=cuboids)
    return full, getattr(data, "stats", {})


def _view(full: Cube[Any], options: Namespace, conditions: list[str] | None) -> Cuboid[Any]:
    view = full.dice(*conditions or ())
    for name, equals, value in (text.partition("=") for text in options.slice or ()):
        if not equals:
            raise InputError(f"--slice takes DIMENSION=VALUE, not {name!r}")
        view = view.slice(**{name.strip(): value.strip() or None})
    return view if options.by is None or options.inputs else view.cuboid(inputs.split(options.by))


def _crossboid(view: Cuboid[Any], text: str) -> Table:
    source, colon, target = text.partition(":")
    if not colon:
        raise InputError(
            f"--crossboid takes the dimensions of both ends, as in land:size, not {text!r}"
        )
    return view.crossboid(inputs.split([source]), inputs.split([target]))


def _with_all(full: Cube[Any]) -> Table:
    """The cells for people, with the word ALL."""
    cells, count = full.cells(), len(full.dimensions)
    listed = "," + pl.col(ROLLED_UP) + ","
    shown = {
        column: pl.when(listed.str.contains(f",{name},", literal=True))
        .then(pl.lit("ALL"))
        .otherwise(tree.column(column).cast(pl.String))
        for name, column in zip(full.dimensions, cells.columns, strict=False)
    }
    return cells.select(shown, cells.columns[count + 1 :])
