"""A pattern as a condition, as in `WHERE NOT (a)<--(b)`. All is collective.

Its search starts from the rows that are to be tested, so it costs by those and not by the graph.
"""

import numpy as np

from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, indexing
from bsp.kernels.types import Array
from bsp.operators.patterns.query import Query
from bsp.operators.patterns.relations import Bindings, Candidates
from bsp.operators.patterns.search import Matcher
from bsp.partition.exchange.shuffle import Route
from bsp.tables.columns import HIDDEN

ROW = f"{HIDDEN}row"  # numbers the tested rows of all ranks


class Predicate:
    def __init__(self, graph: GraphData, query: Query, distinct: tuple[bool, bool]) -> None:
        self.comm, candidates = graph.comm, Candidates(graph, query, {})
        self.searches = [
            Matcher(candidates, shape, distinct, {ROW}, {shape.same[x] for x in query.named})
            for shape in query.shapes(distinct[0])
        ]

    def __call__(self, given: Bindings, height: int) -> Array:
        """Flags for the rows whose vertices, one for each of its variables, fit the pattern."""
        starts = arrays.starts_of(np.array(self.comm.gather(height)))
        first, holds = starts[self.comm.rank], np.zeros(height, bool)
        for search in self.searches:
            same, is_open = search.shape.same, ~holds
            rows = {same[name]: addresses for name, addresses in given.items()}
            for name, addresses in given.items():  # a path of no edges has one vertex at both ends
                is_open &= addresses == rows[same[name]]
            rows[ROW] = np.arange(height) + first
            seed = {name: column[is_open] for name, column in rows.items()}, int(is_open.sum())
            for found in search.completed(seed, ROW):
                route = Route(self.comm, indexing.locate(starts[:-1], found))
                holds[route.send(found) - first] = True
        return holds
