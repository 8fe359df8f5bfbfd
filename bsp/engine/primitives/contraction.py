"""Contracting a graph: the vertices of each label become one vertex."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bsp.engine.checked.partition import CheckedGraph
from bsp.engine.primitives.checks import Primitive, checked, per_vertex
from bsp.engine.primitives.communities import Communities
from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.reductions import flags_of
from bsp.engine.primitives.rules import edge_amounts, graph_of_view
from bsp.engine.primitives.votes import columns_of
from bsp.graph.data import GraphData, Schema
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.modularity import LabelledRows
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.plan import Plan
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm

SHARES = 32  # so that no thread is left alone with one large label


def _labels(self: Primitive, name: str, given: Any) -> Any:
    return per_vertex(np.int64)(self, name, given.labels if type(given) is Communities else given)


class Contraction(Primitive):
    """Merges the vertices of each label, and adds up the edges between two labels. Collective.

    Args:
        view: The edges, from `graph.view`.
        graph: The program's graph.
        labels: For each own vertex, the key of any vertex. Or a `Communities`, for its labels.
        weights: One for each edge of the view; by default 1.

    Attributes:
        graph: A directed graph, whose vertices are those that the labels name.
        weights: One for each edge of `graph.view("out")`. An undirected edge counts from both its
            ends, and so does a loop. An edge of weight 0 is left out.
        kept: The old own vertex that names each new one.
        owners: Reaches, in the new graph, the vertex that each old own vertex has become.

    Example:
        >>> class Groups(bsp.Program):
        ...     value = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         labels = np.where(self.graph.keys < 3, 1, 3)
        ...         merged = bsp.Contraction(self.graph.view("both"), self.graph, labels)
        ...         self.value[:] = merged.graph.num_vertices
        ...         return 0
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])
        >>> bsp.run(Groups(), graph).to_dict()
        {1: 2, 2: 2, 3: 2, 4: 2}
    """

    @checked(graph=graph_of_view, labels=_labels, weights=edge_amounts)
    def __init__(
        self, view: View, graph: GraphData, labels: Keys | Communities, weights: Array | None = None
    ) -> None:
        comm = graph.comm
        owners = labels.owners() if isinstance(labels, Communities) else Owners(graph, labels)
        self.kept = kept = arrays.where(flags_of(owners.vertices, len(graph.keys)))
        arrays.put(arrays.positions(len(kept)), kept, numbers := np.empty_like(graph.keys, "u4"))
        self.owners = owners.renumbered(numbers)
        # A *node* is a new vertex's place among those of all ranks.
        firsts = arrays.starts_of(np.array(comm.gather(len(kept))))
        seen = own = np.arange(*firsts[comm.rank : comm.rank + 2])
        places = self.owners.vertices
        if comm.size > 1:
            seen, places = _ranked(view.plan.extended(self.owners.fetch(own)))
        # Each rank merges the rows that it has. Then each owner merges the parts of its new rows.
        is_narrow = weights is None and self._facts is None and view.total_edges < 2**31
        dtype = np.dtype("u4" if is_narrow else "f8") if weights is None else weights.dtype
        merge = partial(_merged, comm, dtype)
        sources, lengths, targets, sums = merge(
            (view.offsets, view.targets, weights, places),
            len(seen),
            places[: len(graph.keys)],
            len(seen),
            doubles_loops=not graph.schema.directed,
        )
        plan, slots = Plan(comm, len(own), kept[:0], 0 * firsts[1:]), arrays.positions(len(own))
        if comm.size > 1:
            sources = arrays.take(seen, sources)
            bounds = sources.searchsorted(firsts)
            ends = arrays.starts_of(lengths)[bounds]
            sums = _send_runs(comm, ends, sums)
            seen, targets = _ranked(_send_runs(comm, ends, arrays.take(seen, targets)))
            lengths = _send_runs(comm, bounds, lengths)
            sources = (_send_runs(comm, bounds, sources) - firsts[comm.rank]).astype(np.uint32)
            plan, slots = _plan_for(comm, firsts, seen)
        if comm.size > 1 or len(sources) > len(own):
            rows = arrays.starts_of(lengths), targets, sums, slots
            _, lengths, targets, sums = merge(rows, plan.slots, sources, len(own), shares=1)
        stored, keys = View(arrays.starts_of(lengths), targets, plan), arrays.take(graph.keys, kept)
        none, size = pl.DataFrame(), int(firsts[-1])
        merged = GraphData(comm, graph.ids, Schema(), keys, stored, none, none, size)
        shown: Any = merged if self._facts is None else CheckedGraph(merged)
        self.graph: Any = shown
        self.weights: Array = sums
        if self._facts is not None:
            self.owners = Owners(shown, self.owners.fetch(keys))


def _send_runs(comm: Comm, bounds: Offsets, items: Array) -> Array:
    """Send the items from bounds[r] to bounds[r + 1] to rank r."""
    return comm.exchange(items, counts := np.diff(bounds), comm.swap_counts(counts))


def _ranked(nodes: Keys) -> tuple[Keys, Locals]:
    """The distinct nodes in order, and the place of each node among those."""
    numbering, numbers = arrays.numbered(nodes)
    order = numbering.keys().argsort().astype(np.uint32)
    return numbering.keys()[order], arrays.take(arrays.inverse(order), numbers, numbers)


def _plan_for(comm: Comm, firsts: Offsets, seen: Keys) -> tuple[Plan, Locals]:
    """The plan of a rank whose edges point to these sorted nodes, and the slot of each."""
    first, stop = firsts[comm.rank : comm.rank + 2].tolist()
    is_ghost = (seen < first) | (seen >= stop)
    ghosts = seen[is_ghost]
    incoming = comm.swap_counts(counts := np.diff(ghosts.searchsorted(firsts)))
    shared = (comm.exchange(ghosts, counts, incoming) - first).astype(np.uint32)
    slots = np.where(is_ghost, stop - first - 1 + is_ghost.cumsum(), seen - first)
    return Plan(comm, stop - first, shared, incoming), slots.astype(np.uint32)


def _merged(
    comm: Comm,
    dtype: np.dtype[Any],
    rows: tuple[Offsets, Locals, Array | None, Locals],
    label_count: int,
    groups: Locals,
    size: int,
    doubles_loops: bool = False,
    shares: int = SHARES,
) -> list[Array]:
    """One row for each group, or several if it spans a whole one of so many shares of the edges.

    `rows` are as for `LabelledRows`. Returns the new groups, lengths, labels and weights.
    """
    sort = CountingSort(groups, size)
    order, starts, names = sort.order(), sort.starts, arrays.positions(size)
    edges = arrays.starts_of(arrays.take(arrays.lengths_of(rows[0]), order))
    cuts = np.array([piece.start for piece in threads.cut_rows(edges, most=shares)][1:], np.int64)
    cut_groups = groups[order[cuts]].astype(np.int64)
    if (is_large := cut_groups[1:] == cut_groups[:-1]).any():
        large = cut_groups[1:][is_large]
        starts = np.insert(starts, large + 1, cuts[1:][is_large])
        names = np.insert(names, large, large)

    scratch = threads.Scratch(lambda: LabelledRows(*rows))

    def merge(ends: Offsets, runs: slice) -> tuple[Offsets, Locals, Array]:
        some = starts[runs.start : runs.stop + 1]
        return scratch.own.merge(order, some, ends, label_count, doubles_loops, dtype)

    parts = csr.by_rows(merge, arrays.take(edges, starts.astype(np.uint32)))
    memory.require(comm, sum(x.nbytes for part in parts for x in part), "contracting the graph")
    return [names, *columns_of(parts)]
