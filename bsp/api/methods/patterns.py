"""The methods of a graph that search it for a pattern, or compare its shape."""

from bsp.api import arguments
from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.table import Table
from bsp.operators.patterns import isomorphism
from bsp.operators.summarize import Columns


class Patterns(GraphBase[Graph]):
    def match(
        self, pattern: str, *, distinct_vertices: bool = False, distinct_edges: bool = True
    ) -> Table:
        """A row for each match of a Cypher-style pattern: the id of each named vertex, then
        `VARIABLE.NAME` for each property; or else what the pattern says to RETURN."""
        from bsp.operators.patterns import match

        return Table(match.table(self.data, pattern, (distinct_vertices, distinct_edges)))

    def count_matches(
        self, pattern: str, *, distinct_vertices: bool = False, distinct_edges: bool = True
    ) -> int:
        """How many there are, in bounded memory."""
        from bsp.operators.patterns import match

        return match.count(self.data, pattern, (distinct_vertices, distinct_edges))

    def is_isomorphic(
        self, other: Graph, *, vertices_by: Columns = None, edges_by: Columns = None
    ) -> bool:
        """Whether the two are the same but for their ids. Both are gathered on one rank.

        Args:
            vertices_by: The properties that must agree; by default any `label`.
            edges_by: The same for edges.
        """
        return isomorphism.are_isomorphic(self.data, arguments.graph(other), vertices_by, edges_by)
