"""Sending values along edges, and combining those that reach one vertex.

A small frontier *pushes* along its own edges, and only the ghosts that it reaches are exchanged.
From a large one the recipients *pull*: through tiles, or along their rows of a transpose.
Source: Shun and Blelloch, "Ligra" (2013); Zhu, Chen, Zheng and Ma, "Gemini" (2016).
"""

from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from bsp.engine.checked import calls
from bsp.engine.frontier import number_edges
from bsp.engine.primitives import checks, rules, sending
from bsp.engine.primitives.checks import Primitive, checked, optional
from bsp.engine.primitives.inbox import Inbox, in_lanes
from bsp.engine.primitives.tiled import Rule, TiledEdges
from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, cascades, combining, parallel, routing
from bsp.kernels.primitives.combiners import MIN_WITH_SENDER, Combiner
from bsp.kernels.types import Array, Flags, Floats, Keys, Locals, Offsets
from bsp.partition.adjacency.indexes import Indexes
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan

# Costs, in edges of a tile: of pushing along an edge, of pulling along one in a row of the
# transpose, and of each vertex when rows pull.
PUSH_COST, ROW_COST, VERTEX_COST = 12, 4, 16
LEAST_PULL_DEGREE = 4  # on sparser graphs a pull gains less than it costs the ranks to agree on it
CASCADE_PIECES = 64  # the edges that a cascade follows between two barriers, in pieces
MORE_TYPES = np.float32, np.longdouble, np.uint8  # beside those of 64 bits


class Propagator(Primitive):
    """Sends vertices' values along their edges, and combines what arrives. Collective.

    Args:
        view: The edges, from `graph.view`.
        dtype: Of the values: `float64`, `int64`, `float32` or `longdouble`. With `MIN` or `MAX`
            it may be `uint8` too.
        combiner: How two messages to one vertex merge.
        weights: A number for each edge of the view, for values that are floats.
        operation: What an edge does to a value with its weight.
        width: A value is a row of so many numbers, which are combined one by one.
        lanes: So many searches run side by side. Wherever else a vertex v is listed or has an
            entry, the number v * lanes + lane then stands for v in one search.
        senders: A number for each own vertex, such as `graph.keys`. A message is then a record of
            the least `value` and its `sender`, the smallest one on a tie.
        transpose: The view in the opposite direction, along which `propagate` may pull.

    Example:
        >>> class SumOfSenders(bsp.Program):
        ...     value = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         edges = bsp.Propagator(self.graph.view("out"), np.int64, bsp.Combiner.SUM)
        ...         self.value[:], _ = edges.spread(self.graph.keys)
        ...         return 0
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])
        >>> bsp.run(SumOfSenders(), graph).to_dict()
        {1: 3, 2: 1, 3: 2, 4: 3}
    """

    _takes_partial_rows = True

    @checked(
        dtype=lambda _, name, given: calls.combined_type(name, given, *MORE_TYPES),
        combiner=checks.combiner,
        weights=optional(checks.per_edge(np.float64)),
        operation=checks.one_of("multiply", "add"),
        width=optional(checks.positive),
        lanes=checks.positive,
        senders=optional(checks.per_vertex(np.int64)),
        transpose=optional(sending.transpose),
    )
    def __init__(
        self,
        view: View,
        dtype: DTypeLike,
        combiner: Combiner,
        weights: Floats | None = None,
        *,
        operation: Literal["multiply", "add"] = "multiply",
        width: int | None = None,
        lanes: int = 1,
        senders: Keys | None = None,
        transpose: View | None = None,
    ) -> None:
        self.view, self.transpose, self.comm = view, transpose, view.plan.comm
        self.dtype, self.combiner = np.dtype(dtype), combiner
        self.weights, self.adds = weights, operation == "add"
        self.row, self.lanes, self.senders = (width,) if width else (), lanes, senders
        self.identity = combiner.no_message(self.dtype)
        self._refuse_misfits()
        nothing, merging = np.full((1, *self.row), self.identity, dtype), int(combiner)
        if senders is not None:
            nothing, merging = nothing.repeat(2)[None], MIN_WITH_SENDER
            nothing.view(np.int64)[0, 1] = np.iinfo(np.int64).max
        assert lanes == 1 or not view.hubs
        self._inbox = Inbox(in_lanes(self.plan, lanes), view.hubs, nothing, merging)
        self._can_tile = not view.is_dynamic and lanes == 1 and senders is None
        self._tiled: TiledEdges | None = None

    def _refuse_misfits(self) -> None:
        is_weighted, keeps = self.weights is not None, self.senders is not None
        can_keep = self.combiner is Combiner.MIN and self.dtype.itemsize == 8 and self.lanes == 1
        is_plain = not (is_weighted or keeps or self.row)
        for is_wrong, message in [
            (is_weighted and self.dtype.kind != "f", "weights need values that are floats"),
            (self.dtype == np.uint8 and self.combiner is Combiner.SUM, "SUM would overflow uint8"),
            (self.adds and not is_weighted, "operation needs weights"),
            (keeps and (self.row or not can_keep), "senders need MIN, of one float64 or int64"),
            (self.transpose and not is_plain, "transpose excludes weights, width and senders"),
        ]:
            if is_wrong:
                raise InputError(f"{type(self).__name__}: {message}")

    @checked(
        frontier=sending.frontier,
        values=sending.values,
        mask=optional(sending.mask),
        once=checks.flag,
    )
    def propagate(
        self, values: Array | float, frontier: Locals, mask: Array | None = None, once: bool = False
    ) -> tuple[Locals, Array]:
        """Send from the frontier, at a cost that follows its edges.

        Args:
            values: One for each own vertex, one for each in the frontier, or a number for all.
            frontier: The own vertices that send, in rising order.
            mask: Flags for the own vertices that may be reached, or for all slots.
            once: Clear the flags of the vertices that are reached.

        Returns:
            The own vertices that were reached, in rising order, and the message of each.

        Example:
            >>> class NextTo3(bsp.Program):
            ...     value = bsp.VertexState(np.int64, result=True)
            ...     def step(self, superstep):
            ...         edges = bsp.Propagator(self.graph.view("out"), np.int64, bsp.Combiner.MIN)
            ...         reached, messages = edges.propagate(7, np.flatnonzero(self.graph.keys == 3))
            ...         self.value[reached] = messages
            ...         return 0
            >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])
            >>> bsp.run(NextTo3(), graph).to_dict()
            {1: 7, 2: 0, 3: 0, 4: 7}
        """
        if once and mask is None:
            raise InputError(f"{type(self).__name__}.propagate: once needs a mask")
        sent, flags = self._sent(values, frontier), None if mask is None else mask.view(np.uint8)
        frontier, sent = self.view.with_delegates(frontier, sent)
        self._inbox.clear()
        firsts = number_edges(self.view, frontier, self.lanes)
        reached = self._pull_rows(sent, frontier, int(firsts[-1]), mask)
        if reached is None:
            reached = self._push(sent, frontier, firsts, flags, once)
        return reached, self._shown(self._inbox.drain(reached, flags if once else None))

    @checked(frontier=optional(sending.frontier), values=sending.values)
    def spread(self, values: Array, frontier: Locals | None = None) -> tuple[Array, Locals | None]:
        """Send from many vertices, or from all.

        Args:
            values: As for `propagate`.
            frontier: The own vertices that send. None, on every rank, means all of them.

        Returns:
            First, each own vertex's message or else the combiner's identity, in an array that the
            next call reuses. Second, the vertices that were reached, or None if so many sent that
            they are not listed.
        """
        view, inbox, own = self.view, self._inbox, self._inbox.vertices
        if frontier is None and self._can_tile:
            return self._tiles().pull(view.of_rows(self._sent(values, range(own)))), None
        frontier = arrays.positions(own) if frontier is None else frontier
        frontier, sent = view.with_delegates(frontier, self._sent(values, frontier))
        firsts = number_edges(view, frontier, self.lanes)
        may_pull = self._can_tile and self._keeps_identity
        if may_pull and PUSH_COST * self.comm.total(firsts[-1]) > view.total_edges:
            return self._tiles().pull(self._outbox(sent, frontier, view.plan.vertices)), None
        inbox.clear()
        inbox.used = self._push(sent, frontier, firsts, None, False)
        return self._shown(inbox.entries[:own]), inbox.used.copy()

    @checked(
        values=checks.per_vertex(np.int64, changed=True),
        frontier=rules.vertex_set,
        mask=checks.per_vertex(bool, changed=True),
        floor=optional(sending.floor),
    )
    def cascade(
        self, values: Array, frontier: Locals, mask: Array, floor: int | None = None
    ) -> tuple[Locals, Locals]:
        """Send from the frontier, and go on from those that it wakes while they are few.

        With `MIN` or `MAX`, a vertex wakes when a message beats its value, which it then takes.
        With `SUM`, each message takes 1 off a value, and a vertex wakes when that falls to `floor`.

        Args:
            values: An `int64` for each own vertex. It changes in place.
            frontier: The own vertices that send.
            mask: Flags for the own vertices that hear. With `SUM`, one that wakes loses its flag.
            floor: Only with `SUM`.

        Returns:
            The own vertices that woke, and those of them that have yet to send.

        Example:
            >>> class Smallest(bsp.Program):
            ...     value = bsp.VertexState(np.int64, result=True)
            ...     def step(self, superstep):
            ...         edges = bsp.Propagator(self.graph.view("out"), np.int64, bsp.Combiner.MIN)
            ...         self.value[:], waiting = self.graph.keys, np.arange(len(self.value))
            ...         hears = np.ones(len(self.value), bool)
            ...         while self.graph.comm.total(len(waiting)):
            ...             _, waiting = edges.cascade(self.value, waiting, hears)
            ...         return 0
            >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])
            >>> bsp.run(Smallest(), graph).to_dict()
            {1: 1, 2: 1, 3: 1, 4: 1}
        """
        counts, view = self.combiner is Combiner.SUM, self.view
        if self.dtype != np.int64 or self.row or self.lanes > 1 or self.senders is not None:
            raise InputError(f"{type(self).__name__}.cascade needs one plain int64 for a vertex")
        if counts == (floor is None):
            raise InputError(f"{type(self).__name__}.cascade: SUM, and only SUM, needs a floor")
        bare = Propagator.propagate.__wrapped__  # type: ignore[attr-defined]
        reached, messages = bare(self, 1 if counts else values, frontier, mask)
        flags, rule = mask.view(np.uint8), (self.combiner, floor or 0)
        hear = partial(cascades.hear, values, flags, *rule)
        woken = parallel.concatenate(parallel.sliced(hear, reached, messages))
        if not 0 < len(woken) <= (widest := threads.PIECE_ITEMS // 2) or view.hubs:
            return woken, woken
        edges, state = (view.starts, view.stops, view.targets), (values, flags, self._inbox.marked)
        return cascades.run(*edges, *state, *rule, woken, self._queue, widest)

    def frontier_of(self, values: Array, senders: float) -> Locals | None:
        """For `spread`, given how many values on all ranks are not the identity.

        :meta private:
        """
        is_few = PUSH_COST * senders <= self._vertices
        return arrays.where(values != self.identity) if is_few else None

    def relay(self, values: Floats, rule: Rule, *state: Array | None) -> tuple[Floats, list[float]]:
        """`spread` from all own vertices and `map_vertices` in one. `rule` sets the next values.
        Return those, and the totals of its numbers. `values` is used up.

        :meta private:
        """
        return self._tiles().relay(values, rule, *state)

    def build_tiles(self, weight_indexes: Indexes | None = None) -> None:
        """Do now what the first `spread` from many vertices would.

        :meta private:
        """
        if self._can_tile:
            self._tiles(weight_indexes)

    def _tiles(self, kept: Indexes | None = None) -> TiledEdges:
        if self._tiled is None:
            weighing = self.weights, self.adds, kept or Indexes()
            self._tiled = TiledEdges(self.view, self._inbox, *weighing)
        return self._tiled

    @cached_property
    def _queue(self) -> Locals:
        return np.empty((CASCADE_PIECES + 1) * threads.PIECE_ITEMS, np.uint32)

    @cached_property
    def _keeps_identity(self) -> bool:
        """Whether it stays itself along every edge, as it must in a tile, where all send."""
        if self.weights is None or self.combiner is not Combiner.SUM or self.adds:
            return self.weights is None
        # Zero times inf is NaN. The built-ins have refused such weights.
        return self._facts is None or not self.comm.total(not np.isfinite(self.weights).all())

    @cached_property
    def _vertices(self) -> int:
        return self.comm.total(self._inbox.vertices)

    @cached_property
    def _pulled_view(self) -> View | None:
        is_dense = self.transpose and self.view.total_edges >= LEAST_PULL_DEGREE * self._vertices
        return self.transpose if is_dense and not self.view.hubs else None

    @cached_property
    def _transposed_plan(self) -> Plan:
        assert self.transpose is not None
        plan = self.transpose.plan
        return self._inbox.plan if plan is self.plan else in_lanes(plan, self.lanes)

    def _sent(self, values: Array | float, frontier: Any) -> Array:
        """A value for each in the frontier, with any sender beside it."""
        if not isinstance(values, np.ndarray) or len(values) == 1:
            values = np.full((len(frontier), *self.row), values, self.dtype)
        elif len(values) != len(frontier):
            values = values.take(frontier, axis=0) if self.row else arrays.take(values, frontier)
        elif np.may_share_memory(values, self._inbox.entries):
            values = values.copy()
        if self.senders is None:
            return values
        return np.column_stack([values, arrays.take(self.senders, frontier).view(self.dtype)])

    def _shown(self, rows: Array) -> Array:
        record = [("value", self.dtype), ("sender", np.int64)]
        return rows if self.senders is None else rows.view(record).ravel()

    def _outbox(self, sent: Array, frontier: Locals, length: int) -> Array:
        """The frontier's values in their places, and the identity in all others."""
        outbox = np.empty((length, *self.row), self.dtype)
        parallel.sliced(lambda some: some.fill(self.identity), outbox)
        parallel.sliced(outbox.__setitem__, frontier, sent)
        return outbox

    def _push(
        self, sent: Array, frontier: Locals, firsts: Offsets, mask: Flags | None, once: bool
    ) -> Locals:
        edges = self.view.starts, self.view.targets, self.weights, frontier, firsts, self.lanes

        def send(start: int, stop: int) -> tuple[Locals, Array]:
            targets, messages, weights = routing.expand(*edges, sent, mask, start, stop)
            if weights is not None:
                numbers = (messages if self.senders is None else messages[:, 0]).T
                with np.errstate(all="ignore"):
                    (np.add if self.adds else np.multiply)(numbers, weights, out=numbers)
            return targets, messages

        return self._inbox.deliver(send, int(firsts[-1]), mask, once)

    def _pull_rows(
        self, sent: Array, frontier: Locals, edges: int, mask: Array | None
    ) -> Locals | None:
        """If that is cheaper than a push, let the vertices that may be reached look for the
        frontier, and return those that find it. Source: Beamer, Asanovic and Patterson (2012)."""
        if (view := self._pulled_view) is None:
            return None
        edges, inbox, own = self.comm.total(edges), self._inbox, self._inbox.plan.vertices
        if (budget := PUSH_COST * edges - VERTEX_COST * self._vertices) <= 0:
            return None
        rows = arrays.positions(own) if mask is None else arrays.where(mask[:own])
        firsts = number_edges(view, rows, self.lanes)
        bounds = parallel.sliced(lambda some: (some.min(), some.max()), sent) if len(sent) else []
        low, high = np.min(bounds := self.comm.gather_items(bounds)), np.max(bounds)
        best, worst = (low, high) if self.combiner is Combiner.MIN else (high, low)
        searchers, steps = self.comm.totals([len(rows), firsts[-1]])
        if best == worst and self.combiner is not Combiner.SUM:  # the first find ends a search
            steps = min(steps, searchers * self.lanes * view.total_edges // edges)
        # Only the message shows that a vertex was reached, so each value must beat the identity.
        shows = worst < self.identity if self.combiner is Combiner.MIN else worst > self.identity
        if ROW_COST * steps >= budget or not shows:
            return None
        plan = self._transposed_plan
        plan.broadcast(outbox := self._outbox(sent, frontier, plan.slots))
        ends = np.array([self.identity, best], self.dtype)
        into = outbox, self.combiner, ends, inbox.entries, inbox.marked

        def pull(some: slice) -> None:
            combining.pull_rows(view.offsets, view.targets, self.lanes, rows[some], *into)

        threads.each(pull, threads.cut_rows(firsts))
        return arrays.where(inbox.marked[:own].view(bool))


class Spreader(Propagator):
    """Another name for `Propagator`."""
