"""A graph in the form that each peer takes. It needs only NumPy, so any Python can load it."""

import importlib
from functools import cached_property

import numpy as np


class Forms:
    """The vertices are the numbers below `count`. An edge names only those in `vertices`."""

    def __init__(self, ends, weights: np.ndarray, count: int, is_directed: bool) -> None:
        self.ends, self.weights = tuple(ends), weights.astype(float)
        self.count, self.is_directed = count, is_directed

    @cached_property
    def matrix(self):
        """SciPy's CSR of the weights, in both directions if the graph is undirected."""
        ends = tuple(end.astype(np.int32) for end in self.ends)
        sparse = importlib.import_module("scipy.sparse")
        half = sparse.csr_array((self.weights, ends), (self.count, self.count))
        return half if self.is_directed else half + half.T

    @cached_property
    def vertices(self) -> np.ndarray:
        return np.flatnonzero(sum(np.bincount(end, minlength=self.count) for end in self.ends))

    @cached_property
    def hubs(self) -> list[int]:
        """The two vertices with the most out-edges."""
        return np.argsort(-np.diff(self.matrix.indptr), kind="stable")[:2].tolist()

    @cached_property
    def radius(self) -> float:
        """The greatest eigenvalue, if the graph is undirected and each edge counts 1."""
        solve = importlib.import_module("scipy.sparse.linalg").eigsh
        return solve((self.matrix > 0).astype(float), 1, which="LA", tol=1e-8)[0].item()

    @cached_property
    def ig(self):
        """igraph's graph. Pass `weights` to the call."""
        kind = importlib.import_module("igraph").Graph
        return kind(self.count, np.column_stack(self.ends), self.is_directed)

    def _networkit(self, is_weighted: bool):
        graph = importlib.import_module("networkit").Graph(
            self.count, is_weighted, self.is_directed
        )
        ends = tuple(end.astype(np.uint64) for end in self.ends)
        graph.addEdges((self.weights, ends) if is_weighted else ends)
        return graph

    @cached_property
    def nk(self):
        """NetworKit's graph, or icebug's."""
        return self._networkit(False)

    @cached_property
    def nk_weighted(self):
        return self._networkit(True)

    @cached_property
    def rx(self):
        """rustworkx's graph, whose edges hold their weights."""
        rustworkx = importlib.import_module("rustworkx")
        graph = rustworkx.PyDiGraph() if self.is_directed else rustworkx.PyGraph()
        graph.add_nodes_from(range(self.count))
        columns = (column.tolist() for column in (*self.ends, self.weights))
        graph.add_edges_from(list(zip(*columns, strict=True)))
        return graph

    @cached_property
    def gt(self):
        """graph-tool's graph, with the weights in `ep.weight`."""
        graph = importlib.import_module("graph_tool").Graph(directed=self.is_directed)
        graph.add_vertex(self.count)
        graph.add_edge_list(np.column_stack(self.ends))
        graph.ep.weight = graph.new_edge_property("double", self.weights)
        return graph
