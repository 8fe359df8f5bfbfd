"""The methods that put questions to a graph, or to a stream's snapshot."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from bsp.engine.table import Table
from bsp.extras import optional

if TYPE_CHECKING:
    from gremlin_python.process.graph_traversal import GraphTraversal, GraphTraversalSource

    from bsp.query.access import Access
    from bsp.query.match.answers import Question


def question_of(*given: Any) -> "Question":
    from bsp.query.match.answers import Question

    return Question.of(*given)


class Queries:
    def _opened(self) -> "AbstractContextManager[Access]":
        raise NotImplementedError

    def match(
        self,
        pattern: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        distinct_vertices: bool = False,
        distinct_edges: bool = True,
    ) -> Table:
        """Answer a query in the syntax of Cypher, or find a pattern.

        Args:
            pattern: A query, such as `MATCH (a)-->(b) RETURN b, count(*)`, or a bare pattern, such
                as `(a:Person)-[:knows]->(b) WHERE a.age > b.age`.
            parameters: The value of each `$name` in the query.
            distinct_vertices: No vertex may be bound twice in a match.
            distinct_edges: No edge may be bound twice in a match.

        Returns:
            The columns that `RETURN` names. Without that, a row for each match: the id of each
            named vertex, then `VARIABLE.NAME` for each property.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (1, 3), (2, 3)])
            >>> graph.match("(a)-->(b)-->(c)").gather().rows()
            [(1, 2, 3)]
            >>> query = "MATCH (a)-->(b) RETURN b, count(*) AS fans ORDER BY fans DESC LIMIT $n"
            >>> graph.match(query, parameters={"n": 1}).gather().rows()
            [(3, 2)]
        """
        question = question_of(pattern, parameters, distinct_vertices, distinct_edges)
        with self._opened() as access:
            return Table(question.table(access))

    def count_matches(
        self,
        pattern: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        distinct_vertices: bool = False,
        distinct_edges: bool = True,
    ) -> int:
        """Count the matches of a pattern, or the rows of a query, without keeping them.

        Args:
            pattern: As for `match`.
            parameters: The value of each `$name` in the query.
            distinct_vertices: No vertex may be bound twice in a match.
            distinct_edges: No edge may be bound twice in a match.

        Returns:
            How many there are.

        Example:
            >>> bsp.from_edges([(1, 2), (2, 3)]).count_matches("(a)-->(b)")
            2
        """
        question = question_of(pattern, parameters, distinct_vertices, distinct_edges)
        with self._opened() as access:
            return question.count(access)

    def explain(
        self,
        pattern: "str | GraphTraversal",
        *,
        parameters: Mapping[str, Any] | None = None,
        distinct_vertices: bool = False,
        distinct_edges: bool = True,
    ) -> str:
        """Show how `match` would answer a query, without running it.

        Args:
            pattern: As for `match`, or a traversal that starts from `traversal()`.
            parameters: The value of each `$name` in the query.
            distinct_vertices: No vertex may be bound twice in a match.
            distinct_edges: No edge may be bound twice in a match.

        Returns:
            A line for each step of the plan.

        Example:
            >>> print(bsp.from_edges([(1, 2)]).explain("MATCH (a {id: 1}) RETURN a.id + 1 AS n"))
            Look up (a) by id = 1
            Project (a.id + 1) AS n
        """
        with self._opened() as access:
            if (
                hasattr(pattern, "bytecode")
                and not (parameters or distinct_vertices)
                and distinct_edges
            ):
                from bsp.query.gremlin.connection import explained

                return explained(access, pattern.bytecode)
            return question_of(pattern, parameters, distinct_vertices, distinct_edges).explain(
                access
            )

    def traversal(self) -> "GraphTraversalSource":
        """Give the `g` of Gremlin, for traversals that read. It needs the extra `[gremlin]`.

        Every rank must run each traversal, and gets all its results.

        Returns:
            A traversal source of `gremlinpython`, which is connected within this process.

        Example:
            >>> g = bsp.from_edges([(1, 2), (1, 3), (2, 3)]).traversal()
            >>> g.V(1).out().id_().to_list()
            [2, 3]
        """
        optional("gremlin_python", "gremlin", "gremlinpython")
        from bsp.query.gremlin.connection import source

        return source(self._opened)
