"""The pieces of a superstep, each of which one thread runs in the machine code."""

import ctypes
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives.mailboxes import Mailboxes, address_of
from bsp.kernels.types import Array, Locals, Offsets

MOST_PIECES = 256
FEW = 16  # vertices that are never cut
SAMPLE = 2048  # vertices whose degrees stand for a frontier's


class Piece:
    """A task for the items of an array, with a frame of its own that starts as the `template`."""

    def __init__(self, template: Any, task: int, items: Array) -> None:
        self.items = items
        self.error: Exception | None = None
        self.frame = frame = type(template).from_buffer_copy(template)
        frame.task, frame.stop, frame.progress = task, len(items), ctypes.addressof(frame)
        frame.frontier = frame.pages = frame.others = address_of(items)
        self.arrays: tuple[Array, ...] = ()  # that only its frame points to

    @property
    def is_done(self) -> bool:
        return bool(self.frame.place == self.frame.stop)

    @property
    def begun(self) -> int:
        """How many of its vertices have begun to compute."""
        return int(self.items.searchsorted(self.frame.vertex)) + 1 if self.frame.inbox else 0


def bucket_shift(slots: int, buckets: int) -> int:
    return min((slots // buckets).bit_length(), 16)


def cut_vertices(
    vertices: Locals, cost: int, edges: Sequence[Any], mail: Mailboxes | None
) -> list[slice]:
    """By their cost, their edges, and the mail that they read. That is read by whole buckets."""
    if len(vertices) <= FEW:
        return [slice(0, len(vertices))]
    if not edges and mail is None:
        return threads.cut(len(vertices), cost)
    step = len(vertices) // SAMPLE + 1
    sample = vertices[step // 2 :: step].astype(np.int64)
    degrees = [side.stops[sample] - side.starts[sample] for side in edges]
    total = len(vertices) * cost + step * sum(map(np.add.reduce, degrees)) + len(mail or ())
    if threads.piece_count(total) == 1:
        return [slice(0, len(vertices))]
    work = step * sum(degrees, np.full(len(sample), cost))
    bounds = np.append(step * np.arange(len(sample)), len(vertices))
    if mail is not None:
        work = mail.counts() + np.bincount(sample >> mail.shift, work, mail.buckets)
        bounds = vertices.searchsorted(np.arange(mail.buckets + 1, dtype=np.uint32) << mail.shift)
    pieces = [slice(bounds[groups.start], bounds[groups.stop]) for groups in cut_work(work)]
    return [piece for piece in pieces if piece.start < piece.stop]


def cut_work(work: Offsets) -> list[slice]:
    """Slices of the entries, with about equal sums."""
    total = int(work.sum())
    if (count := threads.piece_count(total, MOST_PIECES)) == 1:
        return [slice(0, len(work))]
    ends = work.cumsum().searchsorted(total * np.arange(1, count) // count, "right")
    return [slice(*pair) for pair in pairwise(sorted({0, *ends.tolist(), len(work)}))]
