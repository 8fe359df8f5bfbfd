"""Steps on the rows of a CSR, on the threads."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, edges, indexing
from bsp.kernels.primitives.counting import Items
from bsp.kernels.types import Array, Locals, Offsets

R = TypeVar("R")


def by_rows(work: Callable[[Offsets, slice], R], offsets: Offsets, cost: float = 1) -> list[R]:
    """The results of `work` on each piece, given as its run of the offsets and its rows."""
    pieces = threads.cut_rows(offsets, cost)
    return threads.each(lambda rows: work(offsets[rows.start : rows.stop + 1], rows), pieces)


def compact(offsets: Offsets, targets: Locals, keep: Array) -> tuple[Offsets, Locals]:
    """The offsets and the targets of the flagged edges."""
    pieces, flags = threads.cut_rows(offsets), arrays.bits(keep)
    kept = threads.each(
        lambda x: np.count_nonzero(keep[offsets[x.start] : offsets[x.stop]]), pieces
    )
    firsts = np.cumsum([0, *kept]).tolist()
    new_offsets, out = np.empty_like(offsets), np.empty(firsts[-1], np.uint32)
    new_offsets[0] = 0

    def compact_piece(piece: int) -> None:
        rows, (first, stop) = pieces[piece], firsts[piece : piece + 2]
        run = offsets[rows.start : rows.stop + 1]
        edges.compact(run, targets, flags, first, new_offsets[1:][rows], out[:stop])

    threads.each(compact_piece, range(len(pieces)))
    return new_offsets, out


def first_in_row(offsets: Offsets, targets: Locals, slots: int) -> Array:
    """Flags for the entries whose target has not yet come in their row."""
    flags = np.empty(len(targets), np.uint8)
    by_rows(lambda run, _: edges.first_in_row(run, targets, slots, flags), offsets)
    return flags.view(bool)


def distinct_rows(offsets: Offsets, targets: Locals, slots: int) -> tuple[Offsets, Locals]:
    """The offsets and the targets, with each target once in a row."""
    return compact(offsets, targets, first_in_row(offsets, targets, slots))


def order_rows(
    offsets: Offsets, targets: Locals, ranks: Locals, items: Locals | None = None
) -> tuple[Locals, bool]:
    """The entries' positions, or their `items`, with each row sorted by ranks[target]. Also whether
    any row repeats a rank."""
    out, bits = arrays.take(ranks, targets), (len(ranks) - 1).bit_length()
    return out, any(by_rows(lambda run, _: edges.sort_rows(run, items, out, bits), offsets, 2))


def gather_rows(starts: Offsets, items: Locals, offsets: Offsets, out: Locals) -> None:
    """Fill row i of `out` from items[starts[i]:]."""
    by_rows(lambda run, some: edges.gather_rows(starts[some], items, run, out), offsets)


def append_rows(offsets: Offsets, items: Items, rows: Locals, cursors: Offsets, out: Array) -> None:
    """Copy row i to out[cursors[rows[i]]:], and move that cursor on. The `rows` are distinct."""
    get = items.__getitem__ if isinstance(items, np.ndarray) else items

    def append(run: Offsets, some: slice) -> None:
        words = arrays.bits(get(slice(int(run[0]), int(run[-1]))))
        indexing.append_rows(run, rows[some], cursors, words, arrays.bits(out))

    by_rows(append, offsets)
