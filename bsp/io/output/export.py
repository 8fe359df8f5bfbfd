"""Writing a graph as tables that `read` takes back. Every function is collective."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import frames
from bsp.graph.collection import CollectionData, of_one
from bsp.graph.data import GraphData
from bsp.graph.rekey import without_spare_names
from bsp.io import files, formats
from bsp.io.assembly import direction
from bsp.io.output import binary, formatting, gradoop_output
from bsp.io.output.write import SUFFIXES, Runs, Target, write
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic, saved
from bsp.storage.paths import PathLike
from bsp.tables import spellings
from bsp.tables.columns import unused

FOLDER_SUFFIXES = (".bsp", ".gradoop")

Indexer = Callable[[GraphData], None]  # without one, a graph is saved with no index


def is_whole(output: PathLike) -> bool:
    """Whether the output is one that holds both vertices and edges."""
    suffix = files.suffix_of(Path(output))
    return suffix in FOLDER_SUFFIXES or formats.of_output(suffix) is not None


def holds_collections(output: PathLike) -> bool:
    return Path(output).suffix.lower() in FOLDER_SUFFIXES


def destinations(comm: Comm, output: PathLike, as_pair: bool = False) -> list[Path]:
    """All that `write_graph`, or `write_pair`, may write. Refuses what it could not."""
    if is_whole(output):
        check(comm, output)
        return [Path(output)]
    if as_pair:
        return [target.path for target in pair_targets(comm, output) if target.path]
    if (target := Target.parse(comm, output)).path is None:
        return []
    return [target.path] if target.parts else [target.path, _vertices_of(target, target.path)[0]]


def check(comm: Comm, output: PathLike) -> None:
    """Refuse an output that `write_graph` could not write."""
    path = Path(output).expanduser()
    if not is_whole(path):
        Target.parse(comm, output)
    elif formats.of_output(files.suffix_of(path)):
        atomic.check_file(comm, path)
    elif path.suffix.lower() in files.COMPRESSIONS:
        raise InputError(f"{path} would be a folder, which cannot be compressed")
    else:
        (saved if saved.has_suffix(path) else gradoop_output).check(comm, path)


def write_collection(data: CollectionData, output: PathLike) -> None:
    path = Path(output).expanduser()
    if path.suffix.lower() == ".gradoop":
        gradoop_output.write(data, path)
    elif saved.has_suffix(path):
        heads, elements = map(without_spare_names, (data.heads, data.elements))
        saved.save(CollectionData(heads, elements), path)
    else:
        raise InputError(
            f"{output} cannot hold a collection. End the name in .bsp or .gradoop, or write its "
            "tables `heads`, `vertices` and `edges`"
        )


def _write_whole(graph: GraphData, path: Path, build_indexes: Indexer | None) -> None:
    check(graph.comm, path)
    if form := formats.of_output(files.suffix_of(path)):
        form.function("write")(graph, path)
    elif saved.has_suffix(path):
        graph = without_spare_names(graph)
        if build_indexes:
            build_indexes(graph)
        saved.save(graph, path, with_indexes=bool(build_indexes))
    else:
        gradoop_output.write(of_one(graph), path)


def write_graph(graph: GraphData, output: PathLike, build_indexes: Indexer | None = None) -> None:
    """Write the whole graph, or its edges; and beside them its vertices, if they add anything."""
    comm = graph.comm
    if is_whole(output):
        _write_whole(graph, Path(output).expanduser(), build_indexes)
        return
    target = Target.parse(comm, output)
    tables = [(_edge_runs(graph), target)]
    isolated = comm.total(int(np.count_nonzero(graph.degrees() == 0)))
    adds = bool(isolated or graph.vertex_properties.width)
    if target.path is None:
        if adds:
            comm.warn("standard output takes the edges only; write to a file to get the vertices")
    else:
        path, suffix = _vertices_of(target, target.path)
        is_pair = target.suffix == ".e" and not target.parts
        # The vertices of an earlier graph must not stay beside these edges.
        if adds or is_pair or comm.once(atomic.are_one_output, target.path, path):
            if not target.parts:
                atomic.check_file(comm, path)
            beside = target._replace(path=path, suffix=suffix)
            tables.append((frames.vertices(graph).sorted_runs(), beside))
        elif not target.parts and comm.once(path.exists):
            comm.warn(f"{path} is left as it was: it does not hold this graph's vertices")
    write(comm, _declaring_ids(graph, tables))
    for _, beside in tables[1:]:
        comm.note(f"the vertices are in {beside.path}")


def _declaring_ids(
    graph: GraphData, tables: list[tuple[Runs, Target]]
) -> list[tuple[Runs, Target]]:
    """Strings such as `1` and `1.0` would read back as one integer without a typed header."""
    target = tables[0][1]
    if graph.ids.names is None or not (target.is_text or target.suffix == ".xlsx"):
        return tables
    ids = graph.ids.names.shard
    numbers = spellings.integers(ids)
    is_odd = not numbers.cast(pl.String).eq_missing(ids).all()
    text, odd = graph.comm.totals([spellings.are_text(ids, numbers), is_odd])
    if text or not odd:
        return tables
    if formatting.SEPARATORS.get(target.suffix) == " ":
        raise InputError(
            f"these string ids would be read back as numbers, and a {target.suffix} file has no "
            "header to say otherwise: write .csv or .parquet"
        )
    declared = partial(pl.DataFrame.rename, mapping=formatting.STRING_IDS, strict=False)
    return [(map(declared, runs), target) for runs, target in tables]


def _edge_runs(graph: GraphData) -> Runs:
    """Gephi's `Type` gets another name where it would make a directed graph undirected again."""
    runs, table = frames.edges(graph.partial).sorted_runs(), graph.partial.edge_properties
    name = direction.type_column(graph.comm, [table], table.columns)
    if not (name and graph.schema.directed):
        return runs
    if not graph.comm.total(bool(np.any(direction.by_type(table, name, False)))):
        return runs
    return (rows.rename({name: unused(f"original_{name}", table.columns)}) for rows in runs)


def _vertices_of(edges: Target, path: Path) -> tuple[Path, str]:
    """Where the vertices go, and the suffix of their format."""
    if edges.parts:
        return path / "vertices", edges.suffix
    stem = path.name[: -len(edges.suffix + edges.compression)]
    if edges.suffix == ".e":
        return path.with_name(f"{stem}.v{edges.compression}"), ".v"
    suffix = ".csv" if edges.suffix in (".txt", ".edgelist", ".v") else edges.suffix
    return path.with_name(f"{stem}.vertices{suffix}{edges.compression}"), suffix


def pair_targets(comm: Comm, output: PathLike) -> tuple[Target, Target]:
    """The targets of `vertices.csv` and `edges.csv` in a folder; `x.parquet/` holds Parquet."""
    folder = Path(output).expanduser()
    suffix = files.suffix_of(folder)
    if str(output) == "-" or (suffix in SUFFIXES and str(output)[-1] != "/"):
        raise InputError(
            f"a summary is two tables, so {str(output)!r} cannot hold it. Name a folder, such as "
            "summary/ or summary.parquet/, or a saved graph, summary.bsp"
        )
    suffix = suffix if suffix in (".tsv", *binary.WRITERS) else ".csv"
    vertices, edges = (Target.parse(comm, folder / f"{n}{suffix}") for n in ("vertices", "edges"))
    return vertices, edges


def write_pair(graph: GraphData, output: PathLike, build_indexes: Indexer | None = None) -> None:
    """Write the graph as a folder of two files, and leave the folder's other files alone."""
    if is_whole(output):
        _write_whole(graph, Path(output).expanduser(), build_indexes)
        return
    vertices, edges = pair_targets(graph.comm, output)
    tables = [(_edge_runs(graph), edges), (frames.vertices(graph).sorted_runs(), vertices)]
    write(graph.comm, _declaring_ids(graph, tables))
