"""Votes: vertices take the commonest label among their neighbours."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from bsp.engine.frontier import SlotSet
from bsp.engine.primitives import checks, rules
from bsp.engine.primitives.checks import Primitive, checked, optional, own_vertices, per_vertex
from bsp.engine.primitives.hub_votes import HubVotes
from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, parallel, votes
from bsp.kernels.types import Array, Floats, Keys, Locals
from bsp.partition.adjacency.views import View

R = TypeVar("R")

# Once the movers hold one in so many edges, all vertices vote again, unasked.
WAKE_ALL_SHARE = 4
# Once one in so many vertices moved, all labels are sent, without indices.
SEND_ALL_SHARE = 8
ROW_COST = 4  # in edges
MOST_PIECES = 32  # since each call of these kernels has much to set up
SAMPLES = 1024  # of the rows' degrees, to cut a list of rows


def cut_list(view: View, rows: Locals, cost: float = 1) -> list[slice]:
    """Slices of a list of rows, and at least one, each with about as many edges."""
    if len(rows) == view.plan.vertices and not view.is_dynamic:
        return threads.cut_rows(view.offsets, cost, MOST_PIECES)
    sample = rows[:: (stride := len(rows) // SAMPLES + 1)]
    ends = (view.degrees.take(sample) + ROW_COST).cumsum()
    if not len(rows) or (count := threads.piece_count(cost * stride * ends[-1], MOST_PIECES)) == 1:
        return [slice(0, len(rows))]
    cuts = stride * (1 + ends.searchsorted(np.arange(1, count) * (ends[-1] / count)))
    return [slice(a, b) for a, b in pairwise([0, *cuts.tolist(), len(rows)]) if a < b]


def on_rows(view: View, work: Callable[[Locals], R], rows: Locals, cost: float = 1) -> list[R]:
    """The results of `work` on each piece of a list of rows."""
    return threads.each(lambda at: work(rows[at]), cut_list(view, rows, cost))


def edges_of(view: View, vertices: Locals) -> int:
    """Collective. How many edges these distinct vertices have, on all ranks."""
    if len(vertices) == view.plan.vertices and not view.is_dynamic:
        return view.plan.comm.total(len(view.targets))
    sums = parallel.sliced(lambda some: int(arrays.take(view.degrees, some).sum()), vertices)
    return view.plan.comm.total(sum(sums))


def columns_of(parts: Sequence[Sequence[Array]]) -> list[Array]:
    """Given some arrays from each piece, the first ones joined, the second ones, and so on."""
    return [parallel.concatenate(column) for column in zip(*parts, strict=True)]


def _labels(self: Primitive, name: str, given: Any) -> Array:
    labels: Array = checks.per_slot(changed=True)(self, name, given)
    if labels.dtype.kind not in "iu" or labels.itemsize < 4:
        raise InputError(f"{name} must hold integers of 32 or 64 bits, not {labels.dtype}")
    if labels.min(initial=0) < -1:
        raise InputError(f"{name} must be 0 or more, or -1 for none, not {labels.min()}")
    return labels


class Votes(Primitive):
    """Moves vertices to the commonest label among the ends of their edges. Collective.

    Args:
        view: The edges, from `graph.view`.
        weights: The votes of each edge of the view; by default one.

    Example:
        >>> class OneRound(bsp.Program):
        ...     value = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         view, everyone = self.graph.view("both"), np.arange(len(self.value))
        ...         votes, labels = bsp.Votes(view), view.plan.extended(self.graph.keys.copy())
        ...         movers = votes.vote(labels, everyone)
        ...         self.next_voters, self.value = votes.wake(labels, movers), labels[everyone]
        ...         return 0
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])
        >>> bsp.run(OneRound(), graph).to_dict()
        {1: 2, 2: 1, 3: 1, 4: 3}
    """

    _takes_partial_rows = True

    @checked(weights=rules.edge_amounts)
    def __init__(self, view: View, weights: Floats | None = None) -> None:
        self._view, self._weights = view, weights
        self._woken = SlotSet(view.plan.slots, (view.hubs or view.plan).vertices)
        self._hubs = view.hubs and HubVotes(view, weights)

    @checked(
        labels=_labels,
        voters=rules.vertex_set,
        keys=optional(per_vertex(np.int64)),
        salt=rules.salt,
    )
    def vote(
        self, labels: Array, voters: Locals, keys: Keys | None = None, salt: int = 0
    ) -> Locals:
        """Move the voters all at once.

        Args:
            labels: An integer from 0 up for each slot, or -1 for no label. It changes in place,
                on all ranks.
            voters: Own vertices.
            keys: Without them, the smallest label wins a tie. With `graph.keys`, a voter keeps its
                own label on a tie, and other ties go by a hash of the salt, the key and the label.
            salt: Another one breaks those ties another way.

        Returns:
            The voters whose label changed.
        """
        view, plan, codes = self._view, self.plan, arrays.bits(labels)
        given = view.starts, view.stops, view.targets, self._weights, codes
        if self._hubs:
            is_hub = arrays.take(self._hubs.is_hub, voters)
            moved_hubs, hubs_choices = self._hubs.vote(codes, voters[is_hub], keys, salt)
            voters = arrays.compress(voters, ~is_hub)
        listed, choices = np.empty_like(voters), np.empty(len(voters), codes.dtype)

        def choose(at: slice) -> slice:
            count = votes.vote(*given, voters[at], keys, salt, listed[at], choices[at])
            return slice(at.start, at.start + count)

        chosen = threads.each(choose, cut_list(view, voters))
        threads.each(lambda at: indexing.put(choices[at], listed[at], codes), chosen)
        movers = parallel.concatenate([listed[at] for at in chosen])
        if plan.comm.size > 1:
            moved, vertices = plan.comm.totals([len(movers), plan.vertices])
            plan.broadcast(labels, None if SEND_ALL_SHARE * moved > vertices else movers)
        if view.hubs:
            codes[moved_hubs], movers = hubs_choices, np.r_[movers, moved_hubs]
            view.hubs.broadcast(labels, moved_hubs)
        return movers

    @checked(labels=_labels, movers=own_vertices, waiting=optional(own_vertices))
    def wake(self, labels: Array, movers: Locals, waiting: Locals | None = None) -> Locals:
        """Choose the next voters.

        Args:
            labels: As `vote` left them.
            movers: What `vote` returned.
            waiting: Own vertices that are to vote in any case.

        Returns:
            The own vertices that a mover points to and differs from, and any that are `waiting`.
            After many moves, it simply returns all own vertices.
        """
        view, plan, woken = self._view, self.plan, self._woken
        movers = view.rows_of(movers)
        if WAKE_ALL_SHARE * edges_of(view, movers) > view.total_edges:
            return arrays.positions(woken.vertices)
        given = view.starts, view.stops, view.targets, arrays.bits(labels)
        for slots in on_rows(view, lambda some: votes.dissenters(*given, some), movers):
            woken.add(slots)
        woken.add(plan.to_owners(woken.members)[0])
        if view.hubs:
            woken.add(view.hubs.to_owners(woken.members[woken.members < plan.vertices])[0])
        if waiting is not None:
            woken.add(waiting)
        return woken.drain()
