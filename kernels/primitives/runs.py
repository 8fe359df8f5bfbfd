"""Sorting rows that come in runs of one bucket, as the edges of most files do by their sources."""

from collections.abc import Callable

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, indexing, messages, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Locals, Offsets

LEAST_LENGTH = 6  # of a run on average, from which it pays to move runs and not rows


class Runs:
    """Run i has the rows from starts[i] to starts[i + 1]."""

    def __init__(self, lengths: Offsets) -> None:
        self.lengths, self.starts = lengths, arrays.starts_of(lengths)

    @classmethod
    def found_in(cls, parts: list[Array]) -> "Runs | None":
        """If the runs of equal items are long, leave in `parts` only one item of each."""

        def count(part: Array) -> int:
            return int(np.count_nonzero(part[1:] != part[:-1])) + 1

        if LEAST_LENGTH * sum(threads.each(count, parts)) > sum(map(len, parts)):
            return None

        def shorten(number: int) -> Offsets:
            firsts = np.flatnonzero(arrays.run_starts(part := parts[number]))
            parts[number] = part[firsts]
            return np.diff(firsts, append=len(part))

        runs = cls(parallel.joined(shorten, range(len(parts))))
        parts[:] = [parallel.concatenate(parts)]
        return runs

    def count(self, buckets: list[Locals], counts: Offsets) -> None:
        """Given each run's bucket, add its rows to the buckets' counts."""
        messages.combine(self.lengths, buckets[0], Combiner.SUM, counts)

    def expanded(self, buckets: list[Locals], step: int) -> list[Locals]:
        """Given each run's bucket, that of every so many rows."""
        rows = np.arange(0, self.starts[-1], step)
        return [arrays.take(buckets[0], indexing.locate(self.starts, rows))]


class RunSort:
    """A `CountingSort` of the rows, given the bucket of each run."""

    def __init__(self, runs: Runs, buckets: Locals, size: int) -> None:
        order = (sort := CountingSort(buckets, size)).order()
        self._runs, self._ranks = runs, arrays.inverse(order)
        self._places = arrays.starts_of(arrays.take(runs.lengths, order))
        self.starts = parallel.elementwise(self._places.take, sort.starts)

    def sorted(self, items: Callable[[slice], Array]) -> Array:
        out = parallel.empty(self._places[-1], items(slice(0, 0)).dtype)
        cursors = arrays.take(self._places, self._ranks)
        csr.append_rows(self._runs.starts, items, arrays.positions(len(cursors)), cursors, out)
        return out
