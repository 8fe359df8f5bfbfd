"""Order-preserving codes for values of any type, with the values spread over the ranks."""

import numpy as np
import polars as pl

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.indexing import locate
from bsp.kernels.text.interning import StringNumbering
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import Route, rounds
from bsp.partition.exchange.sorting import cut_places, ranges_of, sample_places
from bsp.partition.exchange.strings import Strings, held_by, numbers_of
from bsp.partition.runtime.comm import Comm

SEEDS = 32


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
            numbering, is_known = StringNumbering(), values.is_not_null().to_numpy()
            numbers = numbers_of(numbering, values.cast(pl.String).drop_nulls())
            dictionary, codes = cls.of_strings(comm, numbering, arrays.positions(len(numbering)))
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
        cls, comm: Comm, numbering: StringNumbering, used: Locals
    ) -> "tuple[Dictionary, Array]":
        """The dictionary of all ranks' `used` strings, and a code for each of this rank's numbers.

        Empties `numbering`. Codes take 32 bits if they fit.
        """
        size, strings = len(numbering), held_by(numbering)
        numbering.clear()
        asked: list[tuple[Route, Locals]] = []
        if comm.size > 1:  # each goes to the rank of its range, which drops the repeats
            homes = arrays.take(strings.locate(_cuts(comm, strings, used)), used)
            for rows in rounds(comm, len(used)):
                route = Route(comm, homes[rows])
                some = route.send_strings(strings, used[rows])
                asked.append((route, numbering.add(some.text, some.starts)))
            strings = held_by(numbering)
            numbering.clear()
        elif len(used) < size:
            strings = strings.take(used)
        order = strings.sort_order()
        strings = strings.take(order)
        dictionary = cls(comm, strings.series())
        dtype = np.int32 if len(dictionary) < 2**31 else np.int64
        codes, own_codes = np.empty(len(order), dtype), np.zeros(size, dtype)
        first, last = dictionary.starts[comm.rank : comm.rank + 2]
        arrays.put(np.arange(first, last, dtype=dtype), order, codes)
        if asked:
            codes = np.concatenate([route.reply(arrays.take(codes, x)) for route, x in asked])
        arrays.put(codes, used, own_codes)
        return dictionary, own_codes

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
        distinct, places = arrays.numbered(codes)
        route = Route(self.comm, locate(self.starts[:-1], distinct.keys()))
        asked = pl.Series(route.send(distinct.keys()) - self.starts[self.comm.rank])
        values = self.shard.gather(asked.replace(-1, None))
        return route.reply_table(values.to_frame()).to_series().gather(places)

    def _own_codes(self, values: pl.Series) -> Keys:
        first, last = self.starts[self.comm.rank : self.comm.rank + 2]
        return _translate(values, self.shard, np.arange(first, last))


def _cuts(comm: Comm, strings: Strings, used: Locals) -> Strings:
    """The first string of each rank's range after that of rank 0."""
    mine = strings.take(used[sample_places(comm, len(used), comm.size)])
    sample = pl.concat(comm.gather(mine.series())).sort()
    return Strings.of(sample.gather(cut_places(len(sample), comm.size)))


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
