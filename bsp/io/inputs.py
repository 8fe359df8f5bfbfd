"""From the paths that a user names to the tables, or the whole graph, that they stand for."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io import files
from bsp.io.formats import FORMATS, ldbc
from bsp.io.options import ReadOptions
from bsp.io.schema.description import Description
from bsp.partition.runtime.comm import Comm
from bsp.storage import paths
from bsp.storage.paths import PathLike
from bsp.words import counted


class Source(NamedTuple):
    """A table: a file, or a folder that is one."""

    path: Path
    stated: Description = Description()  # by its name


class Found(NamedTuple):
    edges: list[Path]  # every file that the edges are read from
    vertices: list[Path]
    edge_tables: list[Source]
    vertex_tables: list[Source]
    whole: tuple[Path, str] | None = None  # in place of edge tables: a whole graph, and its format
    left_out: Sequence[Path] = ()


def find(
    comm: Comm, inputs: Sequence[PathLike], vertices: Sequence[PathLike], options: ReadOptions
) -> Found:
    """Collective."""
    if not inputs:
        raise InputError("name at least one input")
    return comm.once(_find, inputs, vertices, options)


def tables(comm: Comm, inputs: Sequence[PathLike]) -> list[Source]:
    """Collective."""
    found = comm.once(files.tables, inputs)
    comm.once(_files, found)
    return [Source(path) for path in found]


def warn_of_left_out(comm: Comm, found: Found) -> None:
    if found.left_out:
        comm.warn(
            f"passed over {counted(len(found.left_out), 'file')} that hold neither LDBC's entities "
            f"nor edges between them, such as {found.left_out[0]}"
        )


def _files(tables: Sequence[Path]) -> list[Path]:
    """Those that the tables stand for. No output may replace them."""
    found = [file for path in tables for file in files.contents(path)]
    paths.reads([*tables, *found])
    return found


def _find(inputs: Sequence[PathLike], vertices: Sequence[PathLike], options: ReadOptions) -> Found:
    listed = files.tables(vertices)
    if whole := _whole(inputs, options):
        return Found(_files([whole[0]]), _files(listed), [], [*map(Source, listed)], whole)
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
    return Found(_files(edges), _files(listed), sources[0], sources[1], left_out=left_out)


def _whole(inputs: Sequence[PathLike], options: ReadOptions) -> tuple[Path, str] | None:
    found = [path for given in inputs for path in files.matches(given)]
    if len(found) > 1 or not (found[0].is_dir() or found[0].is_file()):
        return None
    path, chosen = found[0], FORMATS.get(options.format or "")
    own = files.format_of(path) if path.is_dir() or not chosen else None
    if own and chosen and own is not chosen and chosen.kind != "graph":
        own = own if own.name in ("saved", "store") else None
        if own:
            raise InputError(f"--format does not apply to {path}, which is {own.noun}")
    form = chosen or own
    return (path, form.name) if form and form.kind == "graph" else None
