"""Sending values along edges, and combining those that reach one vertex.

A small frontier *pushes* along its own edges, and only the ghosts that it reaches are exchanged.
From a large one the recipients *pull*: through tiles, or along their rows of a transpose.
Source: Shun and Blelloch, "Ligra" (2013); Zhu, Chen, Zheng and Ma, "Gemini" (2016).
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from bsp.engine.checked import calls
from bsp.engine.primitives import checks
from bsp.engine.primitives.checks import Primitive, checked, optional
from bsp.engine.primitives.inbox import Inbox
from bsp.engine.primitives.vertices import summed
from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, combining, parallel, routing
from bsp.kernels.primitives.combiners import MIN_WITH_SENDER, Combiner
from bsp.kernels.primitives.pushing import SmallPush
from bsp.kernels.primitives.tiles import Tiles
from bsp.kernels.types import Array, Flags, Floats, Keys, Locals, Offsets
from bsp.partition.adjacency.indexes import Index, Indexes
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan
from bsp.partition.runtime import memory

# Costs, in edges of a tile: of pushing along an edge, of pulling along one in a row of the
# transpose, and of each vertex when rows pull.
PUSH_COST, ROW_COST, VERTEX_COST = 12, 4, 16
LEAST_PULL_DEGREE = 4  # on sparser graphs a pull gains less than it costs the ranks to agree on it


def _frontier(self: "Propagator", name: str, given: Any) -> Locals:
    own = calls.local_numbers(name, given, self.plan.vertices * self.lanes, "own vertices")
    if np.all(own[1:] > own[:-1]):
        self._listed = len(own)
        return own
    own = np.sort(own)  # far faster than np.unique
    return own.compress(arrays.run_starts(own))


def _values(self: "Propagator", name: str, given: Any) -> Any:
    """Follows `_frontier`. Those of the ghosts may be there too, and are not read."""
    try:
        own, values = self.plan.vertices * self.lanes, np.asarray(given, order="C")
    except ValueError:  # rows of several lengths
        raise InputError(f"{name} must be an array or a number, not {calls.shown(given)}") from None
    if not values.ndim and values.dtype.kind == "u" and self.dtype.kind == "i" and values >= 2**63:
        raise InputError(f"{name} must fit int64, not {given}")
    lengths = own, self.plan.slots * self.lanes, vars(self).pop("_listed", own)
    if not np.can_cast(values.dtype, self.dtype, "no" if values.ndim else "same_kind"):
        raise InputError(f"{name} must be {self.dtype}, not {values.dtype}")
    if values.ndim and values.shape not in [(length, *self.row) for length in lengths]:
        raise InputError(
            f"{name} must have an entry for each own vertex, which makes the shape "
            f"{(own, *self.row)}, or for each in a frontier that ascends; not {values.shape}"
        )
    return values[:own] if values.ndim else np.full((1, *self.row), values, self.dtype)


def _mask(self: "Propagator", name: str, given: Any) -> Array:
    has_ghosts = np.size(given) == self.plan.slots * self.lanes
    length = self.lanes * (self.plan.slots if has_ghosts else self.plan.vertices)
    if (mask := calls.changed_array(name, given, length, "own vertex or slot")).dtype != bool:
        raise InputError(f"{name} must be bool, not {mask.dtype}")
    return mask


def _transpose(self: "Propagator", name: str, given: Any) -> View:
    pairs = [("out", "in"), ("in", "out"), ("both", "both")]
    ours: Any = self._facts
    if (ours["the view"], getattr(given, "direction", "")) not in pairs:
        raise InputError(f"{name} must be the graph's view in the opposite direction")
    return calls.inner(given)  # type: ignore[no-any-return]


class Propagator(Primitive):
    """Sends vertices' values along their edges, and combines what arrives. Collective.

    Args:
        view: The edges, from `graph.view`.
        dtype: Of the values: `float64`, `int64`, `float32` or `longdouble`.
        combiner: How two messages to one vertex merge.
        weights: A number for each edge of the view, for values that are floats.
        operation: What an edge does to a value with its weight.
        width: A value is a row of so many numbers, which are combined one by one.
        lanes: So many searches run side by side. Wherever else a vertex v is listed or has an
            entry, the number v * lanes + lane then stands for v in one search.
        senders: A number for each own vertex, such as `graph.keys`. A message is then a record of
            the least `value` and its `sender`, the smallest one on a tie.
        transpose: The view in the opposite direction, along which `propagate` may pull.
    """

    _listed: int  # the length of a frontier that ascends, from its rule to that of the values

    @checked(
        dtype=lambda _, name, given: calls.combined_type(name, given, np.float32, np.longdouble),
        combiner=checks.combiner,
        weights=optional(checks.per_edge(np.float64)),
        operation=checks.one_of("multiply", "add"),
        width=optional(checks.positive),
        lanes=checks.positive,
        senders=optional(checks.per_vertex(np.int64)),
        transpose=optional(_transpose),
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
        self._inbox = Inbox(_in_lanes(self.plan, lanes), nothing, merging)
        self._can_tile = not view.is_dynamic and lanes == 1 and senders is None

    def _refuse_misfits(self) -> None:
        is_weighted, keeps = self.weights is not None, self.senders is not None
        can_keep = self.combiner is Combiner.MIN and self.dtype.itemsize == 8 and self.lanes == 1
        is_plain = not (is_weighted or keeps or self.row)
        for is_wrong, message in [
            (is_weighted and self.dtype.kind != "f", "weights need values that are floats"),
            (self.adds and not is_weighted, "operation needs weights"),
            (keeps and (self.row or not can_keep), "senders need MIN, of one float64 or int64"),
            (self.transpose and not is_plain, "transpose excludes weights, width and senders"),
        ]:
            if is_wrong:
                raise InputError(f"{type(self).__name__}: {message}")

    @checked(frontier=_frontier, values=_values, mask=optional(_mask), once=checks.flag)
    def propagate(
        self, values: Array | float, frontier: Locals, mask: Array | None = None, once: bool = False
    ) -> tuple[Locals, Array]:
        """Send from the frontier. Return the own vertices that were reached, and their messages.

        Args:
            values: One for each own vertex, one for each in the frontier, or a number for all.
            frontier: The own vertices that send. Like the recipients, they ascend.
            mask: Flags for the own vertices that may be reached, or for all slots.
            once: Clear the flags of those that are.
        """
        if once and mask is None:
            raise InputError(f"{type(self).__name__}.propagate: once needs a mask")
        sent, flags = self._sent(values, frontier), None if mask is None else mask.view(np.uint8)
        self._inbox.clear()
        if (small := self._small_push) and (
            slots := small.send(frontier, sent, flags, threads.PIECE_ITEMS)
        ) is not None:
            arrived = self._inbox.plan.to_owners(slots, self._inbox.entries)
            return small.receive(*arrived, flags if once else None)
        firsts = self._number_edges(self.view, frontier)
        reached = self._pull_rows(sent, frontier, int(firsts[-1]), mask)
        if reached is None:
            reached = self._push(sent, frontier, firsts, flags, once)
        return reached, self._shown(self._inbox.drain(reached, flags if once else None))

    @checked(frontier=optional(_frontier), values=_values)
    def spread(self, values: Array, frontier: Locals | None = None) -> tuple[Array, Locals | None]:
        """Send from the frontier, or with None on every rank from all own vertices.

        Return each own vertex's message, or the identity, in an array that the next call reuses.
        Also return the vertices that were reached, or None if so many sent that none are listed.
        """
        view, inbox, own = self.view, self._inbox, self._inbox.plan.vertices
        if frontier is None and self._can_tile:
            return self._pull_tiles(self._sent(values, range(own))), None
        frontier = arrays.positions(own) if frontier is None else frontier
        sent = self._sent(values, frontier)
        firsts = self._number_edges(view, frontier)
        may_pull = self._can_tile and self._keeps_identity
        if may_pull and PUSH_COST * self.comm.total(firsts[-1]) > view.total_edges:
            return self._pull_tiles(self._outbox(sent, frontier, own)), None
        inbox.clear()
        inbox.used = self._push(sent, frontier, firsts, None, False)
        return self._shown(inbox.entries[:own]), inbox.used.copy()

    def frontier_of(self, values: Array, senders: float) -> Locals | None:
        """For `spread`, given how many values on all ranks are not the identity."""
        is_few = PUSH_COST * senders <= self._vertices
        return arrays.where(values != self.identity) if is_few else None

    def relay(
        self, values: Array, rule: Callable[..., Sequence[float]], *state: Array
    ) -> tuple[Array, list[float]]:
        """`spread` from all own vertices, and `map_vertices` while the messages are in the cache.

        `rule` takes a block of the messages, of the next values, which it sets, and of each array
        of `state`. Return the next values, and the totals of its numbers. `values` is used up.

        :meta private:
        """
        if self.comm.size > 1:  # no block is whole until the ghosts' messages have come
            sums, pieces = self._pull_tiles(values), threads.cut(len(values))
            blocks = [[x[at] for x in (sums, values, *state)] for at in pieces]
            return values, summed(self.comm, threads.each(lambda some: rule(*some), blocks))
        out, self._spare = self._spare, values

        def relay_block(block: tuple[int, slice]) -> Sequence[float]:
            sums = self._scratch.own[: len(out[block[1]])]
            self._pull_block(block[0], values, sums)
            return rule(sums, *(x[block[1]] for x in (out, *state)))

        return out, summed(self.comm, threads.each(relay_block, self._tiles.blocks()))

    def build_tiles(self, weight_indexes: Indexes | None = None) -> None:
        """Do now what the first `spread` from many vertices would. Keep the tiles' weights in these
        indexes, if they are the same for every job.

        :meta private:
        """
        if not self._can_tile or "_tiles" in vars(self):
            return
        view, weights = self.view, self.weights

        def tiles() -> Index:
            memory.require(self.comm, 4 * len(view.targets), "indexing the edges")
            return Tiles.of(view.offsets, view.targets, self.plan.slots)

        def tiled_weights() -> Index:
            assert weights is not None
            memory.require(self.comm, 8 * len(weights), "indexing the edges")
            return [self._tiles.arranged(view.offsets, view.targets, weights)]

        self._tiles, self._tiled_weights = Tiles(*view.indexes.get("tiles", tiles)), None
        if weights is not None:
            (self._tiled_weights,) = (weight_indexes or Indexes()).get("tiled", tiled_weights)

    @cached_property
    def _spare(self) -> Array:
        return np.empty(self.plan.vertices, self.dtype)

    @cached_property
    def _scratch(self) -> threads.Scratch[Array]:
        longest, dtype = np.diff(self._tiles.bounds).max(), self.dtype
        return threads.Scratch(lambda: np.empty(longest, dtype))

    @cached_property
    def _keeps_identity(self) -> bool:
        """Whether it stays itself along every edge, as it must in a tile, where all send."""
        if self.weights is None or self.combiner is not Combiner.SUM or self.adds:
            return self.weights is None
        # Zero times inf is NaN. The built-ins have refused such weights.
        return self._facts is None or not self.comm.total(not np.isfinite(self.weights).all())

    @cached_property
    def _vertices(self) -> int:
        return self.comm.total(self._inbox.plan.vertices)

    @cached_property
    def _pulled_view(self) -> View | None:
        is_dense = self.transpose and self.view.total_edges >= LEAST_PULL_DEGREE * self._vertices
        return self.transpose if is_dense else None

    @cached_property
    def _small_push(self) -> SmallPush | None:
        """For plain numbers, where the ranks need not first agree on a pull."""
        is_plain = self.weights is None and self.senders is None and not self.row
        fits = is_plain and self.dtype.itemsize >= 8
        fits = fits and self._pulled_view is None and not self.view.is_dynamic
        return SmallPush(self.view, self.lanes, self._inbox) if fits else None

    @cached_property
    def _transposed_plan(self) -> Plan:
        assert self.transpose is not None
        plan = self.transpose.plan
        return self._inbox.plan if plan is self.plan else _in_lanes(plan, self.lanes)

    def _number_edges(self, view: View, rows: Locals) -> Offsets:
        def number(some: Locals) -> Offsets:
            return routing.number_edges(view.starts, view.stops, some, self.lanes)

        if parallel.is_small(len(rows)):
            return number(rows)
        return arrays.starts_of(parallel.elementwise(lambda some: np.diff(number(some)), rows))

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

    def _pull_block(self, block: int, values: Array, sums: Array) -> None:
        sums.fill(self.identity)
        self._tiles.pull(block, values, self._tiled_weights, self.adds, self.combiner, sums)

    def _pull_tiles(self, values: Array) -> Array:
        self.build_tiles()
        if (inbox := self._inbox).used is not None:
            inbox.clear()  # its marks
        blocks = self._tiles.blocks()
        threads.each(lambda at: self._pull_block(at[0], values, inbox.entries[at[1]]), blocks)
        inbox.used = None
        inbox.reduce()
        return inbox.entries[: self.plan.vertices]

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
        firsts = self._number_edges(view, rows)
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


def _in_lanes(plan: Plan, lanes: int) -> Plan:
    """Collective. The plan that has a slot for each slot and lane."""
    if lanes == 1:
        return plan
    if plan.comm.total(plan.slots * lanes >= 2**32):
        raise InputError("lanes times a rank's slots must be below 2^32")
    shared = (plan.shared[:, None] * np.uint32(lanes) + arrays.positions(lanes)).ravel()
    return Plan(plan.comm, plan.vertices * lanes, shared, plan.shared_counts * lanes)


class Spreader(Propagator):
    """Another name for `Propagator`."""
