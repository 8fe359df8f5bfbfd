"""From the keys that a rank's edges name to its vertices, its ghosts and their plan."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency import order
from bsp.partition.adjacency.hubs import Hubs
from bsp.partition.exchange.placement import Placement
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import Route, merge_runs
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime.comm import Comm

ROUND_RUNS = 16  # are numbered at once, since one is too short to share among the threads


class SeenKeys:
    """Gives the keys in `runs` numbers for the time being, which `slots` turns into slots.

    Keys from 0 up that are no more than half the `ends` are their own numbers, and need no table.
    """

    def __init__(self, comm: Comm, runs: list[Array], ends: int) -> None:
        low, high = comm.bounds([np.array(arrays.bounds(*runs))])
        ends = comm.total(ends) // comm.size
        is_dense = low >= 0 and high < min(ends // 2, 2**31)
        self._comm, self._span = comm, high + 1
        self._numbering = None if is_dense else arrays.numbering_for(low, high, ends)

    def __len__(self) -> int:
        return self._span if self._numbering is None else len(self._numbering)

    def number(self, runs: list[Array]) -> None:
        """Replace runs of keys by their numbers. Not collective."""
        if self._numbering is None:
            parallel.replace(runs, self._numbers_of)
            return
        for first in range(0, len(runs), ROUND_RUNS):
            some = slice(first, first + ROUND_RUNS)
            numbers = self._numbering.add(parallel.concatenate(runs[some]))
            runs[some] = [numbers[at] for at in parallel.slices_of(runs[some])]

    def _numbers_of(self, keys: Array) -> Locals:
        if self._numbering is not None:
            return self._numbering.add(keys)
        return keys.view(np.uint32) if keys.itemsize == 4 else parallel.cast(keys, np.uint32)

    def _keys_of(self, numbers: Locals) -> Keys:
        if self._numbering is None:
            return parallel.cast(numbers, np.int64)
        return arrays.take(self._numbering.keys(), numbers)

    def slots(
        self,
        placement: Placement,
        degrees: Offsets,
        listed: list[Locals],
        ends: Callable[[int], order.Ends],
        hubs: Hubs | None = None,
        keeps_order: bool = False,
    ) -> tuple[Keys, Offsets, Locals, Plan, Plan | None]:
        """Number the own vertices, and agree on the slots of the delegates and the ghosts.

        `degrees` counts the `ends` seen here. A number without any is a vertex only if `listed`.
        With `keeps_order`, all the vertices are listed, in the order that they are to have.
        Returns the own vertices' keys and degrees, each number's slot, the plan, and the hubs'.
        """
        asked, incoming = np.empty(0, np.uint32), np.zeros(1, np.int64)
        if self._comm.size > 1:
            degrees, asked, incoming = self._tell_owners(placement, degrees)
        if keeps_order:
            own = parallel.concatenate(listed)
        else:
            own = self._own(degrees, listed)
            own = order.chosen(own, degrees, self._keys_of, ends, self._comm.size == 1)
        slots = parallel.empty(len(self), np.uint32)
        arrays.put(arrays.positions(len(own)), own, slots, distinct=True)

        asked, runs = arrays.take(slots, asked), pairwise(arrays.starts_of(incoming))
        shared = [arrays.unique([asked[start:stop]], len(own)) for start, stop in runs]
        keys, delegates = self._keys_of(own), None

        def agree(first: int, shared: list[Locals]) -> Plan:
            counts = np.array([*map(len, shared)], np.int64)
            plan = Plan(self._comm, first, parallel.concatenate(shared), counts)
            ghosts = self._numbers_of(plan.distribute(arrays.take(keys, plan.shared)))
            arrays.put(np.arange(first, plan.slots, dtype=np.uint32), ghosts, slots, distinct=True)
            return plan

        if hubs and hubs.count:
            is_hub = hubs.flags(keys)
            delegates = agree(len(own), [some[is_hub[some]] for some in shared])
            shared = [some[~is_hub[some]] for some in shared]
        plan = agree(delegates.slots if delegates else len(own), shared)
        return keys, arrays.take(degrees, own), slots, plan, delegates

    def _tell_owners(
        self, placement: Placement, degrees: Offsets
    ) -> tuple[Offsets, Locals, Offsets]:
        """Move the ghosts' degrees to their owners. Also return which vertices are other ranks'
        ghosts, and how many of each rank's."""
        comm, used = self._comm, arrays.where(degrees)
        homes = placement.owners(self._keys_of(used), comm.size)
        is_ghost = parallel.elementwise(lambda ranks: ranks != comm.rank, homes)
        ghosts, route = (
            arrays.compress(used, is_ghost),
            Route(comm, arrays.compress(homes, is_ghost)),
        )
        asked = self._numbers_of(route.send(self._keys_of(ghosts)))
        theirs = route.send(arrays.take(degrees, ghosts))
        arrays.fill(degrees, ghosts, 0, distinct=True)
        if new := len(self) - len(degrees):
            degrees = parallel.concatenate([degrees, np.zeros(new, np.int64)])
        merge_runs(theirs, asked, route.incoming, Combiner.SUM, degrees)
        return degrees, asked, route.incoming

    def _own(self, degrees: Offsets, listed: list[Locals]) -> Locals:
        """The numbers of the own vertices, in the order of their keys."""
        is_own = parallel.cast(degrees, bool)
        for numbers in listed:
            arrays.fill(is_own, numbers, True, distinct=True)
        own = arrays.where(is_own)
        if self._numbering is not None:
            own = arrays.take(own, sort_order([pl.Series(self._keys_of(own))]))
        return own
