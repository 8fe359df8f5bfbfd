"""Other vertices' values, for those that asked. A rank fetches each once, however many asked."""

import numpy as np
import polars as pl

from bsp.errors import VertexError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.primitives.reading import sort_runs
from bsp.kernels.types import Keys, Locals, Offsets
from bsp.tables.ids import TOP_BIT
from bsp.vertex import values
from bsp.vertex.failure import Failure
from bsp.vertex.lists import Heap, has_lists
from bsp.vertex.topology import Topology


class Responses:
    """Vertex v asked for the `keys` from `_asked_from[v]` to `_asked_to[v]`, which ascend. The
    value of keys[i] is answers[places[i]]. `_asks` counts its requests of this superstep.

    Those three are columns of the topology, and so grow with it.
    """

    def __init__(self, topology: Topology, failure: Failure) -> None:
        self.topology, self.failure, self.comm = topology, failure, topology.comm
        self._reset()

    def _reset(self) -> None:
        for name in ("_asks", "_asked_from", "_asked_to"):
            self.topology.columns.setdefault(name, np.zeros(self.topology.count, np.int64))
        self.askers = arrays.positions(0)
        self.forget()

    def forget(self) -> None:
        columns = self.topology.columns
        for name in ("_asked_from", "_asked_to"):
            arrays.fill(columns[name], self.askers, 0, distinct=True)
        self.askers = self.places = arrays.positions(0)
        self.keys, self.answers = np.zeros(0, np.int64), columns["value"][:0]

    def take(self, frontier: Locals, keys: Keys) -> None:
        """Note a superstep's requests, which come in the order of the frontier. They keep their
        vertices awake."""
        columns = self.topology.columns
        counts = arrays.take(columns["_asks"], frontier)
        askers = arrays.compress(frontier, counts > 0)
        arrays.fill(columns["_asks"], askers, 0, distinct=True)
        arrays.fill(columns["_awake"], askers, True, distinct=True)
        self._note(askers, arrays.starts_of(arrays.compress(counts, counts > 0)), keys)

    def _note(self, askers: Locals, starts: Offsets, keys: Keys) -> None:
        def sort(some: slice) -> None:
            bounds = starts[some.start : some.stop + 1]
            run, bounds = keys[bounds[0] : bounds[-1]], bounds - bounds[0]
            falls = run[1:] < run[:-1]
            falls[bounds[1:-1] - 1] = False
            if falls.any():
                words = run.view(np.uint64)
                words ^= TOP_BIT
                sort_runs(words, bounds, 1)
                words ^= TOP_BIT

        threads.each(sort, threads.cut_rows(starts))
        self.askers, self.keys, columns = askers, keys, self.topology.columns
        arrays.put(starts[:-1], askers, columns["_asked_from"], distinct=True)
        arrays.put(starts[1:], askers, columns["_asked_to"], distinct=True)

    def fetch(self) -> None:
        """Collective. Get the values as they are now."""
        topology = self.topology
        if not self.comm.total(len(self.keys)):
            return
        numbering, self.places = arrays.numbered(self.keys)
        route = topology.graph.route(distinct := numbering.keys())
        vertices = topology.locate(route.send(distinct))
        if self.comm.total(bool((is_missing := vertices == MISSING).any())):
            self._refuse(route.reply(is_missing)[self.places])
            vertices[is_missing] = 0
        column = topology.columns["value"]
        self.answers = arrays.take(column, vertices)
        if self.comm.size > 1 or column.dtype.hasobject or has_lists(column.dtype):
            arrived = route.reply_table(values.stored("value", self.answers).to_frame())
            self._heap = Heap()
            self.answers = values.restored(arrived.to_series(), column.dtype, self._heap)

    def _pairs(self) -> tuple[Locals, Keys]:
        """Each request's vertex and key."""
        starts, stops = (
            self.topology.columns[x][self.askers] for x in ("_asked_from", "_asked_to")
        )
        return self.askers.repeat(stops - starts), self.keys

    def _refuse(self, is_lost: Locals) -> None:
        """Unless the vertices that asked have been removed too."""
        vertices, keys = self._pairs()
        lost = np.flatnonzero(is_lost & self.topology.columns["_awake"][vertices])
        askers = self.topology.keys[vertices[lost]]
        first = np.lexsort((keys[lost], askers))[:1]
        if pairs := self.comm.gather_items(zip(askers[first], keys[lost][first], strict=True)):
            failure = self.failure
            asker, asked = failure.ids.to_series(np.array(min(pairs)))
            raise VertexError(
                f"{failure.name} failed at vertex {asker!r} in superstep {failure.superstep}: "
                f"it requested {asked!r}, which is no vertex",
                asker,
                failure.superstep,
            )

    def table(self) -> pl.DataFrame:
        """For a checkpoint, which holds the values already."""
        vertices, keys = self._pairs()
        table = pl.DataFrame({"key": self.topology.keys[vertices], "asked": keys})
        return table.filter(self.topology.columns["_awake"][vertices])

    def restore(self, table: pl.DataFrame | None) -> None:
        """Collective. A graph that changes has been loaded anew, without the columns."""
        self._reset()
        if table is None:
            return
        vertices = self.topology.locate(table["key"].to_numpy())
        askers, counts = np.unique(vertices, return_counts=True)
        self._note(askers, arrays.starts_of(counts), table["asked"].to_numpy()[vertices.argsort()])
        self.fetch()
