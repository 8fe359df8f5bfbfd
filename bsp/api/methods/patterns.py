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
        """Find a Cypher-style pattern.

        Args:
            pattern: Such as `(a:Person)-[:knows]->(b) WHERE a.age > b.age`.
            distinct_vertices: No vertex may be bound twice in a match.
            distinct_edges: No edge may be bound twice in a match.

        Returns:
            A row for each match: the id of each named vertex, then `VARIABLE.NAME` for each
            property. If the pattern has a `RETURN`, what that names.

        Example:
            >>> bsp.from_edges([(1, 2), (2, 3)]).match("(a)-->(b)-->(c)").gather().rows()
            [(1, 2, 3)]
        """
        from bsp.operators.patterns import match

        return Table(match.table(self.data, pattern, (distinct_vertices, distinct_edges)))

    def count_matches(
        self, pattern: str, *, distinct_vertices: bool = False, distinct_edges: bool = True
    ) -> int:
        """Count the matches of a pattern, in bounded memory.

        Args:
            pattern: As for `match`.
            distinct_vertices: No vertex may be bound twice in a match.
            distinct_edges: No edge may be bound twice in a match.

        Returns:
            How many there are.

        Example:
            >>> bsp.from_edges([(1, 2), (2, 3)]).count_matches("(a)-->(b)")
            2
        """
        from bsp.operators.patterns import match

        return match.count(self.data, pattern, (distinct_vertices, distinct_edges))

    def is_isomorphic(
        self, other: Graph, *, vertices_by: Columns = None, edges_by: Columns = None
    ) -> bool:
        """Tell whether two graphs are the same but for their ids. Both are gathered on one rank.

        Args:
            other: The second graph.
            vertices_by: The vertex properties that must agree; by default any `label`.
            edges_by: The same for edges.

        Returns:
            True if they are.

        Example:
            >>> bsp.from_edges([(1, 2)]).is_isomorphic(bsp.from_edges([("a", "b")]))
            True
        """
        return isomorphism.are_isomorphic(self.data, arguments.graph(other), vertices_by, edges_by)
