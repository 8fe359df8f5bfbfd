"""The pieces of a superstep, each of which one thread runs in the machine code."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives.mailboxes import Mailboxes, add_degrees, address_of
from bsp.kernels.types import Array, Locals, Offsets

MOST_PIECES = 256
GROUPS = 1024  # of vertices, between which a frontier may be cut


class Piece:
    """A task for some vertices, with a frame of its own: a copy of the bytes of the `template`."""

    def __init__(
        self, template: Array, dtype: np.dtype[Any], task: int, vertices: Locals, number: int = 0
    ) -> None:
        self.vertices, self.number, self.has_failed = vertices, number, False
        self.memory = template.copy().view(dtype)
        self.frame, self.address = self.memory[0], address_of(self.memory)
        self.frame["task"], self.frame["stop"] = task, len(vertices)
        self.frame["progress"] = self.address
        self.arrays: dict[str, Array] = {}
        self.point(frontier=vertices)

    def point(self, **arrays: Array) -> None:
        """Give the frame these addresses, and keep the arrays alive."""
        self.arrays |= arrays
        for name, array in arrays.items():
            self.frame[name] = address_of(array)

    @property
    def is_done(self) -> bool:
        return bool(self.frame["place"] == len(self.vertices))


def cut_vertices(
    vertices: Locals, cost: int, edges: Sequence[Any], mail: Mailboxes | None
) -> list[slice]:
    """By their cost, their edges, and the mail that they read. That is read by whole buckets."""
    if mail is not None:
        firsts = np.arange(0, mail.buckets + 1 << mail.shift, 1 << mail.shift, np.uint32)
        bounds = vertices.searchsorted(firsts)
    elif edges:
        step = len(vertices) // GROUPS + 1 if len(vertices) > threads.PIECE_ITEMS // 1024 else 64
        bounds = np.arange(0, len(vertices) + step, step)
        bounds[-1] = len(vertices)
    else:
        return threads.cut(len(vertices), cost)
    work = (bounds[1:] - bounds[:-1]) * cost + (0 if mail is None else mail.counts())

    def add_edges(groups: slice) -> None:
        for side in edges:
            add_degrees(vertices, bounds[groups.start :], side.starts, side.stops, work[groups])

    threads.each(add_edges, threads.cut(len(work), len(vertices) / (len(work) + 1), 32))
    pieces = [slice(bounds[groups.start], bounds[groups.stop]) for groups in cut_work(work)]
    return [piece for piece in pieces if piece.start < piece.stop] or pieces


def cut_work(work: Offsets) -> list[slice]:
    """Slices of the entries, with about equal sums."""
    total = int(work.sum())
    if (count := threads.piece_count(total, MOST_PIECES)) == 1:
        return [slice(0, len(work))]
    ends = work.cumsum().searchsorted(total * np.arange(1, count) // count, "right")
    return [slice(*pair) for pair in pairwise(sorted({0, *ends.tolist(), len(work)}))]
