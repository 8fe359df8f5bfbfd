"""A cube's cuboids, in memory or in a folder whose chunks are read when needed.

docs/formats.md describes the files. Every method that returns cells or values is collective.
"""

import io
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Array
from bsp.operators.cubes.cells import ENDS, Choice, Packing
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.shuffle import gathered_rows
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic, manifests, parts, paths
from bsp.tables import pieces

FORMAT_VERSION = 1
MANIFEST = "bsp-cube.json"
FILE = re.compile(rf"\d{{5,}}\.chunks|{re.escape(MANIFEST)}")
CHUNK_CELLS = 1 << 17
ROUND_CHUNKS = 32  # that are encoded at once

Filters = Mapping[int, Array]  # for some dimensions, flags for the codes that pass
CuboidKey = tuple[str, Choice]  # `vertices` or `edges`, and the dimensions

_opened: dict[Path, bytes] = {}  # on rank 0, the manifest of each cube as this job last saw it


@dataclass(frozen=True)
class CubeSchema:
    dimensions: list[str]
    sizes: list[int]  # how many values each has
    measures: dict[str, list[tuple[str, str]]]  # of the vertices, and of any edges
    directed: bool

    @cached_property
    def packing(self) -> Packing:
        return Packing(tuple(self.sizes))

    @property
    def finest(self) -> Choice:
        return (1 << len(self.dimensions)) - 1


class CubeData:
    """In memory. `counts` has the number of cells of each cuboid that it holds."""

    def __init__(self, comm: Comm, shape: CubeSchema, dictionaries: Iterable[Dictionary]) -> None:
        self.comm, self.shape, self.counts = comm, shape, dict[CuboidKey, int]()
        self._dictionaries = dict(enumerate(dictionaries))
        self._cells: dict[CuboidKey, pl.DataFrame] = {}

    def add(self, cuboid: CuboidKey, cells: pl.DataFrame) -> None:
        self._cells[cuboid], self.counts[cuboid] = cells, self.comm.total(cells.height)

    def dictionary(self, dimension: int) -> Dictionary:
        return self._dictionaries[dimension]

    def cells(self, cuboid: CuboidKey, filters: Filters) -> pl.DataFrame:
        """This rank's cells that pass. An edge's cell passes if both its ends do."""
        return self.passing(cuboid[0], self._cells[cuboid], filters)

    def passing(self, kind: str, cells: pl.DataFrame, filters: Filters) -> pl.DataFrame:
        """Not collective."""
        for dimension, flags in filters.items():
            for end in ENDS[kind]:
                codes = self.shape.packing.codes(cells, end, dimension)
                cells = pieces.filtered(cells, parallel.elementwise(flags.take, codes))
        return cells


class Saved(CubeData):
    """A chunk is its part, offset, length, checksum and cells, and each dimension's range."""

    def __init__(self, comm: Comm, folder: Path) -> None:
        if not comm.once(is_cube, folder):
            raise InputError(f"{folder}: not a saved cube")
        self._folder = folder.absolute()
        comm.once(_note_opening, folder)
        self._manifest = manifests.read(comm, folder / MANIFEST, FORMAT_VERSION)
        shape = self._manifest["shape"]
        measures = {kind: [*map(tuple, pairs)] for kind, pairs in shape["measures"].items()}
        super().__init__(comm, CubeSchema(**shape | {"measures": measures}), ())
        self._chunks = {(kind, choice): x for kind, choice, x in self._manifest["cuboids"]}
        self.counts = {cuboid: sum(x[4] for x in chunks) for cuboid, chunks in self._chunks.items()}

    def dictionary(self, dimension: int) -> Dictionary:
        if dimension not in self._dictionaries:
            empty, *chunks = self._manifest["dictionaries"][dimension]
            own = [chunks[place] for place in self.comm.share(len(chunks))]
            shard = self._read([empty, *own], lambda rows: rows).to_series()
            self._dictionaries[dimension] = Dictionary(self.comm, shard)
        return self._dictionaries[dimension]

    def cells(self, cuboid: CuboidKey, filters: Filters) -> pl.DataFrame:
        def may_pass(ranges: list[list[int]]) -> bool:
            return all(x[ranges[n][0] : ranges[n][1] + 1].any() for n, x in filters.items())

        chunks = [chunk for chunk in self._chunks[cuboid] if may_pass(chunk[5])]
        mine = [self._manifest["empty"][cuboid[0]], *chunks[self.comm.rank :: self.comm.size]]
        return self._read(mine, lambda cells: self.passing(cuboid[0], cells, filters))

    def _read(
        self, chunks: list[Any], narrowed: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> pl.DataFrame:
        def read(chunk: Any) -> pl.DataFrame:
            part, offset, length, checksum = chunk[:4]
            content = parts.read(_part(self._folder, part), checksum, offset, length)
            return narrowed(pl.read_ipc(content))

        with self.comm.together():
            tables = threads.each(read, chunks)
        return pl.DataFrame([*map(pieces.rechunked, pl.concat(tables))])


def is_cube(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def _note_opening(folder: Path) -> None:
    paths.reads([folder])
    _opened[folder.resolve()] = (folder / MANIFEST).read_bytes()


def _require_unchanged(folder: Path) -> None:
    """Two jobs that add to one cube at once would each drop what the other has added."""
    seen = _opened.get(folder.resolve())
    if seen is not None and is_cube(folder) and seen != (folder / MANIFEST).read_bytes():
        raise InputError("another job has changed the cube since this one opened it. Run it again")
    _opened.pop(folder.resolve(), None)


def _part(folder: Path, rank: int) -> Path:
    return folder / f"{rank:05}.chunks"


def check(comm: Comm, folder: Path) -> None:
    grows = comm.once(is_cube, folder)
    atomic.check_folder(comm, folder, lambda entry: bool(FILE.fullmatch(entry.name)), grows)


def save(store: CubeData, destination: Path) -> None:
    comm, shape = store.comm, store.shape
    check(comm, destination)
    with atomic.staging(comm, destination) as stage, ExitStack() as closing:
        comm.once((folder := stage / "cube").mkdir)
        with comm.together():
            file = closing.enter_context(parts.writing(_part(folder, comm.rank)))

        def append(tables: Iterable[pl.DataFrame], ranges: bool = False) -> list[Any]:
            chunks, waiting = [], iter(tables)
            with comm.together():
                while some := list(islice(waiting, ROUND_CHUNKS)):
                    for content, *facts in threads.each(partial(_encoded, shape, ranges), some):
                        chunks.append([comm.rank, file.size, *facts])
                        file.write(content)
            return comm.gather_items(chunks)

        def empty(table: pl.DataFrame) -> Any:
            return append([table.clear()] if comm.rank == 0 else [])[0]

        manifest: dict[str, Any] = {"version": FORMAT_VERSION, "shape": asdict(shape)}
        shards = (store.dictionary(n).shard.to_frame() for n in range(len(shape.dimensions)))
        manifest["dictionaries"] = [[empty(x), *append(x.iter_slices(CHUNK_CELLS))] for x in shards]
        manifest |= {"cuboids": [], "empty": {}}
        for kind, choice in store.counts:
            cells = store.cells((kind, choice), {})
            if choice == shape.finest:
                manifest["empty"][kind] = empty(cells)
            if cells.height > CHUNK_CELLS:  # then a slice of the first dimension skips chunks
                cells = gathered_rows(cells, sort_order([cells["s0"]]))
            manifest["cuboids"].append([kind, choice, append(cells.iter_slices(CHUNK_CELLS), True)])
        with comm.together():
            closing.close()
        manifests.write(comm, folder / MANIFEST, manifest)
        atomic.commit(comm, {folder: destination}, lambda: _require_unchanged(destination))


def _encoded(shape: CubeSchema, with_ranges: bool, rows: pl.DataFrame) -> list[Any]:
    """A chunk's bytes, and what the manifest says of them."""
    rows.write_ipc(buffer := io.BytesIO())
    content = buffer.getvalue()
    every = (shape.packing.codes(rows, "s", n) for n in range(len(shape.dimensions)))
    ranges = [[arrays.bounds(codes) for codes in every]] if with_ranges else []
    return [content, len(content), zlib.crc32(content), rows.height, *ranges]
