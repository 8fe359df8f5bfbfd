"""Writing a graph as tables that `read` takes back. Every function is collective."""

from pathlib import Path

import numpy as np

from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.graph.table import edge_rows, vertex_rows
from bsp.io import files, saved
from bsp.io.options import PathLike
from bsp.io.write import Target, write
from bsp.partition.comm import Comm


def check(comm: Comm, output: PathLike) -> None:
    """Refuse an output that `write_graph` could not write."""
    if saved.has_suffix(output):
        saved.check(comm, Path(output))
    else:
        Target.parse(comm, output)


def write_graph(graph: GraphData, output: PathLike) -> None:
    """Save the graph, or write its edges; and beside them its vertices, if they add anything."""
    comm = graph.comm
    if saved.has_suffix(output):
        saved.save(graph, Path(output))
        return
    target = Target.parse(comm, output)
    tables = [(edge_rows(graph), target)]
    isolated = comm.total(int(np.count_nonzero(graph.stored.degrees + graph.in_degrees() == 0)))
    is_pair = target.suffix == ".e" and not target.parts
    if isolated or graph.vertex_properties.width or is_pair:
        if target.path is None:
            comm.warn("standard output takes the edges only; write to a file to get the vertices")
        else:
            tables.append((vertex_rows(graph), _vertex_target(target, target.path)))
    write(comm, tables)
    for _, beside in tables[1:]:
        comm.note(f"the vertices are in {beside.path}")


def _vertex_target(target: Target, path: Path) -> Target:
    if target.parts:
        return target._replace(path=path / "vertices")
    stem = path.name[: -len(target.suffix + target.compression)]
    if target.suffix == ".e":
        return target._replace(path=path.with_name(f"{stem}.v{target.compression}"), suffix=".v")
    suffix = ".csv" if target.suffix in (".txt", ".edgelist", ".v") else target.suffix
    name = f"{stem}.vertices{suffix}{target.compression}"
    return target._replace(path=path.with_name(name), suffix=suffix)


def pair_targets(comm: Comm, output: PathLike) -> tuple[Target, Target]:
    """The targets of `vertices.csv` and `edges.csv` in a folder; `x.parquet/` holds Parquet."""
    folder = Path(output).expanduser()
    suffix = files.suffix_of(folder)
    if str(output) == "-" or (
        suffix in (".csv", ".tsv", ".txt", ".parquet") and str(output)[-1] != "/"
    ):
        raise InputError(
            f"a summary is two tables, so {str(output)!r} cannot hold it. Name a folder, such as "
            "summary/ or summary.parquet/, or a saved graph, summary.bsp"
        )
    suffix = suffix if suffix in (".tsv", ".parquet") else ".csv"
    vertices, edges = (Target.parse(comm, folder / f"{n}{suffix}") for n in ("vertices", "edges"))
    return vertices, edges


def write_pair(graph: GraphData, output: PathLike) -> None:
    """Write the graph as a folder of two files, and leave the folder's other files alone."""
    if saved.has_suffix(output):
        saved.save(graph, Path(output))
        return
    vertices, edges = pair_targets(graph.comm, output)
    write(graph.comm, [(vertex_rows(graph), vertices), (edge_rows(graph), edges)])
