"""What each rank would hold of a graph on any number of ranks, counted exactly."""

from typing import NamedTuple

import numpy as np

from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, parallel
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency import hubs
from bsp.partition.adjacency.hubs import IS_HUB
from bsp.partition.adjacency.views import View
from bsp.partition.exchange import placement
from bsp.partition.exchange.placement import Partition, Placement


class Shares(NamedTuple):
    """Each array has a count for each rank."""

    vertices: Offsets
    stored: Offsets
    edges: Offsets  # in the view of the out-edges, which has an undirected one twice
    ghosts: Offsets  # in that view
    delegates: Offsets
    cut: int  # the edges that lie with only one of their ends, which those of a hub never do
    hubs: int


def of(graph: GraphData, by: Partition, ranks: int) -> Shares:
    """Collective."""
    graph, comm = graph.partial, graph.comm
    split = hubs.by_degrees(comm, graph.keys, graph.degrees(), graph.num_edges, ranks)
    placed, stored = Placement(), graph.stored
    if by == "range" and graph.num_edges:
        ends = ([run] for run in split.moved(*stored.at_ends(graph.slot_keys())))
        placed = placement.by_edges(comm, ranks, graph.schema.directed, *ends)
    codes = split.codes(graph.keys, placed, ranks)

    def by_rank(*runs: Locals) -> Offsets:
        return np.array(comm.totals(arrays.count(runs, ranks)))

    def holders(view: View, is_reversed: bool = False) -> Locals:
        def of_edges(at: slice) -> Locals:
            near, far = view.at_ends(slots, at)[:: -1 if is_reversed else 1]
            return hubs.holders(near, far, ranks)

        slots = view.extended(codes)
        return parallel.generated(of_edges, view.size, np.uint32)

    def count_cut(at: slice) -> int:
        near, far = stored.at_ends(slot_codes, at)
        return int(np.count_nonzero((near != far) & ((near | far) < IS_HUB)))

    slot_codes, homes = stored.extended(codes), placed.owners(graph.keys, ranks)
    cut = comm.total(sum(threads.each(count_cut, threads.cut(stored.size))))
    # A rank has a slot for each vertex that one of its edges points to, and for a hub at any end.
    incoming = graph.view("in")
    edges = by_rank(held := holders(incoming, is_reversed=True))
    pairs, is_hub = [_pairs(incoming, held, ranks)], codes >= IS_HUB
    counts = by_rank(held := holders(stored))
    if split.count and graph.schema.directed:
        pairs.append(_pairs(stored, held, ranks, stored.of_rows(is_hub)))
    del held
    vertices, holding = _on_owners(stored, pairs, is_hub)
    is_remote, of_hub = holding != arrays.take(homes, vertices), arrays.take(is_hub, vertices)
    slots = (by_rank(arrays.compress(holding, is_remote & x)) for x in (~of_hub, of_hub))
    return Shares(by_rank(homes), counts, edges, next(slots), next(slots), cut, split.count)


def _pairs(view: View, held: Locals, ranks: int, rows: Array | None = None) -> list[Locals]:
    """Each row, or each that is flagged, beside each rank that would hold some of its edges."""
    starts, holding = csr.distinct_rows(view.offsets, held, ranks)
    pairs = [arrays.positions(view.plan.vertices).repeat(np.diff(starts)), holding]
    return pairs if rows is None else [x[rows[pairs[0]]] for x in pairs]


def _on_owners(view: View, pairs: list[list[Locals]], is_hub: Array) -> list[Locals]:
    """The same for the own vertices, with each pair once."""
    rows, holding = map(parallel.concatenate, zip(*pairs, strict=True))
    if not view.hubs and len(pairs) == 1:
        return [rows, holding]
    may_repeat = np.r_[is_hub, np.ones(view.plan.vertices - len(is_hub), bool)]
    if view.hubs:
        may_repeat[view.hubs.shared] = True
    once = ~arrays.take(may_repeat, rows)
    some = [[x[(rows < len(is_hub)) & ~once] for x in (rows, holding)]]
    if view.hubs:
        some.append([*view.hubs.forward(rows[~once], holding[~once])])
    words: Keys = np.sort(np.concatenate([x.astype(np.int64) << 32 | y for x, y in some]))
    words = words[arrays.run_starts(words)]
    halves = (words >> 32).astype(np.uint32), words.astype(np.uint32)
    return [np.r_[x[once], y] for x, y in zip((rows, holding), halves, strict=True)]
