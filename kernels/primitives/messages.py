"""Merging many messages on the threads.

The messages are first sorted into blocks of their targets, and each block has one writer. So a
target hears its messages in their own order, and a float sum has the same bits on any threads.
Source: Beamer, Asanovic and Patterson, "Reducing PageRank Communication via Propagation Blocking".
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, combining, routing
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Flags, Locals, Offsets

# Gives the targets and the values of the messages from one number to another.
Make = Callable[[int, int], tuple[Locals, Array]]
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
        for part in threads.each(lambda piece: merged(piece, empty.copy()), pieces):
            combining.merge(part.ravel(), every, combiner, inbox.ravel(), width, None)
    elif min(len(pieces), threads.count) < SORT_COST:  # the bits are the same either way
        merged(slice(None), inbox)
    else:
        deliver(lambda a, b: (targets[a:b], messages[a:b]), len(targets), combiner, inbox, None)


def deliver(
    make: Make, count: int, combiner: int, inbox: Array, marked: Flags | None, lists: bool = False
) -> list[Locals]:
    """Merge up to `count` messages into the inbox.

    Given `marked`, mark the targets. If it `lists`, return those that were not marked before.
    """
    into = combiner, inbox.ravel(), _width(inbox), marked

    def merge(targets: Locals, messages: Array, runs: Offsets | None) -> Locals:
        return combining.merge(messages.ravel(), targets, *into, runs, lists)

    return by_blocks(make, count, inbox, merge)


def by_blocks(
    make: Make, count: int, like: Array, merge: Callable[[Locals, Array, Offsets | None], Locals]
) -> list[Locals]:
    """Make up to `count` messages, each like an entry of `like`, and return what `merge` does.

    That gets targets and messages, and is to take them all, or those from runs[0, r] to runs[1, r]
    for each r. No two threads get the same target at once.
    """
    size = -(-threads.PIECE_ITEMS // (2 * _width(like)))
    if count <= 4 * size or threads.count == 1:  # the bits are the same either way
        return [merge(*make(at, min(at + size, count)), None) for at in range(0, count or 1, size)]
    room = min(count, threads.MOST_PIECES // 2 * size)  # for one round, which bounds the memory
    targets, messages = np.empty(room, np.uint32), np.empty((room, *like.shape[1:]), like.dtype)

    def sort(start: int) -> Array:
        made, at = make(start, min(start + size, count)), start % room
        return at + routing.sort(*made, targets[at:], messages[at:])

    found = []
    for first in range(0, count, room):
        starts = np.column_stack(threads.each(sort, range(first, min(first + room, count), size)))
        blocks = [starts[i : i + 2] for i in range(len(starts) - 1)]
        found += threads.each(partial(merge, targets, messages), blocks)
    return found
