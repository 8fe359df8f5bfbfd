"""Applying a function of one graph to all the graphs of a collection at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from bsp.graph import frames
from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.operators import collections
from bsp.tables.expressions import bind_all, is_rowwise


class OneByOne(BaseException):
    """The function does something that has no form for all the graphs at once."""


@dataclass(eq=False)
class EveryGraph:
    """Stands for each graph of a collection, and works on their shared elements."""

    collection: CollectionData
    _graph: Callable[[GraphData], Any]  # makes the object whose methods are called on those

    def _changed(
        self, method: str, vertices: Any, edges: Any, *args: Any, **kwargs: Any
    ) -> "EveryGraph":
        pool = self.collection.elements
        for frame, given in ((frames.vertices(pool), vertices), (frames.triplets(pool), edges)):
            if not all(is_rowwise(frame, x) for x in bind_all(frame, given)):
                raise OneByOne  # a mean is each graph's own
        pool = getattr(self._graph(pool), method)(*args, **kwargs).data
        return replace(self, collection=CollectionData(self.collection.heads, pool))

    def subgraph(self, vertices: Any = None, edges: Any = None) -> "EveryGraph":
        return self._changed("subgraph", vertices, edges, vertices, edges)

    def project(self, vertices: Any = None, edges: Any = None) -> "EveryGraph":
        return self._changed("project", vertices, edges, vertices, edges)

    def map_vertices(self, *expressions: Any, **named: Any) -> "EveryGraph":
        return self._changed("map_vertices", [*expressions, named], None, *expressions, named)

    def map_edges(self, *expressions: Any, **named: Any) -> "EveryGraph":
        return self._changed("map_edges", None, [*expressions, named], *expressions, named)

    map_triplets = map_edges

    def reverse(self) -> "EveryGraph":
        return self._changed("reverse", None, None)

    def drop_loops(self) -> "EveryGraph":
        return self._changed("drop_loops", None, None)

    def aggregate(self, vertices: Any = None, edges: Any = None) -> "EveryGraph":
        return replace(self, collection=collections.aggregate(self.collection, vertices, edges))

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    def __getattr__(self, name: str) -> NoReturn:
        raise OneByOne
