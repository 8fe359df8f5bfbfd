"""The projection of a bipartite graph onto one of its sides.

Result: an undirected graph of that side's vertices, in which two are joined if they share a
neighbour on the other side.
"""

import math
from numbers import Real
from typing import TypeVar, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._matches import Matching, measure_called, most_matches
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.reductions import flags_of
from bsp.engine.primitives.shared_neighbors import ALL, BestMatches, Found
from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Output
from bsp.engine.state import State
from bsp.errors import InputError, require, unknown
from bsp.graph import build, derive
from bsp.graph.data import GraphData, GraphLike, Schema
from bsp.graph.select import select
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.types import Locals
from bsp.partition.exchange.shuffle import as_array, gathered_rows
from bsp.tables.columns import without
from bsp.words import option

Graph = TypeVar("Graph", bound=GraphLike)  # stands for `bsp.Graph`, which imports this file
SHOWN_LABELS = 10


@built_in
def projection(
    graph: Graph,
    *,
    onto: str,
    measure: str = "common",
    min_weight: float | None = None,
    top: int | None = None,
    **job: Unpack[JobOptions],
) -> Graph:
    """Join the vertices on one side of a bipartite graph that share a neighbour on the other.

    Args:
        graph: Direction and parallel edges are ignored, and so are edges within the chosen side.
        onto: The side: a value of the vertex property `label`, or `"column=value"`.
        measure: What an edge's weight is: the number of shared neighbours, or another measure of
            `similarity`.
        min_weight: Leave out the edges that weigh less.
        top: Keep an edge only if it is among so many heaviest at one of its ends.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        An undirected `bsp.Graph` of all that side's vertices, with their properties. Its edges have
        a `weight`.

    Example:
        >>> baskets = {"user": [1, 1, 2, 2, 3], "item": ["tea", "jam", "tea", "jam", "tea"]}
        >>> graph = bsp.from_edges(baskets, bipartite=True)
        >>> bsp.algorithms.projection(graph, onto="item").edges.gather().rows()
        [('item:jam', 'item:tea', 2)]
    """
    least = 0 if min_weight is None else min_weight
    require(isinstance(least, Real) and 0 <= least < math.inf, "min_weight", "0 or more", least)
    program = Projection(str(onto), measure_called(measure), float(least), most_matches(top))
    result = run(program, graph, **job)
    projected: Graph = graph._graph(result._graph)  # type: ignore[attr-defined]
    projected.stats = result.stats  # type: ignore[attr-defined]
    return projected


def _side(graph: GraphData, onto: str) -> Locals:
    if "label" in graph.vertex_properties.columns:
        labels = graph.vertex_properties["label"].cast(pl.String, strict=False)
        if graph.comm.total(len(side := arrays.where(labels.eq_missing(onto).to_numpy()))):
            return side
        if "=" not in onto:
            some = graph.comm.gather_items(labels.drop_nulls().unique().sort()[:SHOWN_LABELS])
            raise unknown("vertex label", onto, sorted(set(some))[:SHOWN_LABELS])
    if "=" not in onto:
        raise InputError(
            f"the vertices have no label. Read the graph with {option('bipartite', True)}, "
            f"or name the side by a property, as in {option('onto', 'column=value')}"
        )
    return select(graph, onto)


class Projection(Matching):
    name = "projection"

    def __init__(self, onto: str, measure: str, min_weight: float, top: int) -> None:
        self.onto, self.measure, self.least, self.top = onto, measure, min_weight, top
        self.mend = f"limit it with {option('top')} or {option('min_weight')}, or use more hosts"

    def prepare(self, graph: GraphData) -> None:
        self.side, view = _side(graph, self.onto), simple_view(graph, "both")
        is_onto = flags_of(self.side, len(graph.keys))
        view = view.masked(view.between(is_onto, ~view.plan.extended(is_onto)))
        self.matches = BestMatches(graph, view, self.measure, self.top, self.least, self.top == ALL)

    def begin(self) -> None:
        self.waiting = self.side

    def resume(self) -> None:
        # Where all is found in one place and in order, the matches are the new graph's rows.
        is_whole = self.graph.comm.size == 1 and len(self.waiting) == len(self.side)
        self.rows: list[Found] | None = [] if is_whole and self.top == ALL else None

    def keep(self, new: Found) -> int:
        if self.rows is None:
            return super().keep(new)
        self.rows.append(new)
        return int(new.counts.sum())

    def state(self) -> State:
        state = super().state()
        state.tables["found"] = pl.concat([self.found, *map(self.matches.table, self.rows or ())])
        return state

    def output(self) -> Output:
        graph, dtype = self.graph, np.int64 if self.measure == "common" else np.float64
        vertices = gathered_rows(graph.vertex_keys(), self.side)
        schema = Schema(False, None, (*build.ENDS, "weight"), graph.schema.vertex_columns)
        if self.rows:
            stored, weights = self.matches.joined(self.rows, self.side, dtype)
            properties = without(vertices, "id"), pl.DataFrame({"weight": weights})
            keys = as_array(vertices["id"])
            projected = GraphData(
                graph.comm, graph.ids, schema, keys, stored, *properties, len(keys)
            )
        else:
            weights = parallel.cast(as_array(self.found.drop_in_place("score")), dtype)
            edges, self.found = [self.found.with_columns(weight=weights)], self.found.clear()
            projected = build.from_keys(graph.comm, graph.ids, schema, edges, vertices)
        if self.top < ALL:  # both ends may have chosen an edge
            projected = derive.simple(projected, None)
        return Output([], graph=projected, figures={"projected_edges": projected.num_edges})
