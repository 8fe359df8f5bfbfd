"""The stable counting sort under building, transposing, routing and grouping."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import indexing, parallel
from bsp.kernels.types import Array, Locals, Offsets

Items = Array | Callable[[slice], Array]  # an item a row, or what makes any slice of them

WORDS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
MOST_BINS = 256  # that are filled at once, each through its own lines of the cache
BIN_BITS = 16  # a bucket is numbered within its bin in so many bits
SAMPLES = 16  # for each bin


def bits(items: Array) -> Array:
    return items.view(WORDS[items.itemsize])


def is_word(items: Array) -> bool:
    """Whether the kernels can move these as bits."""
    return items.itemsize in (1, 4, 8) and items.dtype != object


def row_numbers(rows: slice) -> Locals:
    return np.arange(rows.start, rows.stop, dtype=np.uint32)


class CountingSort:
    """Orders rows by their buckets, which are below `size` and may come in several runs.

    Each piece counts its rows by *bin*, and then moves them to places of its own in the bins. With
    few buckets, each is a bin and that is all. Otherwise a bin is a range of buckets, which is then
    sorted within the cache. Bins are cut from a sample, since hubs crowd into a few buckets.
    """

    def __init__(self, buckets: Locals | Sequence[Locals], size: int) -> None:
        self._runs = parallel.recut([buckets] if isinstance(buckets, np.ndarray) else buckets)
        self._pieces = parallel.slices_of(self._runs)
        self.size, self.length = size, self._pieces[-1].stop
        self._is_binned = len(self._runs) > 1 and 16 * size * len(self._runs) > self.length
        self._within: Array | None = None  # each row's bucket within its bin, in the bins' order
        bins = self._choose_bins() if self._is_binned else size
        counts = np.zeros((len(self._runs), bins), np.int64)

        def count_bins(piece: int) -> None:
            if self._is_binned:
                indexing.count_bins(self._runs[piece], self._bin_of, self._shift, counts[piece])
            else:
                indexing.count(self._runs[piece], counts[piece])

        threads.each(count_bins, range(len(counts)))
        places = np.concatenate([[0], counts.T.ravel()])  # by bin, and then by piece
        indexing.accumulate(places, 0)
        self._bin_starts = np.ascontiguousarray(places[:: len(counts)])
        self._cursors = places[:-1].reshape(bins, len(counts)).T

    def _choose_bins(self) -> int:
        bins = threads.piece_count(self.length, MOST_BINS)
        stride = max(1, self.length // (SAMPLES * bins))
        sample = np.sort(np.concatenate([run[::stride] for run in self._runs]))
        # A bin begins at a multiple of 2^shift, so that a short table finds any bucket's.
        self._shift = min((self.size // (128 * bins)).bit_length(), BIN_BITS)
        cuts = sample[:: max(1, len(sample) // bins)] >> self._shift << self._shift
        self._firsts = np.union1d(cuts, np.arange(0, self.size, 1 << BIN_BITS)).astype(np.uint32)
        widths = np.diff(self._firsts >> self._shift, append=(self.size >> self._shift) + 1)
        self._bin_of = np.arange(len(widths), dtype=np.uint32).repeat(widths)
        return len(widths)

    def _each_bin(self, work: Callable[[Array, slice, slice], object]) -> None:
        """`work` gets a bin's `_within`, its places and its buckets."""
        if self._within is None:
            self._into_bins(nothing := np.empty(0, np.uint8), nothing, self._bin_starts)
        starts, firsts = self._bin_starts.tolist(), [*self._firsts.tolist(), self.size]

        def in_bin(number: int) -> None:
            places = slice(*starts[number : number + 2])
            work(self._within[places], places, slice(*firsts[number : number + 2]))  # type: ignore[index]

        threads.each(in_bin, range(len(self._firsts)))

    def _into_bins(self, items: Items, out: Array, gaps: Offsets) -> None:
        """Without room in `out`, only `_within` is filled."""
        get = items.__getitem__ if isinstance(items, np.ndarray) else items
        if self._is_binned and self._within is None:
            self._within = parallel.empty(self.length, np.uint16)

        def into_bins(piece: int) -> None:
            given = bits(get(self._pieces[piece])), self._runs[piece]
            if self._is_binned:
                moved = *given, self._cursors[piece].copy(), bits(out), gaps
                indexing.scatter_bins(*moved, self._bin_of, self._shift, self._firsts, self._within)
            else:
                indexing.scatter(*given, self._cursors[piece] + gaps, bits(out))

        threads.each(into_bins, range(len(self._runs)))

    @cached_property
    def starts(self) -> Offsets:
        """Where each bucket begins, and where the last one ends. Cheaper after `sorted`."""
        if not self._is_binned:
            return self._bin_starts
        starts = np.empty(self.size + 1, np.int64)
        starts[0] = 0

        def count_bin(within: Array, places: slice, buckets: slice) -> None:
            (ends := starts[1:][buckets]).fill(0)
            indexing.count(within, ends)
            indexing.accumulate(ends, places.start)

        self._each_bin(count_bin)
        return starts

    def sorted(self, items: Items) -> Array:
        """The items in the order of their buckets, and otherwise in their own."""
        if isinstance(items, np.ndarray) and not (is_word(items) or items.itemsize == 2):
            return parallel.elementwise(items.take, self.order())
        dtype = (items if isinstance(items, np.ndarray) else items(slice(0, 0))).dtype
        self.place(items, out := parallel.empty(self.length, dtype))
        return out

    def place(self, items: Items, out: Array, starts: Offsets | None = None) -> None:
        """Into `out`. Given `starts`, the buckets begin there, and what lies between is lost."""
        gaps = np.zeros(len(self._bin_starts) - 1, np.int64)
        if starts is not None:
            gaps = (starts[self._firsts] if self._is_binned else starts) - self._bin_starts[:-1]
        self._into_bins(items, out, gaps)
        if self._is_binned:
            cursors, words = self.starts if starts is None else starts, bits(out)

            def sort_bin(within: Array, _: slice, buckets: slice) -> None:
                binned = words[cursors[buckets.start] :][: len(within)].copy()
                indexing.scatter(binned, within, cursors[buckets].copy(), words)

            self._each_bin(sort_bin)

    def order(self) -> Locals:
        """The rows, sorted."""
        return self.sorted(row_numbers)
