"""The exchange plan: which slot is which remote vertex, and the two moves between them."""

from functools import cached_property

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, indexing, packing, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Locals, Offsets
from bsp.partition.exchange.shuffle import exchange_table, gathered, merge_runs
from bsp.partition.runtime.comm import Comm

NO_VALUES = np.empty(0, np.uint8)


class Plan:
    """Slots 0 to `vertices` - 1 are this rank's own vertices. Each further slot is a *ghost*:
    it stands for a remote vertex. Ghosts are grouped by owner, in the owner's order.

    `shared` lists the own vertices for which rank 0 has slots, then those of rank 1, and so on.
    """

    def __init__(self, comm: Comm, vertices: int, shared: Locals, shared_counts: Offsets) -> None:
        self.comm, self.vertices = comm, vertices
        self.shared, self.shared_counts = shared, shared_counts
        self.shared_starts = arrays.starts_of(shared_counts)
        self.slot_counts = comm.swap_counts(shared_counts)
        self.slot_starts = vertices + arrays.starts_of(self.slot_counts)
        self.slots = int(self.slot_starts[-1])

    def collect(self, values: Array) -> Array:
        """Send every remote slot's value to its owner. The result lines up with `shared`."""
        remote = values[self.vertices : self.slots]
        return self.comm.exchange(remote, self.slot_counts, self.shared_counts)

    def reduce(self, values: Array, combiner: Combiner) -> None:
        """Merge every remote slot's value into its vertex's, on the owner."""
        merge_runs(self.collect(values), self.shared, self.shared_counts, combiner, values)

    def to_owners(self, slots: Locals, values: Array | None = None) -> tuple[Locals, Array]:
        """The sparse form of `collect`: return the own vertices that were sent to, and the values.

        Own slots are passed over. Without `values`, only the slots are sent.
        """
        starts, their_starts = self.slot_starts, self.shared_starts
        return self._send_pairs(slots, starts, values, slots, their_starts, self.shared)

    def forward(self, slots: Locals, items: Array) -> tuple[Locals, Array]:
        """Like `to_owners`, with an item for each entry of `slots`, which may repeat."""
        places, starts = arrays.positions(len(slots)), self.slot_starts
        return self._send_pairs(slots, starts, items, places, self.shared_starts, self.shared)

    def to_ghosts(self, vertices: Locals, items: Array) -> tuple[Locals, Array]:
        """The reverse of `forward`: each item goes to all the ghosts of its own vertex."""
        starts, places = self._places
        places = arrays.take(places, indexing.row_places(starts, starts[1:], vertices))
        copies = arrays.take(starts[1:], vertices) - arrays.take(starts, vertices)
        rows = indexing.expand(arrays.starts_of(copies), 0, len(places))
        return self._send_pairs(places, self.shared_starts, items, rows, self.slot_starts, None)

    def distribute(self, values: Array, out: Array | None = None) -> Array:
        """The reverse of `collect`: given a value for each of `shared`, one a remote slot."""
        return self.comm.exchange(values, self.shared_counts, self.slot_counts, out)

    def broadcast(self, values: Array, changed: Locals | None = None) -> Locals | None:
        """Copy own vertices' values into their slots on other ranks.

        All ranks pass `changed`, the only vertices to send, or none does. With it, return the slots
        that were written.
        """
        if changed is None:
            self.distribute(arrays.take(values, self.shared), values[self.vertices :])
            return None
        starts, places = self._places
        places = arrays.take(places, indexing.row_places(starts, starts[1:], changed))
        vertices = arrays.take(self.shared, places)
        slots, arrived = self._send_pairs(
            places, self.shared_starts, values, vertices, self.slot_starts, None
        )
        arrays.put(arrived, slots, values)
        return slots

    def extended(self, values: Array) -> Array:
        """Given a value for each own vertex, one for each slot."""
        extended = np.empty(self.slots, values.dtype)
        parallel.sliced(np.copyto, extended[: self.vertices], values)
        self.broadcast(extended)
        return extended

    def extended_column(self, column: pl.Series) -> pl.Series:
        """`extended`, for values of any type."""
        sent = gathered(column, self.shared).to_frame()
        arrived = exchange_table(self.comm, sent, self.shared_counts, self.slot_counts)
        return pl.concat([column, arrived.to_series()], rechunk=True)

    def collect_table(self, table: pl.DataFrame) -> pl.DataFrame:
        """`collect`, for rows."""
        remote = table[self.vertices :]
        return exchange_table(self.comm, remote, self.slot_counts, self.shared_counts)

    def restricted(self, slots: Array) -> "tuple[Plan, Locals]":
        """The plan of the flagged slots, and their numbers in it. Flags agree with the owners'."""
        before = arrays.starts_of(slots)
        numbers = parallel.cast(before[:-1], np.uint32)
        stays = arrays.take(slots, self.shared)
        counts = np.diff(arrays.starts_of(stays)[self.shared_starts])
        shared = arrays.take(numbers, arrays.compress(self.shared, stays))
        return Plan(self.comm, int(before[self.vertices]), shared, counts), numbers

    @cached_property
    def _places(self) -> tuple[Offsets, Locals]:
        """For each own vertex, where it stands in `shared`."""
        order = (sort := CountingSort(self.shared, self.vertices)).order()
        return sort.starts, order

    def _send_pairs(
        self,
        places: Locals,
        starts: Offsets,
        values: Array | None,
        indices: Locals,
        their_starts: Offsets,
        names: Locals | None,
    ) -> tuple[Locals, Array]:
        width = 0 if values is None else values.itemsize
        values = NO_VALUES if values is None else values
        if self.comm.size == 1:
            return places[:0], values[:0]
        records, counts = packing.pack(places, starts, values.view(np.uint8), indices, width)
        records, incoming = self.comm.deliver(records, counts)
        places, arrived = packing.unpack(records, incoming, their_starts, names, width)
        return places, arrived.view(values.dtype)
