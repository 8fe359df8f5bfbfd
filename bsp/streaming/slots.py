"""The exchange plan of a live graph. Vertices and slots keep their numbers, and only grow.

Own vertices come first, with room after them, so the kernels of batch runs serve unchanged.
"""

import numpy as np

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING, Numbering, owners
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime.comm import Comm

GROWTH = 1.3


def padded(array: Array, size: int, value: float = 0) -> Array:
    if len(array) >= size:
        return array
    return np.concatenate([array, np.full(size - len(array), value, array.dtype)])


class Slots:
    """`vertices` and `slots` are capacities, of which `own` and `remote` are used.

    Each slot has its key, its `home` rank, and its number there. Methods are collective, unless
    they say otherwise.
    """

    def __init__(self, comm: Comm) -> None:
        self.comm, self._numbering = comm, Numbering()
        self.vertices, self.slots, self.own, self.remote = 1, 1, 0, 0
        self.keys = np.zeros(1, np.int64)
        self.homes, self._theirs = np.zeros((2, 1), np.uint32)
        self._slot_of = np.empty(0, np.uint32)  # by a key's number

    def mention(self, keys: Keys) -> Locals:
        """Numbers for keys, which `slots_of` takes after `settle`. Not collective."""
        return self._numbering.add(keys)

    def slots_of(self, numbers: Locals) -> Locals:
        return arrays.take(self._slot_of, numbers)

    def find(self, keys: Keys) -> Locals:
        """The slot of each key, or MISSING. Not collective."""
        numbers = self._numbering.find(keys)
        numbers[numbers != MISSING] = self.slots_of(numbers[numbers != MISSING])
        return numbers

    def settle(self) -> None:
        """Give the new keys slots, and tell their owners. If own vertices outgrow their room, all
        remote slots move up."""
        comm, known = self.comm, self.own + self.remote
        fresh = self._numbering.keys()[known:]
        strangers = fresh[owners(fresh, comm.size) != comm.rank]
        route = Route.by_hash(comm, strangers)
        asked = self.mention(route.send(strangers))
        fresh = self._numbering.keys()[known:]
        is_own = owners(fresh, comm.size) == comm.rank
        own, remote = self.own + len(fresh) - len(strangers), self.remote + len(strangers)
        self._make_room(own, remote)
        owned = np.arange(self.own, own, dtype=np.uint32)
        others = np.arange(self.vertices + self.remote, self.vertices + remote, dtype=np.uint32)
        new = self._slot_of[known : own + remote]
        new[is_own], new[~is_own] = owned, others
        self.keys[new], self.homes[owned], self.homes[others] = fresh, comm.rank, route.ranks
        self._theirs[owned], self._theirs[others] = owned, route.reply(self.slots_of(asked))
        self.own, self.remote = own, remote

    def _make_room(self, own: int, remote: int) -> None:
        before, room = self.vertices, self.slots - self.vertices
        if own > before or remote > room:
            self.vertices = max(before, round(GROWTH * own))
            self.slots = self.vertices + max(room, round(GROWTH * remote))
            self.keys, self.homes, self._theirs = (
                self.widened(array, before) for array in (self.keys, self.homes, self._theirs)
            )
            self._slot_of = padded(self.moved(self._slot_of, before), self.slots)
        self._slot_of = padded(self._slot_of, self.slots)

    def widened(self, values: Array, before: int) -> Array:
        """A value for each slot, from when `vertices` was `before`. Not collective."""
        return padded(np.r_[padded(values[:before], self.vertices), values[before:]], self.slots)

    def moved(self, slots: Locals, before: int) -> Locals:
        """The same for slots' numbers."""
        return slots + (slots >= before) * np.uint32(self.vertices - before)

    def deliver(self, slots: Locals, *items: Array) -> list[Array]:
        """Send items to the owners of slots. Return the own vertices and the items that come."""
        route = Route(self.comm, arrays.take(self.homes, slots))
        return [route.send(some) for some in (arrays.take(self._theirs, slots), *items)]

    def to_owners(self, slots: Locals, values: Array | None = None) -> tuple[Locals, Array]:
        """As `Plan.to_owners`."""
        slots = slots.compress(slots >= self.vertices)
        arrived = self.deliver(slots, *([] if values is None else [arrays.take(values, slots)]))
        return arrived[0], arrived[-1]

    def fetch(self, slots: Locals, values: Array) -> Array:
        """Given a value for each own vertex, those of the slots' vertices."""
        route = Route(self.comm, arrays.take(self.homes, slots))
        return route.reply(values[route.send(arrays.take(self._theirs, slots))])

    @property
    def remote_slots(self) -> Locals:
        return np.arange(self.vertices, self.vertices + self.remote, dtype=np.uint32)
