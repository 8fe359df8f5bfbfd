"""Where graphs, tables and cubes come from. Every function is collective."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Unpack, cast

from bsp.api import arguments
from bsp.api.cube import MEMORY, Cube
from bsp.api.graph import Collection, Graph, Summary
from bsp.coordinator import folder, graphs, signals
from bsp.engine.table import Rows, Table
from bsp.errors import InputError, brief
from bsp.graph import generate as shapes
from bsp.graph.data import Weight
from bsp.io import in_memory
from bsp.io import read as reader
from bsp.io.formats import graphalytics
from bsp.io.options import FileOptions, GraphOptions, ReadOptions
from bsp.operators.cubes import build as cubes
from bsp.operators.cubes import store
from bsp.operators.summarize import Columns
from bsp.partition.exchange.placement import Partition
from bsp.partition.runtime.world import communicator
from bsp.storage.paths import PathLike, reads
from bsp.tables.columns import Column, listed
from bsp.tables.expressions import Expression, Expressions
from bsp.tables.measures import Aggregates

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Paths = PathLike | Iterable[PathLike]


@brief
def read(
    *inputs: Paths,
    vertices: Paths = (),
    directed: bool | None = None,
    columns: Sequence[Column] | None = None,
    id: Column | None = None,
    names: Sequence[str] | None = None,
    bipartite: bool | None = None,
    vertex_set: str | None = None,
    weight: Weight = None,
    where: Expression | None = None,
    edges_where: Expression | None = None,
    map: Expressions = None,
    edges_map: Expressions = None,
    reverse: bool = False,
    simple: bool = False,
    header: bool | None = None,
    format: str | None = None,
    separator: str | None = None,
    comments: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    skip_bad_rows: bool = False,
    snapshot: int | str | datetime | None = None,
    partition: Partition | None = None,
    checkpoint: PathLike | None = None,
    comm: "Intracomm | None" = None,
) -> Graph:
    """Read a graph, each rank its own share. Columns go by name, or by position from 1.

    Args:
        *inputs: Edge files, folders of parts, globs, a saved graph, a store, or a .properties file.
        vertices: A vertex table: ids, then properties.
        directed: Overrules the direction that the file states. With neither, edges are directed.
        columns: The source and target columns.
        id: The id column of the vertex table.
        names: The names of the columns of the edges, in place of any that the file has.
        bipartite: Sources and targets are two sets of ids. Ids become `COLUMN:ID`, and each
            vertex gets its set as `label`. False makes them one set, whatever the file states.
        vertex_set: The set that the vertex table belongs to, where its names do not tell.
        weight: The column that algorithms use as the weight; False for none; True to guess.
        where: A SQL or Polars expression. Keeps the vertices that pass, and the edges among them.
        edges_where: Keeps the edges that pass, and all vertices.
        map: Vertex properties to compute after that, as a dict from names to expressions.
        edges_map: The same for edges.
        reverse: Turn the edges round.
        simple: Drop loops, and of parallel edges keep the one with the smallest weight.
        header: Whether the first row is a header, where a file leaves that open.
        format: Such as `csv` or `matrix`, where the file's name and content do not tell.
        separator: The character between fields; a blank stands for runs of blanks.
        comments: The characters that start a comment line; by default `#%`.
        decimal: The decimal mark, `.` or `,`. The other one then groups thousands.
        encoding: Of text files.
        sheet: Of an Excel workbook.
        skip_bad_rows: Count and skip the rows that cannot be read, and do not stop.
        snapshot: Of a stream's store: its id, or a time; by default the latest.
        partition: `hash`, `range` where near ids are often neighbours, or `auto` to choose by a
            sample. By default `hash`, and for a saved graph what it had.
        checkpoint: A checkpoint folder to store the graph in, so that a resume parses nothing.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        The graph.

    Raises:
        InputError: On every rank, with the file, the line and the cause.

    Example:
        >>> roads = pl.DataFrame({"from": ["a", "b"], "to": ["b", "c"], "km": [5, 9]})
        >>> roads.write_csv("roads.csv")
        >>> bsp.read("roads.csv", directed=False, edges_where="km < 6")
        <bsp.Graph: 3 vertices, 1 undirected edge (km)>
    """
    given = locals()
    options = ReadOptions(**{x.name: given[x.name] for x in fields(ReadOptions) if x.name in given})
    ranks, paths = communicator(comm), [path for some in inputs for path in _paths(some)]
    signals.listen()
    tables = _paths(vertices)
    ranks.once(reads, [*paths, *tables])  # before a checkpoint folder is made among them
    described = ranks.once(graphalytics.described, Path(paths[0])) if len(paths) == 1 else None
    if described:
        paths, tables = [described.edges], tables or [*described.vertices]
        options = replace(options, directed=described.directed if directed is None else directed)
        if weight is True:  # a guess, where the file has said which
            options = replace(
                options, weight=described.defaults.get("bellman_ford", {}).get("weight", True)
            )
    held = folder.leased(ranks, checkpoint)
    data = (
        graphs.read(held, paths, tables, options)
        if held
        else reader.read(ranks, paths, tables, options)
    )
    return Graph(data.with_schema(defaults=described.defaults) if described else data)


@brief
def read_collection(
    path: PathLike,
    *,
    directed: bool | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    skip_bad_rows: bool = False,
    comm: "Intracomm | None" = None,
) -> Collection:
    """Read a collection of graphs.

    Args:
        path: A Gradoop folder, GDL, TLF or a saved collection. Any other graph file gives a
            collection of one.
        directed: Overrules the direction that the file states.
        format: Such as `tlf`, where the file's name and content do not tell.
        encoding: Of text files.
        skip_bad_rows: Count and skip the rows that cannot be read, and do not stop.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        The collection.

    Example:
        >>> bsp.collection([bsp.from_edges([(1, 2)]), bsp.from_edges([(2, 3)])]).write("two.bsp")
        >>> len(bsp.read_collection("two.bsp"))
        2
    """
    chosen = ReadOptions(
        directed=directed, format=format, encoding=encoding, skip_bad_rows=skip_bad_rows
    )
    return Collection(reader.read_collection(communicator(comm), path, chosen))


@brief
def read_table(
    *inputs: Rows, comm: "Intracomm | None" = None, **options: Unpack[FileOptions]
) -> Table:
    """Read plain rows, which need no id.

    Args:
        *inputs: Files, folders or globs; or one table in memory, of which rank 0's is used.
        comm: An mpi4py communicator; by default all the job's ranks.
        **options: How to read the files, as for `bsp.read`.

    Returns:
        A table in the order of the input.

    Example:
        >>> bsp.read_table({"city": ["Oslo", "Rome"], "km": [5, 9]})
        <bsp.Table of city, km; 2 rows>
    """
    chosen, ranks = arguments.options(options), communicator(comm)
    if len(inputs) == 1:
        return Table(in_memory.frame(ranks, inputs[0], chosen))
    return Table(reader.read_plain(ranks, cast(Sequence[PathLike], inputs), chosen))


def _paths(paths: Paths | None) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())


@brief
def from_edges(
    edges: Rows | None,
    vertices: Rows | None = None,
    *,
    each_rank: bool = False,
    comm: "Intracomm | None" = None,
    **options: Unpack[GraphOptions],
) -> Graph:
    """Build a graph from tables in memory: of Polars, pandas, Arrow or bsp, arrays, or rows.

    Args:
        edges: Such as `[(1, 2), (2, 3)]`. An unnamed third column is `weight`.
        vertices: Ids, or a table of ids and properties.
        each_rank: Every rank brings a part. By default only rank 0's tables are used.
        comm: An mpi4py communicator; by default all the job's ranks.
        **options: Those of `bsp.read` that do not concern files, such as `directed=False`,
            `columns` and `weight`.

    Returns:
        The graph. It is directed unless you say `directed=False`.

    Example:
        >>> bsp.from_edges([(1, 2, 0.5), (2, 3, 2.0)], directed=False)
        <bsp.Graph: 3 vertices, 2 undirected edges (weight)>
    """
    ranks, chosen = communicator(comm), arguments.checked(options, GraphOptions)
    return Graph(in_memory.from_tables(ranks, edges, vertices, chosen, each_rank))


@brief
def generate(
    shape: str,
    scale: int,
    *,
    seed: int = 0,
    weighted: bool = True,
    shuffle: bool = True,
    comm: "Intracomm | None" = None,
) -> Graph:
    """Make a synthetic graph, which is the same on any number of ranks.

    Args:
        shape: `kron`, Graph500's Kronecker graph with 16 edges a vertex; `social`, communities of
            64 (the vertex property `community`) with 10 edges a vertex, 70% of them inside; or
            `road`, a grid without a quarter of its edges.
        scale: The graph has up to 2^scale vertices.
        seed: Another seed gives another graph.
        weighted: Give each edge an integer `weight` from 1 to 255.
        shuffle: Hide the structure from the ids, so that neighbours' ids are far apart.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        A simple undirected graph.

    Example:
        >>> bsp.generate("social", 8).num_vertices
        256
    """
    ranks, started = communicator(comm), time.perf_counter()
    data = shapes.generate(ranks, shape, scale, seed, weighted, shuffle)
    ranks.note(
        f"generated {shape}{scale}: {data.num_vertices:,} vertices, {data.num_edges:,} edges"
    )
    return Graph(data.changed(load_seconds=time.perf_counter() - started))


@brief
def cube(
    table: Rows | Graph,
    by: Columns,
    agg: Aggregates = None,
    *,
    cuboids: Iterable[Columns] | None = None,
    comm: "Intracomm | None" = None,
) -> Cube[Summary]:
    """Aggregate a plain table for each choice of some dimensions.

    Args:
        table: A table or a file. A graph gives `Graph.cube`.
        by: The dimensions, which are columns.
        agg: Aggregates beside `count`, each `count|sum|min|max|mean:COLUMN`.
        cuboids: The choices to compute now, beside the finest; by default all.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        A cube, which can be queried, saved and merged.

    Example:
        >>> bsp.cube({"model": ["Ford", "Fiat"], "sales": [5, 9]}, "model", "sum:sales")
        <bsp.Cube...model...>
    """
    if isinstance(table, Graph):
        if comm is not None and communicator(comm) is not table.data.comm:
            raise InputError("a graph's cube lies on the graph's own ranks, so leave out comm")
        return table.cube(by, vertex_agg=agg, cuboids=cuboids)
    cubes.choices([*map(str, listed(by))], None if cuboids is None else [])
    rows = in_memory.frame(communicator(comm), table, ReadOptions())
    return Cube(cubes.build(rows, by, {"vertices": agg, "edges": None}, cuboids), Summary)


@brief
def read_cube(
    path: PathLike, *, memory: int = MEMORY, comm: "Intracomm | None" = None
) -> Cube[Summary]:
    """Open a saved cube.

    Args:
        path: Its folder.
        memory: How many bytes each rank may use to keep the answers to queries.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        The cube.

    Example:
        >>> bsp.cube({"model": ["Ford", "Fiat"], "sales": [5, 9]}, "model").write("cube/")
        >>> bsp.read_cube("cube/")
        <bsp.Cube...model...>
    """
    if not isinstance(memory, int | float):
        raise InputError(f"memory is a number of bytes, not {memory!r}")
    return Cube(store.Saved(communicator(comm), Path(path).expanduser()), Summary, memory)
