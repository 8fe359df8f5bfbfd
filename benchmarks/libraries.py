"""The peers of the wider library, and the checks of bsp's answers."""

from functools import cached_property

import igraph
import networkit
import numpy as np
import polars as pl
import scipy.sparse
from peers import Peers, Time
from processes import require
from scipy.sparse import csgraph

SAMPLED = 300


class Libraries(Peers):
    """A peer that has taken `limit` seconds is stopped, and its time is then a lower bound."""

    limit = 0.0

    @cached_property
    def graph(self) -> igraph.Graph:
        return igraph.Graph(len(self.ids), np.column_stack(self.ends))

    def both(self, by_networkit, by_igraph, answer=lambda _: None) -> tuple[list[Time], object]:
        network, graph = self.network, self.graph
        theirs, found = self.forked(
            "NetworKit", lambda: by_networkit(network).run(), self.limit, answer
        )
        limit = min(self.limit or theirs.seconds, theirs.seconds)  # only the faster one matters
        return [theirs, self.forked("igraph", lambda: by_igraph(graph), limit)[0]], found

    def column(self, job: str, place: int = 1) -> np.ndarray:
        return self.ours(job)[:, place].to_numpy()

    def pagerank(self, job: str = "pagerank") -> list[Time]:
        degrees, n = np.diff(self.matrix.indptr), len(self.ids)
        pattern, scores = self.matrix.astype(bool), np.full(n, 1 / n)
        for _ in range(10):
            scores = (0.15 + 0.85 * scores[degrees == 0].sum()) / n + 0.85 * (
                pattern @ (scores / degrees.clip(1))
            )
        require(np.allclose(self.column(job), scores, rtol=1e-9, atol=0), job)
        return [Time("GraphBLAS", self.ranking[0])]

    def bfs(self) -> list[Time]:
        matrix, start = self.matrix, self.starts[0]
        seconds, (order, parents) = self.timed(lambda: csgraph.breadth_first_order(matrix, start))
        hops = self.column("bfs")
        is_right = (
            np.array_equal(hops[order[1:]], hops[parents[order[1:]]] + 1) and hops[start] == 0
        )
        require(is_right and np.isfinite(hops).sum() == len(order), "hops")
        network = self.network
        theirs = self.forked(
            "NetworKit", lambda: networkit.distance.BFS(network, start, False).run(), seconds
        )
        return [Time("SciPy", seconds), theirs[0]]

    def _same_groups(self, job: str, groups: np.ndarray) -> None:
        least = pl.DataFrame({"id": self.ids, "group": groups}).select(
            pl.col("id").min().over("group")
        )
        require(np.array_equal(self.column(job), least["id"]), job)

    def components(self) -> list[Time]:
        matrix, network = self.matrix, self.network
        seconds, (_, groups) = self.timed(
            lambda: csgraph.connected_components(matrix, connection="strong")
        )
        self._same_groups("components", groups)
        theirs = self.forked(
            "NetworKit", lambda: networkit.components.ConnectedComponents(network).run(), seconds
        )
        return [Time("SciPy", seconds), theirs[0]]

    def strong_components(self) -> list[Time]:
        turned, (a, b), n = self.edges["weight"].to_numpy() % 2 == 1, self.ends, len(self.ids)
        ends = np.where(turned, b, a), np.where(turned, a, b)
        matrix = scipy.sparse.csr_array((np.ones(len(a)), ends), shape=(n, n))
        seconds, (_, groups) = self.timed(
            lambda: csgraph.connected_components(matrix, connection="strong")
        )
        self._same_groups("strong-components", groups)
        network, graph = (
            networkit.Graph(n, directed=True),
            igraph.Graph(n, np.column_stack(ends), True),
        )
        network.addEdges(tuple(end.astype(np.uint64) for end in ends))
        finder = networkit.components.StronglyConnectedComponents
        return [
            self.forked("NetworKit", lambda: finder(network).run(), self.limit)[0],
            self.forked("igraph", lambda: igraph.GraphBase.connected_components(graph), self.limit)[
                0
            ],
            Time("SciPy", seconds),
        ]

    def _sampled_triangles(self) -> tuple[np.ndarray, np.ndarray]:
        matrix, vertices = (
            self.matrix,
            np.random.default_rng(0).integers(len(self.ids), size=SAMPLED),
        )
        around = (matrix.indices[slice(*matrix.indptr[v : v + 2])] for v in vertices)
        return vertices, np.array([np.isin(matrix[n].indices, n).sum() // 2 for n in around])

    @cached_property
    def _clusterers(self) -> list[Time]:
        return self.both(
            lambda network: networkit.centrality.LocalClusteringCoefficient(network, turbo=True),
            lambda graph: graph.transitivity_local_undirected(),
        )[0]

    def triangles(self) -> list[Time]:
        vertices, counts = self._sampled_triangles()
        require(np.array_equal(self.column("triangles")[vertices], counts), "triangles")
        return self._clusterers

    def clustering(self) -> list[Time]:
        vertices, counts = self._sampled_triangles()
        degrees = np.diff(self.matrix.indptr)[vertices].astype(float)
        expected = 2 * counts / (degrees * (degrees - 1)).clip(1)
        require(np.allclose(self.column("clustering")[vertices], expected), "clustering")
        return self._clusterers

    def k_core(self) -> list[Time]:
        self.limit = None
        times, cores = self.both(
            networkit.centrality.CoreDecomposition,
            igraph.Graph.coreness,
            lambda found: np.array(found.scores()),
        )
        require(np.array_equal(self.column("k-core"), cores), "cores")
        return times

    def degrees(self) -> list[Time]:
        require(np.array_equal(self.column("degrees"), np.diff(self.matrix.indptr)), "degrees")
        return self.both(networkit.centrality.DegreeCentrality, igraph.Graph.degree)[0]

    def modularity(self, labels: np.ndarray) -> float:
        _, groups = np.unique(labels, return_inverse=True)
        shares = np.bincount(groups, np.diff(self.matrix.indptr)) / self.matrix.nnz
        return np.mean(groups[self.ends[0]] == groups[self.ends[1]]) - shares @ shares

    def louvain(self) -> list[Time]:
        network, graph = self.network, self.graph
        plm, labels = self.forked(
            "NetworKit",
            lambda: networkit.community.PLM(network).run(),
            None,
            lambda found: np.array(found.getPartition().getVector()),
        )
        ours, theirs = self.modularity(self.column("louvain")), self.modularity(labels)
        self.notes.append(f"modularity {ours:.4f}, and PLM's {theirs:.4f}")
        return [
            plm,
            self.forked("igraph", graph.community_multilevel, min(self.limit, plm.seconds))[0],
        ]

    def betweenness(self) -> list[Time]:
        # Each path of h hops has h - 1 vertices inside it, and an undirected pair counts half.
        hops = csgraph.shortest_path(self.matrix, "D", unweighted=True, indices=self.starts)
        inside = (hops[np.isfinite(hops) & (hops > 0)] - 1).sum() / 2
        require(np.isclose(self.column("betweenness").sum(), inside), "betweenness")
        return self.both(
            lambda network: networkit.centrality.EstimateBetweenness(
                network, len(self.starts), False, True
            ),
            lambda graph: graph.betweenness(sources=self.starts.tolist()),
        )[0]

    def landmarks(self) -> list[Time]:
        matrix, starts = self.matrix, np.sort(self.starts)
        seconds, distances = self.timed(lambda: csgraph.dijkstra(matrix, indices=starts))
        require(
            np.array_equal(self.ours("landmarks")[:, 2::2].to_numpy().T, distances), "landmarks"
        )
        return [Time("SciPy", seconds)]
