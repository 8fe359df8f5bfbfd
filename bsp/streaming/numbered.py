"""A stream's graph as queries need it: with in-edges, and with edges that keep a number.

Methods are collective unless they say otherwise.
"""

import numpy as np
import polars as pl

from bsp.graph.dynamic import DynamicView
from bsp.kernels.types import Keys
from bsp.partition.adjacency.dynamic import SPARE, Columns, padded
from bsp.partition.runtime.comm import Comm
from bsp.storage.store import Settings
from bsp.streaming.graph import ENDS, LiveGraph

PROPERTIES = ("weight", "time")
NUMBER = (1 << 32) - 1  # the bits of an address that are not its rank


class NumberedGraph(LiveGraph):
    """Each edge has a row of `table` on the rank of its source, with its ends' keys and its
    properties. The views' column `edge` has the row's address: that rank, times 2^32, plus its
    number. Rows are used again once their edges have gone. Weights are kept before any fading.
    """

    def __init__(self, comm: Comm, settings: Settings) -> None:
        super().__init__(comm, settings, {"edge": np.zeros(0, np.int64)})
        self.view("in")
        self.weights("out")
        vars(self)["edge_properties"] = pl.DataFrame(schema=dict.fromkeys(PROPERTIES, pl.Float64))
        self.table: Columns = {name: np.zeros(0, np.int64) for name in ENDS}
        self.table |= {name: np.zeros(0) for name in PROPERTIES}
        self.loops = 0  # in this rank's table
        self._free, self._free_count = np.zeros(0, np.int64), 0  # a stack of numbers

    def _additions(self, added: pl.DataFrame) -> Columns:
        route = self.route(added["source"].to_numpy())
        edges = {name: route.send(added[name].to_numpy()) for name in self.table}
        numbers = self._numbers(len(edges["source"]))
        for name, column in self.table.items():
            column[numbers] = edges[name]
        self.loops += int(np.count_nonzero(edges["source"] == edges["target"]))
        edges["edge"] = numbers + (self.comm.rank << 32)
        return {name: edges[name] for name in [*ENDS, *self._columns]}

    def _numbers(self, count: int) -> Keys:
        """Of so many free rows. Not collective, nor is `_release`."""
        if count > self._free_count:
            size = len(self._free)
            grown = max(int(SPARE * size), size + count)
            self.table = {name: padded(column, grown) for name, column in self.table.items()}
            self._free = padded(self._free, grown)
            self._release(np.arange(grown - 1, size - 1, -1))
        self._free_count -= count
        return self._free[self._free_count : self._free_count + count][::-1].copy()

    def _release(self, numbers: Keys) -> None:
        self._free[self._free_count : self._free_count + len(numbers)] = numbers
        self._free_count += len(numbers)

    def _remove(self, view: DynamicView, pairs: Columns, cutoff: float) -> tuple[Columns, Columns]:
        gone, again = super()._remove(view, pairs, cutoff)
        if view is self.stored:
            went, stays = (x["edge"] >> 32 == self.comm.rank for x in (gone, again))
            self.table["weight"][kept := again["edge"][stays] & NUMBER] = again["weight"][stays]
            self._release(freed := np.setdiff1d(gone["edge"][went] & NUMBER, kept))
            self.loops -= int(np.sum(self.table["source"][freed] == self.table["target"][freed]))
        return gone, again

    def _weighed(self, edges: Columns) -> Columns:
        return edges
