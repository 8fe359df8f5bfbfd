"""Checks of bsp's answers on a benchmark graph, by SciPy. Each takes the result's first column."""

from functools import cached_property

import numpy as np
import polars as pl
from graphs import Graph
from scipy import sparse
from scipy.sparse import csgraph

ROUNDS, DAMPING, P = 10, 0.85, 0.05
SAMPLED = 300


class Answers:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.vertices = graph, graph.vertices

    def for_all(self, found: pl.Series) -> np.ndarray:
        values = np.zeros(self.graph.count)
        values[self.vertices] = found
        return values

    def _agree(self, found: pl.Series, expected: np.ndarray) -> bool:
        return np.allclose(found.cast(pl.Float64), expected[self.vertices], rtol=1e-9, atol=0)

    @cached_property
    def _links(self) -> sparse.csr_array:
        return self.graph.matrix.sign()

    @cached_property
    def _undirected(self) -> sparse.csr_array:
        return (self._links + self._links.T).sign() if self.graph.is_directed else self._links

    def _shared(self, scores: np.ndarray) -> np.ndarray:
        return scores / np.diff(self._links.indptr).clip(1) @ self._links

    def _surfed(self, scores: np.ndarray) -> np.ndarray:
        followed = DAMPING * self._shared(scores)
        return followed + (1 - followed.sum()) / len(self.vertices)

    def pagerank(self, found: pl.Series) -> bool:
        scores = np.full(self.graph.count, 1 / len(self.vertices))
        for _ in range(ROUNDS):
            scores = self._surfed(scores)
        return self._agree(found, scores)

    def residual(self, found: pl.Series) -> float:
        """By how much one more round of PageRank would change the scores in all."""
        return np.abs(self._surfed(self.for_all(found))[self.vertices] - found.to_numpy()).sum()

    def tunkrank(self, found: pl.Series) -> bool:
        scores = np.zeros(self.graph.count)
        for _ in range(ROUNDS):
            scores = self._shared(1 + P * scores)
        return self._agree(found, scores)

    def bfs(self, found: pl.Series) -> bool:
        return self._agree(found, csgraph.dijkstra(self._links, indices=self.graph.hubs[0]))

    def bellman_ford(self, found: pl.Series) -> bool:
        return self._agree(found, csgraph.dijkstra(self.graph.matrix, indices=self.graph.hubs[0]))

    def same_groups(self, found: pl.Series, groups: np.ndarray) -> bool:
        pairs = pl.DataFrame({"ours": found, "theirs": groups[self.vertices]}).unique()
        return all(column.n_unique() == pairs.height for column in pairs)

    def components(self, found: pl.Series) -> bool:
        _, groups = csgraph.connected_components(self._undirected, connection="strong")
        return self.same_groups(found, groups)

    def triangles(self, found: pl.Series) -> bool:
        """At a sample of the vertices."""
        links, places = (
            self._undirected,
            np.random.default_rng(0).integers(len(found), size=SAMPLED),
        )
        around = (links.indices[slice(*links.indptr[v : v + 2])] for v in self.vertices[places])
        counts = [np.isin(links[near].indices, near).sum() // 2 for near in around]
        return found[places].to_list() == counts

    def modularity(self, found: pl.Series) -> float:
        groups = self.for_all(found.rank("dense")).astype(int)
        near, far = (groups[end] for end in self.graph.ends)
        shares = np.bincount(np.r_[near, far]) / (2 * len(near))
        return np.mean(near == far) - shares @ shares
