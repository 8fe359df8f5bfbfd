"""What all the methods of `Graph` work on."""

from typing import TYPE_CHECKING, Generic, TypeVar

from bsp import names
from bsp.api.lazy import Chainable
from bsp.engine.stats import Meter, Stats
from bsp.errors import InputError
from bsp.graph.data import GraphData

Graph = TypeVar("Graph")  # stands for `bsp.Graph`, which imports these files


class GraphBase(Chainable, Generic[Graph]):
    def __init__(self, data: GraphData | None = None, stats: Stats | None = None) -> None:
        if not isinstance(data, GraphData):  # as in `nx.Graph()`
            raise InputError("make a graph with bsp.from_edges, bsp.read or bsp.from_networkx")
        self.data = data
        self.stats = stats or Meter(data).stats("load")

    _instead_of = staticmethod(names.call_for)

    if not TYPE_CHECKING:  # a checker should refuse these itself

        def __getitem__(self, _):  # which `for` and `in` call too
            raise TypeError(
                "a Graph is no container. Use graph.neighbors(id), or graph.vertices['id'] for "
                "all the ids"
            )

        def __len__(self):
            raise TypeError("a Graph has no len(). Use graph.num_vertices or graph.num_edges")

        def __bool__(self):
            return True

    def _graph(self, data: GraphData) -> Graph:
        raise NotImplementedError
