"""Order-preserving codes for values of any type, with the values spread over the ranks."""

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.indexing import locate
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import Route, gathered, rounds
from bsp.partition.exchange.sorting import SAMPLES, cut_places, ranges_of
from bsp.partition.exchange.strings import Interner, Strings
from bsp.partition.runtime.comm import Comm

SEEDS = 32
SEARCH_COST = 16  # of finding a string by bisection, in rows of a join


class Dictionary:
    """A value's code is its place among the sorted distinct values, whatever the rank count.

    Each rank holds one run of the values, its `shard`; rank 0 has the first.
    """

    def __init__(self, comm: Comm, shard: pl.Series) -> None:
        self.comm, self.shard = comm, shard.alias("value")
        self.starts = arrays.starts_of(np.array(comm.gather(len(shard))))

    def __len__(self) -> int:
        return int(self.starts[-1])

    @classmethod
    def build(cls, comm: Comm, values: pl.Series) -> "tuple[Dictionary, Keys]":
        """The dictionary of all ranks' values, and the codes of this rank's. A null gets -1."""
        values = values.alias("value")  # Polars would read a name such as ^x$ as a pattern
        if values.dtype in (pl.String, pl.Null):
            interner, is_known = Interner(len(values)), values.is_not_null().to_numpy()
            [numbers] = interner.add([values.cast(pl.String).drop_nulls()])
            dictionary, codes = cls.of_strings(comm, interner, [numbers])
            own_codes = np.full(len(values), -1)
            own_codes[is_known] = arrays.take(codes, numbers)
            return dictionary, own_codes
        distinct, places = _factorized(values)
        route = Route(comm, ranges_of(comm, known := distinct.drop_nulls(), comm.size))
        asked, asked_places = _factorized(route.send_table(known.to_frame()).to_series())
        order = asked.arg_sort().to_numpy()
        dictionary, codes = cls(comm, asked.gather(order)), np.empty(len(asked), np.int64)
        arrays.put(np.arange(*dictionary.starts[comm.rank : comm.rank + 2]), order, codes)
        own_codes = np.full(len(distinct), -1)
        own_codes[distinct.is_not_null().to_numpy()] = route.reply(arrays.take(codes, asked_places))
        return dictionary, arrays.take(own_codes, places)

    @classmethod
    def of_strings(
        cls, comm: Comm, interner: Interner, numbers: list[Locals]
    ) -> "tuple[Dictionary, Array]":
        """The dictionary of the strings that all ranks' `numbers` stand for, and codes by number.

        Uses up the interner. Codes take 32 bits if they fit.
        """
        size, (used, strings) = len(interner), interner.drain(numbers)
        if comm.size == 1:
            dictionary, codes = cls._of_own(comm, strings)
        else:  # each goes to the rank of its range, which drops the repeats
            homes, routes = strings.locate(_cuts(comm, strings)), []
            interner, asked = Interner(comm.total(len(used)) // comm.size), []
            for rows in rounds(comm, len(used)):
                routes.append(route := Route(comm, homes[rows]))
                places = np.arange(*rows.indices(len(used)), dtype=np.uint32)
                asked += interner.add([route.send_strings(strings, places)])
            del strings
            count, (kept, strings) = len(interner), interner.drain(asked)
            dictionary, codes = cls._of_own(comm, strings)
            codes = _scattered(codes, kept, count)
            replies = zip(routes, asked, strict=True)
            codes = parallel.concatenate(
                [route.reply(arrays.take(codes, x)) for route, x in replies]
            )
        return dictionary, _scattered(codes, used, size)

    @classmethod
    def _of_own(cls, comm: Comm, strings: Strings) -> "tuple[Dictionary, Array]":
        """Of the distinct strings in each rank's range."""
        order = strings.sort_order()
        runs = threads.each(lambda x: strings.take(order[x]).series(), threads.cut(len(order)))
        dictionary = cls(comm, pl.concat(runs, rechunk=True))
        first, last = dictionary.starts[comm.rank : comm.rank + 2]
        codes = np.arange(first, last, dtype=np.int32 if len(dictionary) < 2**31 else np.int64)
        return dictionary, _scattered(codes, order, len(order))

    def encode(self, values: pl.Series) -> Keys:
        """The code of each value, or -1 if it has none."""
        comm, values = self.comm, values.alias("value")
        distinct = values.drop_nulls().unique()
        holders = np.flatnonzero(np.diff(self.starts)).astype(np.uint32)
        if not len(holders):
            return np.full(len(values), -1)
        firsts = pl.concat(comm.gather(self.shard.head(1)))
        route = Route(comm, holders[firsts[1:].search_sorted(distinct, "right").to_numpy()])
        asked = route.send_table(distinct.to_frame()).to_series()
        return _translate(values, distinct, route.reply(self._own_codes(asked)))

    def decode(self, codes: Keys) -> pl.Series:
        """The value of each code; null for -1."""
        if self.comm.size == 1:
            return self._own_values(codes)
        distinct, places = arrays.numbered(codes)
        route = Route(self.comm, locate(self.starts[:-1], distinct.keys()))
        values = self._own_values(route.send(distinct.keys()) - self.starts[self.comm.rank])
        return gathered(route.reply_table(values.to_frame()).to_series(), places)

    def _own_codes(self, values: pl.Series) -> Keys:
        first, last = self.starts[self.comm.rank : self.comm.rank + 2]
        if values.dtype == pl.String and SEARCH_COST * len(values) < len(self.shard):
            places = self.shard.search_sorted(values).clip(0, len(self.shard) - 1)
            is_known = (self.shard.gather(places) == values).to_numpy()
            return np.where(is_known, first + places.to_numpy(), -1)
        return _translate(values, self.shard, np.arange(first, last))

    def _own_values(self, places: Keys) -> pl.Series:
        return pl.concat(
            parallel.sliced(lambda x: self.shard.gather(pl.Series(x).replace(-1, None)), places)
        )


def _scattered(items: Array, places: Locals, size: int) -> Array:
    arrays.put(items, places, out := np.zeros(size, items.dtype), distinct=True)
    return out


def _cuts(comm: Comm, strings: Strings) -> Strings:
    """The first string of each rank's range after that of rank 0."""

    def cuts(samples: list[pl.Series]) -> pl.Series:
        sample = pl.concat(samples).sort()
        return sample.gather(cut_places(len(sample), comm.size))

    mine = strings.sample(max(1, comm.total(len(strings)) // (SAMPLES * comm.size)), comm.rank)
    return Strings.of(comm.decide(cuts, mine.series()))


def _factorized(values: pl.Series) -> tuple[pl.Series, Locals]:
    """The distinct values, and each value's place among them."""
    if values.dtype == pl.Int64 and not values.has_nulls():
        numbering, places = arrays.numbered(values.to_numpy())
        return pl.Series("value", numbering.keys()), places
    # Numbering hashes is several times as fast as a join. A collision tries another seed.
    for seed in range(SEEDS):
        numbering, places = arrays.numbered(values.hash(seed).to_numpy().view(np.int64))
        rows = np.empty(len(numbering), np.uint32)
        arrays.put(arrays.positions(len(values)), places, rows)
        distinct = values.gather(rows).alias("value")
        if distinct.gather(places).eq_missing(values).all():
            return distinct, places
    raise RuntimeError(f"Polars does not tell values of type {values.dtype} apart by their hashes")


def _translate(values: pl.Series, known: pl.Series, codes: Keys) -> Keys:
    table = pl.DataFrame({"value": known, "code": codes})
    found = values.to_frame("value").join(table, "value", "left", maintain_order="left")
    return found["code"].fill_null(-1).to_numpy()
