"""Reading the files that one rank wrote of a saved graph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.graph.build import ENDS
from bsp.kernels.primitives import arrays, indexing
from bsp.kernels.types import Array
from bsp.partition.adjacency.indexes import Index
from bsp.partition.runtime.comm import Comm
from bsp.storage import parts
from bsp.storage.array_files import ArrayFile

ARRAYS = ("keys", "offsets", "targets", "shared", "shared_counts")
HUB_ARRAYS = ("hubs", "hub_counts")  # `shared` and its counts, for the delegates
INDEXES = ("indexes", "weight_indexes")
SMALL_BYTES = 1 << 26  # in a larger part, an index is verified only when a job first needs it


def file_of(folder: Path, part: int, name: str) -> Path:
    return folder / f"{part:05}.{name}"


class Part:
    """Nothing here is collective, but for the functions that `openers` returns."""

    def __init__(
        self, folder: Path, manifest: dict[str, Any], number: int, is_copied: bool = False
    ) -> None:
        listed = manifest["parts"][number]
        self._checksums, self._columns = listed["crc32"], manifest.get("columns", {})
        self._files = {
            name: file_of(folder, number, f"{name}.{'npy' if name in ARRAYS else 'arrow'}")
            for name in self._checksums
        }
        self._is_copied, self._listing = is_copied, listed.get("arrays", {})
        if self._listing:  # version 1 has a file for each array
            self._arrays = ArrayFile(file_of(folder, number, "arrays"), self._listing, is_copied)

    def _data(self) -> list[str]:
        return [name for name in self._listing if name.partition("/")[0] not in INDEXES]

    def size(self) -> int:
        """The bytes, without the indexes."""
        listed = sum(self._arrays[name][0].nbytes for name in self._data())
        return listed + sum(map(parts.size_of, self._files.values()))

    def verify(self) -> None:
        for name, path in self._files.items():
            parts.verify(path, self._checksums[name])
        is_small = self._listing and len(self._arrays.content) <= SMALL_BYTES
        for name in self._listing if is_small else self._data():
            self._arrays.verified(name)

    def openers(self, comm: Comm, kind: str) -> dict[str, Callable[[], Index]]:
        """For each index of a kind, a collective function that opens it."""

        def opened(name: str) -> Index:
            with parts.together(comm):
                return verified(name)

        verified, names = self._arrays.verified, (name.partition("/") for name in self._listing)
        return {z: partial(opened, x + y + z) for x, y, z in names if x == kind}

    def array(self, name: str) -> Array:
        if name in self._listing:
            return self._arrays[name][0]
        return np.asarray(np.load(self._files[name], None if self._is_copied else "r"))

    def table(self, name: str, rows: slice = slice(0, None)) -> pl.DataFrame:
        table = pl.DataFrame()
        if name in self._files:
            scan = pl.scan_ipc(self._files[name].absolute(), glob=False, hive_partitioning=False)
            table = scan.slice(rows.start, rows.stop and rows.stop - rows.start).collect()
        held = {column.name: column for column in table}
        plain = (x for x in self._columns.get(name, ()) if x not in held)
        copy = rows.stop is not None  # a run of rows does not keep the file open
        held |= {
            x: pl.Series(x, np.array(self.array(f"{name}/{x}")[rows], copy=copy)) for x in plain
        }
        return pl.DataFrame([held[x] for x in self._columns.get(name, held)])

    def names(self, rows: slice) -> pl.DataFrame:
        return self.table("names", rows)

    def edges(self, rows: slice) -> pl.DataFrame:
        sources = indexing.expand(self.array("offsets"), rows.start, rows.stop)
        ends = (arrays.take(self.array("keys"), x) for x in (sources, self.array("targets")[rows]))
        return pl.DataFrame([*map(pl.Series, ENDS, ends), *self.table("edges", rows)])

    def vertices(self, rows: slice) -> pl.DataFrame:
        keys = pl.Series("id", np.array(self.array("keys")[rows]))
        return pl.DataFrame([keys, *self.table("vertices", rows)])
