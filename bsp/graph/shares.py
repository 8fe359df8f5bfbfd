"""What each rank would hold of a graph on any number of ranks, counted exactly."""

from typing import NamedTuple

import numpy as np

from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, indexing, parallel
from bsp.kernels.types import Keys, Locals, Offsets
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
    graph, comm, stored = graph.partial, graph.comm, graph.partial.stored
    split = hubs.by_degrees(comm, graph.keys, graph.degrees(), graph.num_edges, ranks)
    placed = _ranges(graph, split, ranks) if by == "range" and graph.num_edges else Placement()
    codes, homes = split.codes(graph.keys, placed, ranks), placed.owners(graph.keys, ranks)
    slot_codes, is_hub = stored.extended(codes), codes >= IS_HUB

    def count_cut(at: slice) -> int:
        near, far = stored.at_ends(slot_codes, at)
        return int(np.count_nonzero((near != far) & ((near | far) < IS_HUB)))

    cut = comm.total(sum(threads.each(count_cut, threads.cut(stored.size))))
    # A rank has a slot for each vertex that one of its edges points to, and for a hub at any end.
    incoming = graph.view("in")
    if split.count:
        edges = arrays.count(held := _holders(incoming, codes, ranks, is_reversed=True), ranks)
        ghosts, pairs = _slots(incoming, held, codes, ranks)
        counts = arrays.count(held := _holders(stored, codes, ranks), ranks)
        if graph.schema.directed:
            starts, holding = csr.distinct_rows(stored.offsets, held, ranks)
            pairs += _pairs(stored, starts, holding, arrays.where(stored.of_rows(is_hub)))
    else:
        held = arrays.take(incoming.extended(codes), incoming.targets)
        ghosts, pairs = _slots(incoming, held, codes, ranks)
        edges, counts = (
            np.bincount(homes, view.of_vertices(view.degrees), ranks)
            for view in (graph.view("out"), stored)
        )
    words = np.sort(np.concatenate(pairs))
    words = words[arrays.run_starts(words)]
    vertices, holding = words >> 32, words.astype(np.uint32)
    is_remote = holding != homes[vertices]
    ghosts += arrays.count(holding[is_remote & ~is_hub[vertices]], ranks)
    delegates = arrays.count(holding[is_remote & is_hub[vertices]], ranks)
    own = arrays.count(homes, ranks), counts, edges, ghosts, delegates
    totals = np.reshape(comm.totals(np.concatenate(own)), (len(own), ranks))
    return Shares._make([*totals, cut, split.count])


def _ranges(graph: GraphData, split: hubs.Hubs, ranks: int) -> Placement:
    keys, view = graph.narrow_slot_keys(), graph.stored
    ends = threads.each(lambda at: split.moved(*view.at_ends(keys, at)), threads.cut(view.size))
    return placement.by_edges(graph.comm, ranks, graph.schema.directed, *zip(*ends, strict=True))


def _holders(view: View, codes: Locals, ranks: int, is_reversed: bool = False) -> Locals:
    """The rank that would hold each edge."""

    def of_edges(at: slice) -> Locals:
        near, far = view.at_ends(slot_codes, at)[:: -1 if is_reversed else 1]
        return hubs.holders(near, far, ranks)

    slot_codes = view.extended(codes)
    return parallel.generated(of_edges, view.size, np.uint32)


def _slots(view: View, held: Locals, codes: Locals, ranks: int) -> tuple[Offsets, list[Keys]]:
    """Given the ranks of the in-edges, how many ghosts each rank has of the plain vertices. Also
    the `_pairs` of the others, which would be hubs or are split now, and so may be met twice."""
    starts, holding = csr.distinct_rows(view.offsets, held, ranks)
    is_ghost = holding != (codes := view.of_rows(codes)).repeat(np.diff(starts))
    is_other = codes >= IS_HUB
    if view.hubs:
        is_other[view.hubs.shared] = is_other[view.hubs.vertices :] = True
    others = arrays.where(is_other)
    arrays.fill(is_ghost, indexing.row_places(starts, starts[1:], others), False)
    ghosts = arrays.count(arrays.compress(holding, is_ghost), ranks)
    return ghosts, _pairs(view, starts, holding, others)


def _pairs(view: View, starts: Offsets, holding: Locals, rows: Locals) -> list[Keys]:
    """On the owners of these rows, a word for each rank that a row lists: vertex, then rank."""
    holding = arrays.take(holding, indexing.row_places(starts, starts[1:], rows))
    rows = rows.repeat(np.diff(starts)[rows])
    is_own = rows < (view.hubs or view.plan).vertices
    pairs = [(rows[is_own], holding[is_own])]
    if view.hubs:
        pairs.append(view.hubs.forward(rows, holding))
    return [vertices.astype(np.int64) << 32 | ranks for vertices, ranks in pairs]
