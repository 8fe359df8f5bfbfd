"""An exchange plan and a dictionary that grow. Methods are collective unless they say otherwise."""

from functools import cached_property

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, messages, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING, Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.dynamic import DynamicRows, padded
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.placement import Placement
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import Route, exchange_table, shuffle
from bsp.partition.runtime.comm import Comm

GROWTH = 1.3
CODES = 2**62  # a growing dictionary's codes lie between 0 and this
LEAST_SURPLUS = 1 << 16  # of strings on one rank, that is worth evening out


def _runs(starts: Offsets, counts: Offsets) -> Locals:
    """So many numbers from each start."""
    return indexing.row_places(starts, starts + counts, arrays.positions(len(counts)))


class GrowingPlan(Plan):
    """A plan with room after the `own` vertices, and after each rank's run of ghosts.

    Own vertices keep their numbers. When any rank lacks room, all ghosts get new slots. Spare slots
    have the key -1 and stand for a spare vertex. `keys` has the key of every slot, of which so
    many are `used`.
    """

    def __init__(self, comm: Comm, placement: Placement) -> None:
        self._ghosts, self._asked = np.zeros((2, comm.size), np.int64)  # in use, of each run
        super().__init__(comm, 1, arrays.positions(0), self._asked.copy())
        self.placement, self.own, self.used, self.keys = placement, 0, 0, np.full(1, -1)
        self._numbering, self._slot_of = Numbering(), arrays.positions(1)

    def find(self, keys: Keys) -> Locals:
        """The slot of each key, or MISSING. Not collective."""
        numbers = self._numbering.find(keys)
        numbers[numbers != MISSING] = self._slot_of[numbers[numbers != MISSING]]
        return numbers

    def add(self, *runs: Keys) -> tuple[list[Locals], Locals | None]:
        """The slots of the keys; and if room had to be made, the new slot of each old one."""
        comm, known = self.comm, len(self._numbering)
        numbers = [self._numbering.add(keys) for keys in runs]
        homes = self.placement.owners(self._numbering.keys()[known:], comm.size)
        ghosts = arrays.where(homes != comm.rank)
        route, ghosts = Route(comm, homes[ghosts]), ghosts + np.uint32(known)
        asked = self._numbering.add(route.send(self._numbering.keys()[ghosts]))
        own = np.r_[np.flatnonzero(homes == comm.rank), len(homes) : len(self._numbering) - known]
        moved = self._make_room(self.own + len(own), self._asked + route.incoming)

        # Both sides append to a run in the order of the route, so the owner need not reply.
        self._slot_of[known + own] = np.arange(self.own, self.own + len(own))
        ghosts = arrays.group(ghosts, route.ranks, route.starts)
        self._slot_of[ghosts] = _runs(self.slot_starts[:-1] + self._ghosts, route.counts)
        self.keys[self._slot_of[known : len(self._numbering)]] = self._numbering.keys()[known:]
        places = _runs(self.shared_starts[:-1] + self._asked, route.incoming)
        self.shared[places] = self._slot_of[asked]
        if "_mirrors" in vars(self):
            self._mirrors.append(self.shared[places], {"place": places})
        self.own, self.used = self.own + len(own), len(self._numbering)
        self._ghosts += route.counts
        self._asked += route.incoming
        return [arrays.take(self._slot_of, some) for some in numbers], moved

    def _make_room(self, own: int, asked: Offsets) -> Locals | None:
        if not self.comm.total(own >= self.vertices or bool((asked > self.shared_counts).any())):
            return None
        keys, ghosts, shared = self.keys, self._used_ghosts(), self.shared[self._used_places()]
        vertices = max(self.vertices, int(GROWTH * own) + 8)
        rooms = (GROWTH * np.maximum(asked, asked.mean())).astype(np.int64) + 8
        rooms[self.comm.rank] = 0
        super().__init__(self.comm, vertices, np.full(rooms.sum(), vertices - 1, np.uint32), rooms)
        self.shared[self._used_places()] = shared
        moved = np.full(len(keys), vertices - 1, np.uint32)
        moved[: self.own], moved[ghosts] = arrays.positions(self.own), self._used_ghosts()
        self.keys = np.full(self.slots, -1)
        self.keys[moved] = keys
        self._slot_of = padded(moved[self._slot_of[: self.own + len(ghosts)]], self.slots)
        vars(self).pop("_mirrors", None)
        return moved

    def _used_ghosts(self) -> Locals:
        return _runs(self.slot_starts[:-1], self._ghosts)

    def _used_places(self) -> Locals:
        return _runs(self.shared_starts[:-1], self._asked)

    @cached_property
    def _mirrors(self) -> DynamicRows:
        """For each own vertex, where it stands in `shared`."""
        rows, places = DynamicRows(self.vertices, {"place": self.shared[:0]}), self._used_places()
        rows.append(self.shared[places], {"place": places})
        return rows

    def reduce(self, values: Array, combiner: Combiner) -> None:
        """On one thread, since a run of `shared` names the spare vertex many times."""
        messages.combine(self.collect(values), self.shared, combiner, values)

    def broadcast(self, values: Array, changed: Locals | None = None) -> Locals | None:
        if changed is None:
            return super().broadcast(values)
        entries, vertices = self._mirrors.entries(changed)
        places, starts = arrays.take(self._mirrors.columns["place"], entries), self.shared_starts
        slots, arrived = self._send_pairs(places, starts, values, vertices, self.slot_starts, None)
        arrays.put(arrived, slots, values)
        return slots

    def deliver(self, slots: Locals, *items: Array) -> list[Array]:
        """Send items to the slots' owners, this rank too. Return the vertices and the items."""
        route, vertices = self._route(slots)
        return [vertices, *map(route.send, items)]

    def fetch(self, slots: Locals, values: Array) -> Array:
        """Given a value for each own vertex, those of the slots' vertices."""
        route, vertices = self._route(slots)
        return route.reply(values[vertices])

    def _route(self, slots: Locals) -> tuple[Route, Locals]:
        keys = arrays.take(self.keys, slots)
        route = Route(self.comm, self.placement.owners(keys, self.comm.size))
        return route, self.find(route.send(keys)) if self.comm.size > 1 else slots


class Crowded(Exception):
    """On every rank: no code is left between two neighbours, so all must be given anew."""


class GrowingDictionary(Dictionary):
    """Strings whose `codes` are in their order, with gaps for those to come.

    The codes follow from the batches in which the strings came, whatever the rank count.
    """

    def __init__(self, comm: Comm, shard: pl.Series, codes: Keys) -> None:
        super().__init__(comm, shard)
        self.codes, self._ends = codes, comm.gather((codes[:2], codes[-2:]))
        self._holders = arrays.where(np.diff(self.starts) > 0)

    def extended(self, strings: pl.Series) -> "tuple[GrowingDictionary, Keys]":
        """The dictionary that has these too, and their codes. This one stays as it is."""
        comm, (batch, places) = self.comm, Dictionary.build(self.comm, strings)
        if not len(self):
            stride = CODES // (3 * len(batch) + 1)
            codes = stride * (len(batch) + np.arange(*batch.starts[comm.rank : comm.rank + 2]))
            return GrowingDictionary(comm, batch.shard, codes), stride * (len(batch) + places)
        route, asked, gaps, codes = self._search(batch.shard)  # they arrive in order
        grown, new = self, np.flatnonzero(codes < 0)
        if comm.total(len(new)):
            codes[new] = self._codes_in(gaps[new])
            grown = self._with(gaps[new], asked.gather(new), codes[new])
        return grown, Dictionary(comm, pl.Series(route.reply(codes))).decode(places).to_numpy()

    def encode(self, values: pl.Series) -> Keys:
        if not len(self):
            return np.full(len(values), -1)
        route, _, _, codes = self._search(values)
        return route.reply(codes)

    def _search(self, strings: pl.Series) -> tuple[Route, pl.Series, Offsets, Keys]:
        """The route to their shards; and there the strings, their places, and their codes or -1."""
        cuts = pl.concat(self.comm.gather(self.shard.head(1)))[1:]
        route = Route(self.comm, self._holders[cuts.search_sorted(strings, "right").to_numpy()])
        asked = route.send_table(strings.to_frame("value")).to_series()
        places, codes = np.zeros(len(asked), np.int64), np.full(len(asked), -1)

        def search(piece: slice) -> None:
            places[piece] = self.shard.search_sorted(asked[piece]).to_numpy()
            nearest = np.minimum(places[piece], len(self.shard) - 1)
            is_known = self.shard.gather(nearest).eq_missing(asked[piece]).to_numpy()
            codes[piece] = np.where(is_known, self.codes[nearest], -1)

        threads.each(search, threads.cut(len(asked), 8))
        return route, asked, places, codes

    def _codes_in(self, gaps: Offsets) -> Keys:
        """For new strings that go before these places of the shard.

        The denser the codes on one side of a gap, the more room is left on the other. So ids that
        keep rising or falling, as serial numbers do, use up a gap ever more slowly.
        """
        rank, (gaps, firsts, counts) = self.comm.rank, np.unique(gaps, True, return_counts=True)
        below = np.concatenate([[-CODES, 0], *(tail for _, tail in self._ends[:rank])])[-2:]
        above = (head for head, _ in self._ends[rank + 1 :])
        around = np.concatenate([below, self.codes, *above, [CODES, 2 * CODES - 1]])
        a, low, high, b = (around[gaps + offset] for offset in range(4))
        before, after = (counts + (high - low) // np.maximum(x, 1024) for x in (b - high, low - a))
        strides = (high - low) // (before + counts + after - 1)
        if self.comm.total(not strides.all()):
            raise Crowded
        steps = np.arange(counts.sum()) + (before - firsts).repeat(counts)
        return low.repeat(counts) + strides.repeat(counts) * steps  # type: ignore[no-any-return]

    def _with(self, gaps: Offsets, strings: pl.Series, codes: Keys) -> "GrowingDictionary":
        comm, old = self.comm, len(self.shard)
        order = np.insert(arrays.positions(old), gaps, np.arange(old, old + len(gaps)))
        # A fresh copy, or each string would keep its whole batch of text alive.
        strings = strings.to_frame().select(pl.concat_str(pl.first(), pl.lit(""))).to_series()
        shard = pl.concat([self.shard, strings], rechunk=True).gather(order)
        grown = GrowingDictionary(comm, shard, np.insert(self.codes, gaps, codes))
        if np.diff(grown.starts).max() <= 2 * len(grown) // comm.size + LEAST_SURPLUS:
            return grown
        ranks = np.arange(*grown.starts[comm.rank : comm.rank + 2]) * comm.size // len(grown)
        table = pl.DataFrame({"value": shard, "code": grown.codes})
        table = shuffle(comm, table, ranks.astype(np.uint32)).sort("code")
        return GrowingDictionary(comm, table["value"], table["code"].to_numpy())

    def decode(self, codes: Keys) -> pl.Series:
        if not len(self):
            return pl.Series("value", [None] * len(codes), pl.String)
        firsts = np.array([head[0] for head, _ in self._ends if len(head)])
        if self.comm.total(bool((codes[1:] <= codes[:-1]).any())):  # in order, they are found fast
            distinct, places = np.unique(codes, return_inverse=True)
            return self.decode(distinct).gather(places)
        route = Route(self.comm, self._holders[firsts[1:].searchsorted(codes, "right")])
        rows = pl.Series(parallel.elementwise(self.codes.searchsorted, asked := route.send(codes)))
        found = self.shard.gather(rows.scatter(np.flatnonzero(asked < 0), None)).to_frame()
        return exchange_table(self.comm, found, route.incoming, route.counts)["value"]
