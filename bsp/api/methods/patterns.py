"""The methods of a graph that query it, or compare its shape."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from bsp.api import arguments
from bsp.api.methods.base import Graph, GraphBase
from bsp.api.methods.queries import Queries
from bsp.operators.patterns import isomorphism
from bsp.operators.summarize import Columns

if TYPE_CHECKING:
    from bsp.query.access import Access


class Patterns(Queries, GraphBase[Graph]):
    def _opened(self) -> "AbstractContextManager[Access]":
        from bsp.query.access import Access

        return nullcontext(Access(self.data))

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
