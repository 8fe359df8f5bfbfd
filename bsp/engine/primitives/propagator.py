"""Sending values along edges, and combining those that reach one vertex.

A small frontier *pushes* along its own edges, and only the ghosts that it reaches are exchanged.
From a large one the recipients *pull*: through tiles, or along their rows of a transpose.
Source: Shun and Blelloch, "Ligra" (2013); Zhu, Chen, Zheng and Ma, "Gemini" (2016).
"""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from bsp.engine.checked import calls
from bsp.engine.primitives import checks
from bsp.engine.primitives.checks import Primitive, checked, optional
from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, combining, messages, parallel, routing
from bsp.kernels.primitives.combiners import MIN_WITH_SENDER, Combiner
from bsp.kernels.types import Array, Flags, Floats, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan
from bsp.partition.runtime import memory

# Costs, in edges of a tile: of pushing along an edge, of pulling along one in a row of the
# transpose, and of each vertex when rows pull.
PUSH_COST, ROW_COST, VERTEX_COST = 12, 4, 16
SCAN_SHARE = 64  # if more than one in so many slots are reached, a scan lists them, and no sort


def _values(self: "Propagator", name: str, given: Any) -> Array:
    """Those of the ghosts may follow, and are not read."""
    own, values = self.plan.vertices * self.lanes, np.asarray(given, order="C")
    if not np.can_cast(values.dtype, self.dtype, "no" if values.ndim else "same_kind"):
        raise InputError(f"{name} must be {self.dtype}, not {values.dtype}")
    if not values.ndim:
        return np.full((1, *self.row), values, self.dtype)
    if values.shape not in ((own, *self.row), (self.plan.slots * self.lanes, *self.row)):
        raise InputError(
            f"{name} must have an entry for each own vertex, which makes the shape "
            f"{(own, *self.row)}, not {values.shape}"
        )
    return values[:own]


def _frontier(self: "Propagator", name: str, given: Any) -> Locals:
    own = calls.local_numbers(name, given, self.plan.vertices * self.lanes, "own vertices")
    if np.all(own[1:] > own[:-1]):
        return own
    own = np.sort(own)  # far faster than np.unique
    return own.compress(np.r_[True, own[1:] != own[:-1]])


def _mask(self: "Propagator", name: str, given: Any) -> Array:
    has_ghosts = np.size(given) == self.plan.slots * self.lanes
    length = self.lanes * (self.plan.slots if has_ghosts else self.plan.vertices)
    if (mask := calls.changed_array(name, given, length, "own vertex or slot")).dtype != bool:
        raise InputError(f"{name} must be bool, not {mask.dtype}")
    return mask


def _transpose(self: "Propagator", name: str, given: Any) -> View:
    pairs = ("out", "in"), ("in", "out"), ("both", "both")
    if (self._facts["the view"], getattr(given, "direction", None)) not in pairs:  # type: ignore[index]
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

    @checked(
        dtype=checks.dtype_of(np.float64, np.int64, np.float32, np.longdouble),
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
        self._nothing, self._merge = np.full((1, *self.row), self.identity, dtype), int(combiner)
        if senders is not None:
            self._nothing, self._merge = np.full((1, 2), self.identity, dtype), MIN_WITH_SENDER
            self._nothing.view(np.int64)[0, 1] = np.iinfo(np.int64).max
            self._pairs = senders.repeat(2).reshape(-1, 2).view(dtype)
        plan = self._cells = self.plan  # what is exchanged: slots, in each of the lanes
        if lanes > 1:
            shared = (plan.shared[:, None] * np.uint32(lanes) + arrays.positions(lanes)).ravel()
            self._cells = Plan(self.comm, plan.vertices * lanes, shared, plan.shared_counts * lanes)
        self._inbox = np.empty((self._cells.slots, *self._nothing.shape[1:]), dtype)
        self._marked = np.zeros(self._cells.slots, np.uint8)
        self._used: Locals | None = None  # the inbox's entries that hold something; None for all

    def _refuse_misfits(self) -> None:
        is_plain, is_weighted = not self.row and self.lanes == 1, self.weights is not None
        keeps = self.senders is not None
        can_keep = is_plain and self.combiner is Combiner.MIN and self.dtype.itemsize == 8
        for is_wrong, message in [
            (is_weighted and self.dtype.kind != "f", "weights need values that are floats"),
            (self.adds and not is_weighted, "operation needs weights"),
            (
                keeps and not can_keep,
                "senders need Combiner.MIN, of single float64 or int64 values",
            ),
            (
                self.transpose is not None and (is_weighted or keeps or not is_plain),
                "transpose serves only without weights, width, lanes and senders",
            ),
            (
                self.lanes > 1 and self.comm.total(self.plan.slots * self.lanes >= 2**32),
                "lanes times a rank's slots must be below 2^32",
            ),
        ]:
            if is_wrong:
                raise InputError(f"{type(self).__name__}: {message}")

    @checked(values=_values, frontier=_frontier, mask=optional(_mask), once=checks.flag)
    def propagate(
        self, values: Array | float, frontier: Locals, mask: Array | None = None, once: bool = False
    ) -> tuple[Locals, Array]:
        """Send from the frontier. Return the own vertices that were reached, and their messages.

        Args:
            values: One for each own vertex, or a number that all send.
            frontier: The own vertices that send. Both lists ascend.
            mask: Flags for the own vertices that may be reached, or for all slots.
            once: Clear the flags of those that are.
        """
        if once and mask is None:
            raise InputError(f"{type(self).__name__}.propagate: once needs a mask")
        values, flags = (
            self._outbox(values, frontier),
            None if mask is None else mask.view(np.uint8),
        )
        firsts = routing.number_edges(self.view.starts, self.view.stops, frontier, self.lanes)
        self._clear()
        closing = flags if once else None
        reached = self._pull_rows(values, frontier, int(firsts[-1]), mask)
        if reached is None:
            reached = self._push(values, frontier, firsts, flags, closing)
        return reached, self._shown(self._drain(reached, closing))

    @checked(values=_values, frontier=optional(_frontier))
    def spread(self, values: Array, frontier: Locals | None = None) -> tuple[Array, Locals | None]:
        """Send from the frontier, or with None on every rank from all own vertices.

        Return each own vertex's message, or the identity, in an array that the next call reuses.
        Also return the vertices that were reached, or None if so many sent that none are listed.
        """
        view, own, values = self.view, self._cells.vertices, self._outbox(values, frontier)
        values = values.copy() if np.may_share_memory(values, self._inbox) else values
        if frontier is None and self._can_tile:
            return self._pull_tiles(values), None
        frontier = arrays.positions(own) if frontier is None else frontier
        firsts = routing.number_edges(view.starts, view.stops, frontier, self.lanes)
        # In a tile all vertices send, so the identity must stay itself along an edge.
        is_neutral = self.weights is None or (self.combiner is Combiner.SUM and not self.adds)
        if (
            self._can_tile
            and is_neutral
            and PUSH_COST * self.comm.total(firsts[-1]) > view.total_edges
        ):
            return self._pull_tiles(self._alone(values, frontier, own)), None
        self._clear()
        self._used = self._push(values, frontier, firsts, None, None)
        arrays.fill(self._marked, self._used, 0)
        return self._shown(self._inbox[:own]), self._used.copy()

    def frontier_of(self, values: Array, senders: float) -> Locals | None:
        """For `spread`, given how many values on all ranks are not the identity."""
        is_few = PUSH_COST * senders <= self._vertices
        return arrays.where(values != self.identity) if is_few else None

    def build_tiles(self) -> None:
        """Do now what the first `spread` from many vertices would."""
        if self._can_tile and "_tiled_weights" not in vars(self):
            size = 4 * ("tiles" not in vars(self.view)) + 8 * (self.weights is not None)
            memory.require(self.comm, size * len(self.view.targets), "indexing the edges")
            tiles = self.view.tiles
            self._tiled_weights = None if self.weights is None else tiles.arrange(self.weights)

    @property
    def _can_tile(self) -> bool:
        return not self.view.is_dynamic and self.lanes == 1 and self.senders is None

    @cached_property
    def _vertices(self) -> int:
        return self.comm.total(self.plan.vertices)

    def _outbox(self, values: Array | float, frontier: Locals | None) -> Array:
        if not isinstance(values, np.ndarray):
            values = np.full((1, *self.row), values, self.dtype)
        if self.senders is None:
            return values
        pairs, some = self._pairs, slice(None) if frontier is None else frontier
        pairs[some, 0] = values if len(values) == 1 else values[some]
        return pairs

    def _shown(self, rows: Array) -> Array:
        record = [("value", self.dtype), ("sender", np.int64)]
        return rows if self.senders is None else rows.view(record).ravel()

    def _clear(self) -> None:
        if self._used is None:
            parallel.sliced(lambda some: np.copyto(some, self._nothing), self._inbox)
        elif len(self._used):
            self._drain(self._used, None)
        self._used = self._marked[:0].view(np.uint32)

    def _drain(self, cells: Locals, closing: Flags | None) -> Array:
        taken = np.empty((len(cells), *self._inbox.shape[1:]), self.dtype)
        inbox = self._inbox, self._nothing, self._marked, closing
        parallel.sliced(lambda some, out: routing.drain(some, *inbox, out), cells, taken)
        return taken

    def _push(
        self,
        values: Array,
        frontier: Locals,
        firsts: Offsets,
        mask: Flags | None,
        closing: Flags | None,
    ) -> Locals:
        view, plan, into = self.view, self._cells, (self._merge, self._inbox, self._marked)
        edges = view.starts, view.targets, self.weights, frontier, firsts, self.lanes

        def send(start: int, stop: int) -> tuple[Locals, Array]:
            targets, sent, weights = routing.expand(*edges, values, mask, start, stop)
            if weights is not None:
                numbers = (sent if self.senders is None else sent[:, 0]).T
                with np.errstate(all="ignore"):
                    (np.add if self.adds else np.multiply)(numbers, weights, out=numbers)
            return targets, sent

        found = messages.deliver(send, int(firsts[-1]), *into)
        if self.comm.size > 1:
            ghosts = self._listed(found, plan.vertices, plan.slots)
            vertices, items = plan.to_owners(ghosts, self._items(self._inbox))
            self._drain(ghosts, closing)

            def receive(start: int, stop: int) -> tuple[Locals, Array]:
                some, arrived = vertices[start:stop], self._rows(items[start:stop])
                if mask is None:
                    return some, arrived
                passes = mask.view(bool).take(some)
                return some.compress(passes), arrived.compress(passes, axis=0)

            found += messages.deliver(receive, len(vertices), *into)
        return self._listed(found, 0, plan.vertices)

    def _listed(self, found: list[Locals], first: int, stop: int) -> Locals:
        """The marked cells from `first` to `stop`, in rising order."""
        if SCAN_SHARE * sum(map(len, found)) > len(self._marked):
            cells = arrays.where(self._marked[first:stop].view(bool))
            return cells + np.uint32(first) if first else cells
        cells = np.concatenate(found)
        if self.comm.size > 1:
            cells = cells.compress(cells >= first if first else cells < stop)
        cells.sort()
        return cells

    def _items(self, rows: Array) -> Array:
        """Each row as one item, for an exchange."""
        return rows if rows.ndim == 1 else rows.view(f"V{self._nothing.nbytes}").ravel()

    def _rows(self, items: Array) -> Array:
        return items.view(self.dtype).reshape(-1, *self._inbox.shape[1:])

    def _alone(self, values: Array, frontier: Locals, length: int) -> Array:
        """The frontier's values, and the identity for all others."""
        outbox = np.empty((length, *self.row), self.dtype)
        parallel.sliced(lambda some: some.fill(self.identity), outbox)
        items = self._items(values)
        sent = items.repeat(len(frontier)) if len(items) == 1 else arrays.take(items, frontier)
        arrays.put(sent, frontier, self._items(outbox), distinct=True)
        return outbox

    def _pull_tiles(self, values: Array) -> Array:
        self.build_tiles()
        plan, inbox, self._used = self.plan, self._inbox, None
        values = values if len(values) == plan.vertices else values.repeat(plan.vertices, axis=0)
        weighing = self._tiled_weights, self.adds
        self.view.tiles.pull(values, *weighing, self.combiner, self.identity, inbox)
        arrived = self._rows(plan.collect(self._items(inbox)))
        messages.combine(arrived, plan.shared, self.combiner, inbox)
        return inbox[: plan.vertices]

    def _pull_rows(
        self, values: Array, frontier: Locals, edges: int, mask: Array | None
    ) -> Locals | None:
        """If that is cheaper than a push, let the vertices that may be reached look for the
        frontier, and return those that find it. Source: Beamer, Asanovic and Patterson (2012)."""
        if (view := self.transpose) is None:
            return None
        edges, own = self.comm.total(edges), view.plan.vertices
        if (budget := PUSH_COST * edges - VERTEX_COST * self._vertices) <= 0:
            return None
        rows = arrays.positions(own) if mask is None else arrays.where(mask[:own])
        firsts = routing.number_edges(view.starts, view.stops, rows, 1)
        sent = values if len(values) == 1 else arrays.take(values, frontier)
        ends = self.comm.gather_items([sent.min(), sent.max()] if len(sent) else [])
        low, high = np.min(ends), np.max(ends)
        best, worst = (low, high) if self.combiner is Combiner.MIN else (high, low)
        searchers, steps = self.comm.totals([len(rows), firsts[-1]])
        if best == worst and self.combiner is not Combiner.SUM:  # the first find ends a search
            steps = min(steps, searchers * view.total_edges // edges)
        # Only the message shows that a vertex was reached, so each value must beat the identity.
        shows = worst < self.identity if self.combiner is Combiner.MIN else worst > self.identity
        if ROW_COST * steps >= budget or not shows:
            return None
        view.plan.broadcast(outbox := self._alone(values, frontier, view.plan.slots))
        bounds = np.array([self.identity, best], self.dtype)
        rest = outbox, self.combiner, bounds, self._inbox, self._marked
        threads.each(
            lambda some: combining.pull_rows(view.offsets, view.targets, rows[some], *rest),
            threads.cut_rows(firsts),
        )
        return arrays.where(self._marked[:own].view(bool))


class Spreader(Propagator):
    """Another name for `Propagator`."""
