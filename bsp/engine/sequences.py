"""A result whose rows are lists of ids, which are made in blocks while they are read."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.stats import Stats, writing
from bsp.engine.table import caption
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.io.output.write import Target, write
from bsp.kernels.types import Keys, Offsets
from bsp.partition.runtime import memory, progress
from bsp.partition.runtime.comm import Comm
from bsp.storage.paths import PathLike
from bsp.tables.columns import as_json
from bsp.tables.frame import Field, Frame
from bsp.tables.grouping import lists

NO_WORD = r"^$|[\s\x00\x1c-\x1f]"  # Python's `split` takes those control characters for blanks


def in_rounds(comm: Comm, firsts: range) -> Iterator[range]:
    """Given each block's first row, this rank's rows in each round. There is at least one."""
    for block in range(comm.rank, max(len(firsts), 1) + comm.rank, comm.size):
        start = firsts.start + block * firsts.step
        yield range(min(start, firsts.stop), min(start + firsts.step, firsts.stop))


class Sequences(Result):
    """`make` is collective. It gives the keys in some rows, end to end, and where each row begins.

    Writing holds one block at a time. Anything else that reads the columns makes all the blocks.
    """

    def __init__(
        self,
        graph: GraphData,
        stats: Stats,
        name: str,
        firsts: range,
        longest: int,
        make: Callable[[range], tuple[Keys, Offsets]],
    ) -> None:
        super().__init__(graph, Output([]), stats)
        self._name, self._firsts, self._make = name, firsts, make
        comm, dtype = graph.comm, graph.ids.dtype
        self._row_bytes = (longest + 2) * (16 if dtype == pl.String else 8)
        height = sum(map(len, in_rounds(comm, firsts)))

        @cache
        def own() -> pl.DataFrame:
            mend = "write them to a file, which takes them in rounds"
            require = partial(memory.require, comm, what=f"holding every {name}", mend=mend)
            return pl.concat(self._kept_runs(firsts, require))

        def numbers() -> pl.Series:
            return pl.concat(pl.Series(np.arange(x.start, x.stop)) for x in in_rounds(comm, firsts))

        fields = {"id": Field(dtype, lambda: own()["id"])}
        fields[name] = Field(pl.List(dtype), lambda: own()[name])
        order = (Field(pl.Int64(), cache(numbers)),)
        self.frame = Frame(comm, graph.ids, height, firsts.stop, fields, order)

    def _runs(self, firsts: range) -> Iterator[pl.DataFrame]:
        ids = self._graph.ids
        for rows in in_rounds(self._graph.comm, firsts):
            progress.report(rows.start / max(firsts.stop, 1))
            keys, offsets = self._make(rows)
            starts = ids.to_ids(pl.Series(keys[offsets[:-1]]))
            yield pl.DataFrame(
                {"id": starts, self._name: lists(ids.to_ids(pl.Series(keys)), offsets)}
            )

    def _kept_runs(self, firsts: range, require: Callable[[int], None]) -> Iterator[pl.DataFrame]:
        """`require` gets the bytes that are still to come, if later runs are like this one."""
        rounds = -(-len(firsts) // self._graph.comm.size)
        for number, run in enumerate(self._runs(firsts), 1):
            require(int(run.estimated_size()) * max(rounds - number, 0))
            yield run

    def _gathered(self, count: int) -> pl.DataFrame:
        comm, firsts = self._graph.comm, range(0, count, self._firsts.step)
        require = partial(memory.require_everywhere, comm, what=f"gathering every {self._name}")
        return pl.concat(
            x for run in self._kept_runs(firsts, require) for x in comm.gather_large(run)
        )

    def gather(self) -> pl.DataFrame:
        return self._gathered(len(self))

    def head(self, count: int = 10) -> pl.DataFrame:
        is_count = isinstance(count, Integral) and count >= 0
        return self._gathered(min(count, len(self))) if is_count else super().head(count)

    def _require_vertices(self, call: str) -> None:
        raise InputError(f"{call} needs a row for each vertex, not for each {self._name}")

    def to_dict(self) -> dict[Any, Any]:
        if len(self) > self._graph.num_vertices:
            self._require_vertices("a dict")
        return super().to_dict()

    def write(self, path: PathLike) -> None:
        comm = self._graph.comm
        target, runs = Target.parse(comm, path), self._runs(self._firsts)
        if target.suffix == ".txt":
            self._require_words()
            target = target._replace(in_words=True)
        elif target.is_text:
            runs = (rows.with_columns(as_json(rows[self._name])) for rows in runs)
        with writing(comm, self.stats):
            write(comm, [(runs, target._replace(row_bytes=self._row_bytes))])

    def _require_words(self) -> None:
        if self._graph.ids.names is not None:
            ids = self._graph.vertex_column("id")
            own = ids.filter(ids.str.contains(NO_WORD)).sort().head(1)
            if found := self._graph.comm.gather_items(own):
                raise InputError(
                    f"a line of a .txt file is split at blanks, so it cannot hold the id "
                    f"{min(found)!r}: write .parquet, or change such ids"
                )

    def _repr_html_(self) -> str:
        return caption(self)
