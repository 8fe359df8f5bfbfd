"""From the paths that a user names to the tables, or the graph file, that they stand for."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io import files
from bsp.io.formats import FORMATS, ldbc
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Description
from bsp.partition.runtime.comm import Comm
from bsp.storage import paths
from bsp.storage.paths import PathLike
from bsp.words import option


class Source(NamedTuple):
    """A table: a file, or a folder that is one."""

    path: Path
    stated: Description = Description()  # by its name


class InputFiles(NamedTuple):
    edges: list[Path]  # every file that the edges are read from
    vertices: list[Path]
    edge_tables: list[Source]
    vertex_tables: list[Source]
    graph_file: tuple[Path, str] | None = None  # in place of edge tables, with its format
    left_out: Sequence[Path] = ()


def find(
    comm: Comm, inputs: Sequence[PathLike], vertices: Sequence[PathLike], options: ReadOptions
) -> InputFiles:
    """Collective."""
    if not inputs:
        raise InputError("name at least one input")
    return comm.once(_find, inputs, vertices, options)


def tables(comm: Comm, inputs: Sequence[PathLike]) -> list[Source]:
    """Collective."""
    found = comm.once(files.tables, inputs)
    comm.once(_files, found)
    return [Source(path) for path in found]


def _files(tables: Sequence[Path]) -> list[Path]:
    """Those that the tables stand for. No output may replace them."""
    found = [file for path in tables for file in files.contents(path)]
    paths.reads([*tables, *found])
    return found


def _find(
    inputs: Sequence[PathLike], vertices: Sequence[PathLike], options: ReadOptions
) -> InputFiles:
    listed = files.tables(vertices)
    if graph_file := _graph_file(inputs, options):
        own = [Source(path) for path in listed]
        return InputFiles(_files(graph_file[:1]), _files(listed), [], own, graph_file)
    edges, beside = files.listing(inputs)
    listed, left_out = listed or beside, []
    if stated := ldbc.tables([*edges, *listed]):
        left_out = [path for path in edges if path not in stated]
        entities = [path for path in edges if path in stated and len(stated[path].sets) == 1]
        listed = list(dict.fromkeys(entities + listed))
        edges = [path for path in edges if path in stated]
    taken = {path.resolve() for path in listed}
    # A folder may hold the vertex table too.
    edges = [path for path in edges if path.resolve() not in taken] or edges
    sources = [[Source(x, stated.get(x, Description())) for x in some] for some in (edges, listed)]
    return InputFiles(_files(edges), _files(listed), sources[0], sources[1], left_out=left_out)


def _graph_file(inputs: Sequence[PathLike], options: ReadOptions) -> tuple[Path, str] | None:
    found = [path for given in inputs for path in files.matches(given)]
    if len(found) > 1 or not (found[0].is_dir() or found[0].is_file()):
        return None
    path, chosen = found[0], FORMATS.get(options.format or "")
    own = files.format_of(path) if path.is_dir() or not chosen else None
    if own and chosen and chosen.kind != "graph" and own.name in ("saved", "store"):
        raise InputError(f"{option('format')} does not apply to {path}, which is {own.noun}")
    form = chosen or own
    return (path, form.name) if form and form.kind == "graph" else None
