"""True isomorphism of labelled multigraphs. Every function is collective.

Each graph comes whole to one rank. A rank drops the copies among its own graphs, and those that are
left meet by a digest, so that many copies of one graph crowd no rank.
"""

from functools import partial

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import frames
from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.patterns.isomorphism import Classifier, recolour
from bsp.kernels.primitives import arrays, ids, unions
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.operators.patterns import small_graphs
from bsp.operators.patterns.small_graphs import GraphTables, SmallGraphs
from bsp.operators.summarize import Columns
from bsp.partition.exchange.shuffle import Route
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables.grouping import Groups

PATIENCE = 10**9  # steps of the search that one pair of graphs may waste
BYTES_AN_ELEMENT = 250
ROUNDS = 3  # of hashing, for a digest


def _firsts(comm: Comm, rows: GraphTables, directed: bool) -> tuple[Array, Keys]:
    """Flags for this rank's graphs that are isomorphic to no earlier one here, and all digests."""
    size = BYTES_AN_ELEMENT * (rows.vertices.height + rows.edges.height)
    memory.require(comm, size, "comparing the graphs", "each must fit one rank")
    graphs = SmallGraphs(rows, directed)
    arcs, count = graphs.arcs(graphs.ways), len(graphs.starts) - 1
    colours = _colours(graphs, arcs)
    digests = Groups(graphs.graph_of, count).fold(pl.Series(colours.view(np.int64)), Combiner.SUM)
    alike = Groups.by([digests], count)
    starts, flags = arrays.starts_of(alike.counts), np.zeros(count, bool)
    order = arrays.group(arrays.positions(count), alike.of_row, starts)
    shared = np.zeros((3, len(colours)), np.int64), int(np.diff(graphs.starts).max(initial=0))

    def classify(some: slice) -> None:
        classifier = Classifier(graphs.starts, graphs.labels, *arcs, colours, *shared)
        own = order[starts[some.start] : starts[some.stop]]
        if not classifier.flag_firsts(own, digests.to_numpy(), flags.view(np.uint8), PATIENCE):
            raise InputError(
                f"two graphs are so symmetric that {PATIENCE:,} steps did not settle whether they "
                "are isomorphic; labels that tell more vertices apart would help"
            )

    with comm.together():
        threads.each(classify, threads.cut_rows(starts, len(arcs[1]) / max(count, 1)))
    return flags, digests.to_numpy()


def _colours(graphs: SmallGraphs, arcs: tuple[Offsets, Locals, Keys, Offsets]) -> Array:
    """A hash of each vertex's surroundings and of its component's size, which isomorphisms keep."""
    roots = arrays.positions(len(graphs.labels))
    unions.join(graphs.nears, graphs.fars, roots)
    unions.flatten(roots)
    sizes = arrays.take(arrays.count(roots, len(roots)), roots)
    colours, spare = ids.hashed(graphs.labels + (sizes << 40), 0), np.empty(len(roots), np.uint64)
    for _ in range(ROUNDS):
        threads.each(partial(recolour, *arcs, colours, spare), threads.cut_rows(arcs[0]))
        colours, spare = spare, colours
    return colours


def _representatives(comm: Comm, rows: GraphTables, directed: bool) -> Keys:
    """This rank's share of the numbers of the graphs that are the first of their classes."""
    flags, digests = _firsts(comm, rows, directed)
    rows.graphs = rows.graphs.filter(flags)
    if comm.size > 1:
        rows = rows.sent(comm, ids.owners(digests[flags], comm.size))
        rows.graphs = rows.graphs.filter(_firsts(comm, rows, directed)[0])
    return rows.graphs["graph"].to_numpy()


def are_isomorphic(a: GraphData, b: GraphData, vertices_by: Columns, edges_by: Columns) -> bool:
    if len({(x.num_vertices, x.num_edges, x.schema.directed) for x in (a, b)}) > 1:
        return False
    rows = small_graphs.of_graphs([a, b], [vertices_by, edges_by])
    return a.comm.total(len(_representatives(a.comm, rows, a.schema.directed))) == 1


def distinct(data: CollectionData, vertices_by: Columns, edges_by: Columns) -> CollectionData:
    """The first graph of each class."""
    pool, places, labels = data.elements, data.head_frame().positions(), []
    for frame, given in ((frames.vertices(pool), vertices_by), (frames.edges(pool), edges_by)):
        columns = [frame.column(name) for name in small_graphs.label_columns([frame], given)]
        labels.append(small_graphs.coded(pool.comm, columns, frame.height))
    rows = small_graphs.of_collection(data, places, labels)
    firsts = _representatives(pool.comm, rows, pool.schema.directed)
    known = arrays.numbered(Route.by_hash(pool.comm, firsts).send(firsts))[0]
    route = Route.by_hash(pool.comm, places)
    return data.with_heads(route.reply(known.find(route.send(places)) != ids.MISSING))
