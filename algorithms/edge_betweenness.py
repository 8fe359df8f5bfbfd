"""Betweenness of the edges, from all sources or from a sample.

Result: the sum, over pairs of vertices, of the share of their shortest paths that use an edge.
From a sample of sources it is scaled up to all.
Source: Girvan and Newman (2002); Brandes (2008).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._brandes import FromSources, length_for
from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.reductions import folded
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.graph.build import ENDS
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.graph.select import Vertices
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.partition.exchange.shuffle import Route


@built_in
def edge_betweenness(
    graph: GraphLike,
    *,
    weight: Weight = None,
    samples: int | None = None,
    source: Vertices | None = None,
    normalized: bool = False,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Find how many shortest paths use each edge.

    The answer is exact up to 10,000 vertices and 500,000 edges. On a larger graph it is
    estimated from 100 random sources, and `stats["estimate"]` is true.

    Args:
        graph: The shortest of parallel edges share their paths equally. If it is undirected, each
            pair of vertices counts once.
        weight: The edge column of lengths, as for `betweenness`.
        samples: Estimate from this many random sources. With as many as there are vertices, the
            answer is exact.
        source: Count only the paths that start at these vertices, and do not scale the result up.
        normalized: Divide by the number of pairs of vertices, as NetworkX does by default.
        seed: Another seed draws other sources.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `source`, `target` and `betweenness`, with a row for each edge.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.edge_betweenness(graph).to_dict()
        {(1, 2): 1.0, (1, 3): 2.0, (2, 3): 2.0, (3, 4): 3.0}
    """
    program = EdgeBetweenness(samples, source, normalized, seed, length_for(graph.data, weight))
    return run(program, graph, **job)


class EdgeBetweenness(FromSources):
    """The scores belong to the view, in which an undirected edge comes once from each end."""

    name = "edge-betweenness"

    def prepare(self, graph: GraphData) -> None:
        super().prepare(graph)
        self.searches = self.path_shares(by_edge=True)

    def initial_state(self) -> State:
        return State({"searched": np.zeros(len(self.graph.keys), bool)})

    def start(self, state: State) -> None:
        self.resume()
        self.searched, self.scores = state.arrays["searched"], np.zeros(self.searches.shape)
        if (saved := state.tables.get("scores")) is not None:
            found = self._ends().join(saved.unique(ENDS), ENDS, "left", maintain_order="left")
            is_used = self.searches.shares is None or self.searches.shares > 0
            self.scores += found["score"].fill_null(0).to_numpy() * is_used
        self.searches.start(np.isin(self.graph.keys, self.sources), self.searched, self.scores)

    def step(self, superstep: int) -> int:
        return self.searches.step()

    def _ends(self) -> pl.DataFrame:
        return pl.DataFrame(self.searches.view.at_ends(self.graph.view_keys("out")), ENDS)

    def state(self) -> State:
        """Parallel edges that are used have one score."""
        scores = self._ends().with_columns(score=self.scores).filter(pl.col("score") > 0)
        return State({"searched": self.searched}, tables={"scores": scores})

    def output(self) -> Output:
        graph, scores, n = self.graph, self.scores, self.graph.num_vertices
        edges = arrays.positions(graph.stored.size)
        if not graph.schema.directed:
            view, ranks = self.searches.view, np.full(len(edges), self.comm.rank, np.uint32)
            route = Route(self.comm, view.arrange(ranks) if self.comm.size > 1 else ranks)
            places = route.send(view.arrange(edges))
            scores = folded(route.send(scores), places, len(edges), Combiner.SUM)
        return self.scaled(
            scores * (n / self.wanted if self.is_estimate else 1), n * (n - 1), edges
        )
