"""The methods of a graph that look along its edges."""

from collections.abc import Callable, Iterable

import polars as pl

from bsp import algorithms
from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.stats import Meter
from bsp.graph.data import Direction, Weight
from bsp.graph.select import Vertices, only_id
from bsp.operators import distances, neighbors, parts, samples
from bsp.operators.samples import Sample
from bsp.operators.summarize import Columns
from bsp.tables.columns import Column, listed
from bsp.tables.expressions import Expression, Value


class Neighbors(GraphBase[Graph]):
    def neighbors(self, id: int | str, direction: Direction = "out") -> list[int | str]:
        """List the neighbours of one vertex.

        The first call builds an index. Later ones cost only by the vertex's degree.

        Args:
            id: The vertex, or `column=value`.
            direction: Follow the edges `out`, `in` or `both` ways.

        Returns:
            Their ids, sorted and each once, on every rank.

        Example:
            >>> graph = bsp.from_edges([(1, 3), (1, 2), (4, 1)])
            >>> graph.neighbors(1), graph.neighbors(1, "in")
            ([2, 3], [4])
        """
        return parts.neighbors(self.data, id, direction)

    def sample_neighbors(
        self,
        seeds: Vertices,
        fanouts: Iterable[int],
        seed: int = 0,
        *,
        features: Column | Iterable[Column] | None = None,
        label: Column | None = None,
    ) -> Sample:
        """Draw a mini-batch for a graph neural network, as PyG's `NeighborLoader` does.

        Each seed draws some of its in-edges. The vertices that are new then draw in the next hop.
        The first call builds an index, and later ones cost only by the sample. Every rank must
        make the call, but each may name its own seeds, or none.

        Args:
            seeds: Distinct ids.
            fanouts: For each hop, how many edges a vertex draws at most, or -1 for all.
            seed: Of the random choices. With one seed a vertex always draws the same edges, so
                give each batch its own.
            features: The vertex columns that make `x`. They hold numbers, or arrays of numbers.
            label: The vertex column that makes `y`.

        Returns:
            The sample for this rank's seeds.

        Example:
            >>> graph = bsp.from_edges([(2, 1), (3, 2)], {"id": [1, 2, 3], "age": [20, 30, 40]})
            >>> batch = graph.sample_neighbors([1], [10, 10], features="age")
            >>> batch.n_id.tolist(), batch.edge_index.tolist(), batch.x.tolist()
            ([1, 2, 3], [[1, 2], [0, 1]], [[20.0], [30.0], [40.0]])
        """
        return samples.sample(self.data, seeds, fanouts, seed, listed(features), label)

    def shortest_path(
        self, source: int | str, target: int | str, *, weight: Weight = None
    ) -> list[int | str] | None:
        """Find a shortest route between two vertices. The search ends once it is certain.

        Args:
            source: Where it starts: an id, or a `column=value` that only one vertex has.
            target: Where it ends.
            weight: The column of lengths, or False to count hops. By default a column with a usual
                name for a length, such as `weight` or `distance`. A graph without numeric columns
                goes by hops.

        Returns:
            The ids of its stops, with both ends. None if there is no route.

        Example:
            >>> graph = bsp.from_edges([("a", "b", 1), ("b", "c", 1), ("a", "c", 5)])
            >>> graph.shortest_path("a", "c"), graph.shortest_path("a", "c", weight=False)
            (['a', 'b', 'c'], ['a', 'c'])
        """
        source, target = only_id(self.data, source), only_id(self.data, target)
        route = algorithms.bellman_ford(self, source, target=target, weight=weight)
        return route["id"].to_list() or None

    def distance_matrix(
        self, vertices: Vertices, *, weight: Weight = None, label: Column = "id"
    ) -> pl.DataFrame:
        """Find the shortest distances among some vertices, through the whole graph.

        Args:
            vertices: Up to 1,000 ids. `column=value` stands for all the vertices that have it.
            weight: As for `shortest_path`. No length may be negative.
            label: The vertex column whose values name the rows and columns. They must differ.

        Returns:
            A Polars frame, on every rank. It has a row for each vertex, in the order given, with
            its label and its distance to each of the others. That is `inf` if there is no route.

        Example:
            >>> graph = bsp.from_edges([(1, 2, 5), (2, 3, 9)])
            >>> graph.distance_matrix([1, 3]).to_dicts()
            [{'id': 1, '1': 0.0, '3': 14.0}, {'id': 3, '1': inf, '3': 0.0}]
        """
        return distances.matrix(self.data, vertices, weight, label)

    def degrees(self, *, weight: Weight = None) -> Result:
        """Count each vertex's edges.

        Args:
            weight: A column to add up instead.

        Returns:
            The columns `id` and `degree`. A directed graph also gives `in_degree` and `out_degree`.

        Example:
            >>> bsp.from_edges([(1, 2), (2, 3)]).degrees().to_dict()
            {1: 1, 2: 2, 3: 1}
        """
        return algorithms.degrees(self, weight=weight)

    def collect_neighbors(self, direction: Direction = "out", properties: Columns = None) -> Result:
        """List the neighbours of every vertex.

        Args:
            direction: Follow the edges `out`, `in` or `both` ways.
            properties: Vertex columns. With these, each neighbour is a struct of its id and them.

        Returns:
            The columns `id` and `neighbors`, a sorted list with the far end of each edge.

        Example:
            >>> bsp.from_edges([(1, 3), (1, 2)]).collect_neighbors().to_dict()
            {1: [2, 3], 2: [], 3: []}
        """
        return self._result(
            "neighbors", lambda: [neighbors.neighbors(self.data, direction, properties)]
        )

    def collect_edges(self, direction: Direction = "out") -> Result:
        """List the edges of every vertex.

        Args:
            direction: Take the edges that lead `out`, `in` or `both`.

        Returns:
            The columns `id` and `edges`, a sorted list with a struct for each edge.

        Example:
            >>> bsp.from_edges([(1, 2)]).collect_edges().to_dict()
            {1: [{'source': 1, 'target': 2}], 2: []}
        """
        return self._result("edges", lambda: [neighbors.incident_edges(self.data, direction)])

    def aggregate_messages(
        self,
        combine: str | Iterable[str] = "sum",
        *,
        to_target: Value = None,
        to_source: Value = None,
        where: Expression | None = None,
    ) -> Result:
        """Send a value along each edge, and combine those that reach each vertex.

        Args:
            combine: `sum`, `mean`, `min`, `max` or `count`, or several.
            to_target: An expression on the triplets. A null is not sent.
            to_source: The same, for the other way. An undirected edge is seen from both ends.
            where: Only the triplets that pass send.

        Returns:
            `id`, and a column for each way to combine.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3)], {"id": [1, 2, 3], "age": [20, 30, 30]})
            >>> graph.aggregate_messages("max", to_target="source.age").to_dict()
            {1: None, 2: 20, 3: 30}
        """
        given = list(map(str, listed(combine))), to_target, to_source, where
        return self._result("messages", lambda: neighbors.aggregate_messages(self.data, *given))

    def _result(self, job: str, compute: Callable[[], list[pl.Series]]) -> Result:
        meter = Meter(self.data)
        with meter.timing("compute"):
            columns = compute()
        return Result(self.data, Output(columns), meter.stats(job, supersteps=1))
