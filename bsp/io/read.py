"""Reading a graph from files. Every public function is collective."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bsp.errors import InputError
from bsp.graph import build, collection, frames
from bsp.graph.collection import CollectionData
from bsp.graph.data import ORIGIN, GraphData
from bsp.graph.split import guarded
from bsp.io.assembly import estimates, table_rows
from bsp.io.assembly.assemble import GraphRows, apply_options
from bsp.io.assembly.batch import Batch, cut
from bsp.io.assembly.table_rows import TableRows
from bsp.io.formats import FORMATS, typed
from bsp.io.inputs import find, tables
from bsp.io.options import ReadOptions
from bsp.io.schema.inference import infer_layouts
from bsp.io.schema.layout import Layout
from bsp.io.text import rows as text
from bsp.io.text.sniff import row_or_comment
from bsp.partition.runtime import progress
from bsp.partition.runtime.comm import Comm
from bsp.storage.paths import PathLike
from bsp.tables.columns import without
from bsp.tables.frame import Frame
from bsp.words import counted

__all__ = ["find", "finish", "read", "read_collection", "read_plain", "read_rows"]


def read(
    comm: Comm, inputs: Sequence[PathLike], vertices: Sequence[PathLike], options: ReadOptions
) -> GraphData:
    with progress.task(comm, "reading"):
        return _read(comm, inputs, vertices, options)


def _read(
    comm: Comm, inputs: Sequence[PathLike], vertices: Sequence[PathLike], options: ReadOptions
) -> GraphData:
    started, found = time.perf_counter(), find(comm, inputs, vertices, options)
    if found.left_out:
        comm.warn(
            f"passed over {counted(len(found.left_out), 'file')} that hold neither LDBC's entities "
            f"nor edges between them, such as {found.left_out[0]}"
        )
    if found.graph_file is None:
        edge_layouts, vertex_layouts = infer_layouts(
            comm, found.edge_tables, found.vertex_tables, options
        )
        if not edge_layouts and not vertex_layouts:
            raise InputError(f"{_named(found.edges or found.vertices)}: holds no edges")
        if vertices and not vertex_layouts:
            raise InputError(f"{_named(found.vertices)}: holds no vertices")
        source = _described(edge_layouts) if edge_layouts else _named(found.edges)
        options.require_used(table_rows.options_taken(edge_layouts, vertex_layouts), source)
        rows = _read_tables(comm, edge_layouts, vertex_layouts, options)
        graph = rows.settle_input(comm, options).graph(comm, options.partition or "unstated")
        options = table_rows.with_weight_named(replace(options, partition=None), edge_layouts)
    else:
        own = replace(options, format=None, names=None, bipartite=False)
        _, vertex_layouts = infer_layouts(comm, [], found.vertex_tables, own)
        data, source = _read_graph_file(comm, *found.graph_file, options, vertex_layouts)
        graph = collection.as_one(data) if isinstance(data, CollectionData) else data
        if vertex_layouts:
            graph = _with_vertices(graph, vertex_layouts, options)
    if vertex_layouts:
        source += f" and {_described(vertex_layouts)}"
    return finish(graph, source, options, started)


def _read_graph_file(
    comm: Comm, path: Path, name: str, options: ReadOptions, vertex_layouts: Sequence[Layout] = ()
) -> tuple[GraphData | CollectionData, str]:
    form = FORMATS[name]
    source = f"{path} ({form.noun})"
    by_vertices = table_rows.options_taken([], vertex_layouts) - {"names"}
    options.require_used({*form.takes, *by_vertices}, source)
    # Beside a vertex table, --id is that table's.
    own = replace(options, id=None) if vertex_layouts and options.id != "id" else options
    data: GraphData | CollectionData = form.function("read")(comm, path, own)
    if options.directed is None:
        return data, source
    if isinstance(data, CollectionData):
        return replace(data, pool=data.pool.with_schema(directed=options.directed)), source
    return data.with_schema(directed=options.directed), source


def read_collection(comm: Comm, path: PathLike, options: ReadOptions) -> CollectionData:
    """Any other graph is a collection of one."""
    if (found := find(comm, [path], [], options).graph_file) is None:
        return collection.of_one(read(comm, [path], [], options))
    data, source = _read_graph_file(comm, *found, options)
    data = data if isinstance(data, CollectionData) else collection.of_one(data)
    comm.note(f"read {source}: {counted(data.heads.num_vertices, 'graph')}")
    return data


def read_rows(comm: Comm, path: PathLike, is_edges: bool, options: ReadOptions) -> GraphRows:
    """The rows of one table of edges or of vertices, with their types settled."""
    sources = tables(comm, [path])
    layouts = infer_layouts(comm, sources * is_edges, sources * (not is_edges), options)
    if not any(layouts):
        raise InputError(f"{path}: holds no rows")
    options.require_used(table_rows.options_taken(*layouts), str(path))
    return _read_tables(comm, *layouts, options).settle_input(comm, options)


def read_plain(comm: Comm, inputs: Sequence[PathLike], options: ReadOptions) -> Frame:
    """The rows of tables that need no id, below a header unless told otherwise."""
    plain = replace(options, is_plain=True)
    if options.header is None and not options.names:
        plain = replace(plain, header=True)
    if not (layouts := infer_layouts(comm, [], tables(comm, inputs), plain)[1]):
        raise InputError(f"{', '.join(map(str, inputs))}: holds no rows")
    options.require_used(table_rows.options_taken([], layouts), _described(layouts))
    table = _read_tables(comm, [], layouts, plain).plain_table(comm, options.skip_bad_rows)
    frame = Frame.in_order(comm, table, ORIGIN)
    comm.note(f"read {_described(layouts)}: a plain table of {counted(frame.total, 'row')}")
    return frame


def _with_vertices(base: GraphData, layouts: list[Layout], options: ReadOptions) -> GraphData:
    comm, by = base.comm, options.partition or base.ids.placement.partition
    rows = _read_tables(comm, [], layouts, options)
    rows.schema = replace(base.schema, places=rows.schema.places)
    rows.edges += cut([Batch(frames.edges(base.partial).table(), 0, 0, typed=True)])
    rows.implied.append(Batch(base.vertex_column("id").to_frame(), 0, 0, typed=True))
    graph = rows.settle_input(comm, options).graph(comm, by).partial
    graph = replace(graph, edge_properties=without(graph.edge_properties, ORIGIN), head=base.head)
    return build.with_vertex_properties(guarded(graph), frames.vertices(base).table())


def finish(graph: GraphData, source: str, options: ReadOptions, started: float) -> GraphData:
    """Apply the options, and say how the input was read."""
    graph = apply_options(graph, options)
    seconds, weight = time.perf_counter() - started, graph.schema.weight
    graph.comm.note(
        f"read {source}: {counted(graph.num_vertices, 'vertex')}, "
        f"{counted(graph.num_edges, 'edge')}, "
        f"{'directed' if graph.schema.directed else 'undirected'}, "
        f"{f'weight {weight!r}' if weight else 'no weight'}, {graph.ids.describe()} ids, "
        f"{'in ranges, ' * (graph.ids.placement.partition == 'range')}"
        f"{seconds:.2f} s"
    )
    return graph.changed(load_seconds=seconds)


def _named(paths: list[Path]) -> str:
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return f"{paths[0]}{more}" if paths else "no edges"


def _described(layouts: list[Layout]) -> str:
    details = ", ".join(filter(None, [layouts[0].format, layouts[0].described]))
    return f"{_named([layout.path for layout in layouts])} ({details})"


def _read_tables(
    comm: Comm, edges: list[Layout], vertices: list[Layout], options: ReadOptions
) -> TableRows:
    rows, batches = TableRows(edges, vertices, options), []
    estimates.require_room(comm, rows.layouts)
    of_vertices = replace(options, is_of_vertices=not options.is_plain)
    for first, layouts, own in ((0, edges, options), (len(edges), vertices, of_vertices)):
        if texts := {n: x for n, x in enumerate(layouts, first) if x.is_text}:
            found, faults = text.read(comm, texts, own)
            batches += found
            rows.comments += [x for x in faults if x.cause == row_or_comment()]
            rows.faults.found += [x for x in faults if x.cause != row_or_comment()]
    for name in dict.fromkeys(x.format for x in rows.layouts if not x.is_text):
        tables = {n: x for n, x in enumerate(rows.layouts) if x.format == name}
        batches += (FORMATS[name].function("read") or typed.read)(comm, tables, options)
    progress.stage("building the graph")
    rows.add(comm, batches)
    return rows
