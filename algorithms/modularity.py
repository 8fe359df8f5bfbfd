"""The modularity of any division of the vertices into communities.

Result: the share of the edges' weight that lies inside the communities, less the share that would
if the edges were laid at random between vertices of the same degrees.
Source: Newman and Girvan (2004); for directed graphs, Leicht and Newman (2008).
"""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import rescaled
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.reductions import folded, sums_by_source
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.stats import Figure
from bsp.errors import InputError, require
from bsp.graph import weights
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.io.in_memory import collected
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Floats, Keys
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.shuffle import Route


@built_in
def modularity(
    graph: GraphLike,
    labels: str | Result | Mapping[Any, Hashable],
    *,
    weight: Weight = None,
    resolution: float = 1.0,
    **job: Unpack[JobOptions],
) -> float:
    """Score a division of the vertices into communities. Higher is better, and 1 is the limit.

    Args:
        graph: Direction counts. For the figure that `leiden` and `louvain` report, pass
            `graph.as_undirected()`.
        labels: Each vertex's community: the name of a vertex property, a result, or a dict from
            ids to labels that is the same on every rank.
        weight: The edge column of weights. By default each edge weighs 1.
        resolution: Above 1 favours smaller communities, and below 1 larger ones.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The modularity, as NetworkX defines it. Without edges it is 0.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (3, 4)], directed=False)
        >>> bsp.algorithms.modularity(graph, {1: "a", 2: "a", 3: "b", 4: "b"})
        0.5
        >>> bsp.algorithms.modularity(graph, bsp.algorithms.leiden(graph))
        0.5
    """
    require(0 <= resolution < np.inf, "the resolution", "0 or more", resolution)
    program = Modularity(weight, resolution)
    program.tokens = _tokens(graph.data, _labels(graph.data, collected(labels)))
    stats = run(program, graph, **job).stats
    (score := Figure(stats["modularity"])).stats = stats
    return score


def _labels(graph: GraphData, given: Any) -> pl.Series:
    """One for each own vertex, or null."""
    if isinstance(given, str | int):
        return graph.vertex_column(given)
    if isinstance(given, Result):
        theirs = given.as_vertices()
        table = theirs.vertex_properties[:, :1]
        if graph.comm.total(theirs.keys is not graph.keys):
            table = theirs.rows_of(graph.vertex_column("id"), table)[0]
        return table.to_series()
    wanted = "a vertex property's name, a result or a dict from ids to labels"
    require(isinstance(given, Mapping), "labels", wanted, type(given).__name__)
    ids, kinds = list(given), set(map(type, given))
    if not all(issubclass(x, Real | str) for x in kinds):
        raise InputError("labels: the keys of the dict must be ids of vertices")
    if not all(issubclass(x, Hashable) for x in set(map(type, given.values()))):
        raise InputError("labels: the dict must give each vertex one label, not a list or a set")
    keys, is_key = graph.ids.to_keys(pl.Series(ids, strict=False))
    vertices = np.where(is_key, graph.local_numbers(keys), np.uint32(MISSING))
    is_mine = ~is_key | (graph.owners(keys) == graph.comm.rank)
    if strays := graph.comm.gather_items(np.flatnonzero(is_mine & (vertices == MISSING))[:1]):
        raise InputError(f"labels: no vertex has the id {ids[min(strays)]!r}")
    numbers: dict[Any, int | None] = {x: i for i, x in enumerate(dict.fromkeys(given.values()))}
    numbers[None] = None
    own = pl.Series(list(map(numbers.__getitem__, given.values())), dtype=pl.Int64).filter(is_mine)
    return own.clear(len(graph.keys)).scatter(vertices[is_mine], own)


def _tokens(graph: GraphData, labels: pl.Series) -> Keys:
    """Integers that are equal on all ranks where the labels are."""
    if labels.dtype.is_nested():
        raise InputError(f"labels must be single values, and {labels.name!r} holds {labels.dtype}")
    if count := graph.comm.total(labels.null_count()):
        first = graph.comm.bounds([graph.keys[labels.is_null().to_numpy()]])[0]
        others = f", nor have {count - 1:,} more" * (count > 1)
        raise InputError(f"vertex {graph.ids.id_of(first)!r} has no label{others}")
    if labels.dtype.is_signed_integer() and labels.dtype != pl.Int128:
        return parallel.cast(labels.to_numpy(), np.int64)
    return parallel.cast(Dictionary.build(graph.comm, labels)[1], np.int64)


class Modularity(Program):
    """It has no state: all is done for the output, so a checkpoint never holds other labels."""

    name = "modularity"
    tokens: Keys

    def __init__(self, weight: Weight, resolution: float) -> None:
        self.weight, self.resolution = weight, resolution

    def prepare(self, graph: GraphData) -> None:
        self.amounts = None
        if name := weights.choose(graph, self.weight, guess=False):
            amounts = parallel.cast(weights.checked(graph, name, signed=False), np.float64)
            self.amounts = rescaled(graph.comm, amounts)[0]

    def step(self, superstep: int) -> int:
        return 0

    def output(self) -> Output:
        view, comm, amounts = self.graph.stored, self.graph.comm, self.amounts
        names, groups = arrays.numbered(view.plan.extended(self.tokens))
        sent = sums_by_source(view, amounts)
        if amounts is None:
            received = parallel.cast(self.graph.in_degrees(), np.float64)
        else:
            received = folded(amounts, view.targets, len(groups), Combiner.SUM)
        total = comm.total(float(sent.sum()))
        cut = comm.total(float(sums_by_source(view, amounts, groups).sum()))
        # The ranks' sums for a community meet on one of them.
        route = Route.by_hash(comm, names.keys())
        met, places = arrays.numbered(route.send(names.keys()))

        def shares(strengths: Floats) -> Floats:
            own = folded(strengths, groups[: len(strengths)], len(names), Combiner.SUM)
            return folded(route.send(own), places, len(met), Combiner.SUM) / (total or 1)

        sent, received = shares(sent), shares(received)
        if not self.graph.schema.directed:
            sent = received = (sent + received) / 2
        expected = self.resolution * comm.total(float((sent * received).sum()))
        return Output([], figures={"modularity": 1 - cut / total - expected if total else 0.0})
