"""Merging many messages on the threads.

The messages are first sorted into blocks of their targets, and each block has one writer. So a
target hears its messages in their own order, and a float sum has the same bits on any threads.
Source: Beamer, Asanovic and Patterson, "Reducing PageRank Communication via Propagation Blocking".
"""

from collections.abc import Callable

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, combining, routing
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Flags, Locals

SORT_COST = 3  # of sorting and merging a message, in messages that are only merged


def _width(inbox: Array) -> int:
    assert inbox.flags.c_contiguous  # or `ravel` would copy it
    return inbox.shape[1] if inbox.ndim > 1 else 1


def combine(messages: Array, targets: Locals, combiner: Combiner, inbox: Array) -> None:
    """Merge each message into its target's inbox entry."""
    pieces, width = threads.cut(len(targets)), _width(inbox)

    def merged(piece: slice, into: Array) -> Array:
        combining.merge(
            messages[piece].ravel(), targets[piece], combiner, into.ravel(), width, None
        )
        return into

    if len(pieces) > 1 and 16 * len(inbox) * len(pieces) <= len(targets):
        # A few targets would make a few blocks, so each piece gets an inbox of its own.
        empty, every = (
            np.full_like(inbox, combiner.no_message(inbox.dtype)),
            arrays.positions(len(inbox)),
        )
        for partial in threads.each(lambda piece: merged(piece, empty.copy()), pieces):
            combining.merge(partial.ravel(), every, combiner, inbox.ravel(), width, None)
    elif min(len(pieces), threads.count) < SORT_COST:  # the bits are the same either way
        merged(slice(None), inbox)
    else:
        deliver(lambda a, b: (targets[a:b], messages[a:b]), len(targets), combiner, inbox, None)


def deliver(
    make: Callable[[int, int], tuple[Locals, Array]],
    count: int,
    combiner: int,
    inbox: Array,
    marked: Flags | None,
) -> list[Locals]:
    """Merge up to `count` messages, of which `make(start, stop)` gives the targets and the values.

    Given `marked`, mark the targets, and return lists of those that were not marked before.
    """
    width = _width(inbox)
    into, size = (combiner, inbox.ravel(), width, marked), -(-threads.PIECE_ITEMS // (2 * width))
    if count <= 4 * size or threads.count == 1:  # the bits are the same either way
        made = (make(start, min(start + size, count)) for start in range(0, count or 1, size))
        return [combining.merge(messages.ravel(), targets, *into) for targets, messages in made]
    room = min(count, threads.MOST_PIECES // 2 * size)  # for one round, which bounds the memory
    targets, messages = np.empty(room, np.uint32), np.empty((room, *inbox.shape[1:]), inbox.dtype)

    def sort(start: int) -> Array:
        made, at = make(start, min(start + size, count)), start % room
        return at + routing.sort(*made, targets[at:], messages[at:])

    def merge(block: Array) -> Locals:
        return combining.merge(messages.ravel(), targets, *into, block)

    found = []
    for first in range(0, count, room):
        starts = np.column_stack(threads.each(sort, range(first, min(first + room, count), size)))
        found += threads.each(merge, [starts[i : i + 2] for i in range(len(starts) - 1)])
    return found
