"""Times each algorithm in Python beside the fastest of the libraries on PyPI, and checks it.

Both sides start from a graph in memory, and bsp's time counts any index that it builds.
Run nothing else meanwhile.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import graphblas
import networkit
import numpy as np
import polars as pl
from answers import ROUNDS, Answers
from graphs import SCALES, SMALL, Graph
from networkit import centrality, community, components
from processes import print_row, ratio, require
from scipy import sparse
from scipy.sparse import csgraph
from timing import timed

import bsp
from bsp import algorithms
from bsp.cli.parameters import ALGORITHMS

sys.path.append(str(Path(__file__).parents[1] / "examples" / "vertex"))
from pagerank import PageRank

CHECKED_VERTICES = 20_000
UNDIRECTED = [shape for shape in SCALES | SMALL if "web" not in shape]


@dataclass
class Jobs:
    """Each job times bsp and its peers, and returns whether bsp's answer is right."""

    graph: Graph
    repeats: int

    def __post_init__(self) -> None:
        self.answers, self.matrix, self.hubs = (
            Answers(self.graph),
            self.graph.matrix,
            self.graph.hubs,
        )
        self.network = self.graph.nk

    def ours(self, algorithm, edges: pl.DataFrame | None = None, **options) -> pl.Series:
        """Note its seconds on a new graph, which is directed if `edges` are given."""
        table = self.graph.edges if edges is None else edges
        table = table if options.get("weight") else table[:, :2]
        self.seconds, self.result = timed(
            lambda graph: algorithm(graph, **options),
            self.repeats,
            lambda: [bsp.from_edges(table, directed=edges is not None)],
        )
        return self.result.gather()[:, 1]

    def peer(self, name: str, call):
        self.peers[name], answer = timed(call, self.repeats)
        return answer

    def networkit(self, kind, *arguments, **options):
        return self.peer("NetworKit", lambda: kind(self.network, *arguments, **options).run())

    def agree(self, found: pl.Series, expected) -> bool:
        return np.allclose(found, np.asarray(expected)[self.graph.vertices])

    def _products(self) -> None:
        """Only the products of the rounds are timed."""
        rows, count = self.matrix, self.graph.count
        links = graphblas.Matrix.from_csr(rows.indptr, rows.indices, True, ncols=count)
        shares, plus = graphblas.Vector.from_dense(np.ones(count)), graphblas.semiring.plus_second
        self.peer(
            "GraphBLAS", lambda: [links.mxv(shares, plus).new().wait() for _ in range(ROUNDS)]
        )

    def pagerank(self) -> bool:
        self._products()
        return self.answers.pagerank(self.ours(algorithms.pagerank, iterations=ROUNDS))

    def tunkrank(self) -> bool:
        self._products()
        return self.answers.tunkrank(self.ours(algorithms.tunkrank, iterations=ROUNDS))

    def compiled_pagerank(self) -> bool:
        self._products()
        bsp.run(PageRank, bsp.from_edges([(0, 1)], directed=False), rounds=1)
        return self.answers.pagerank(self.ours(lambda x: bsp.run(PageRank, x, rounds=ROUNDS)))

    def degrees(self) -> bool:
        scores = self.networkit(centrality.DegreeCentrality).scores()
        return self.agree(self.ours(algorithms.degrees), scores)

    def bfs(self) -> bool:
        self.peer("SciPy", lambda: csgraph.breadth_first_order(self.matrix, self.hubs[0]))
        self.networkit(networkit.distance.BFS, self.hubs[0], False)
        return self.answers.bfs(self.ours(algorithms.bfs, source=self.hubs[0]))

    def bellman_ford(self) -> bool:
        options = {"indices": self.hubs[0], "return_predecessors": True}
        distances, _ = self.peer("SciPy", lambda: csgraph.dijkstra(self.matrix, **options))
        found = self.ours(algorithms.bellman_ford, source=self.hubs[0], weight="weight")
        return self.agree(found, distances)

    def landmarks(self) -> bool:
        distances = self.peer("SciPy", lambda: csgraph.dijkstra(self.matrix, indices=self.hubs))
        self.ours(algorithms.landmarks, source=self.hubs, weight="weight")
        return all(map(self.agree, (self.result.gather()[f"to_{x}"] for x in self.hubs), distances))

    def betweenness(self) -> bool:
        self.networkit(centrality.EstimateBetweenness, len(self.hubs), False, True)
        graph = self.graph.ig
        scores = self.peer("igraph", lambda: graph.betweenness(sources=self.hubs))
        return self.agree(self.ours(algorithms.betweenness, source=self.hubs), scores)

    def _strong(self, matrix: sparse.csr_array) -> np.ndarray:
        return self.peer("SciPy", lambda: csgraph.connected_components(matrix, True, "strong"))[1]

    def components(self) -> bool:
        self.networkit(components.ConnectedComponents)
        return self.answers.same_groups(self.ours(algorithms.components), self._strong(self.matrix))

    def strong_components(self) -> bool:
        """A third of the edges go one way, a third the other, and a third both ways."""
        edges, way = self.graph.edges, pl.col("weight") % 3
        back = edges.filter(way != 1).select(source="target", target="source")
        edges = pl.concat([edges.filter(way != 0)[:, :2], back])
        ends = tuple(end.to_numpy().astype(np.int32) for end in edges)
        groups = self._strong(sparse.csr_array((np.ones(edges.height), ends), self.matrix.shape))
        return self.answers.same_groups(self.ours(algorithms.strong_components, edges), groups)

    @cached_property
    def _clustering(self) -> tuple[np.ndarray, dict[str, float]]:
        found = self.networkit(centrality.LocalClusteringCoefficient, turbo=True)
        return np.array(found.scores()), self.peers

    def clustering(self) -> bool:
        scores, self.peers = self._clustering
        return self.agree(self.ours(algorithms.clustering), scores)

    def triangles(self) -> bool:
        (scores, self.peers), degrees = self._clustering, np.diff(self.matrix.indptr)
        return self.agree(self.ours(algorithms.triangles), scores * degrees * (degrees - 1) / 2)

    def k_core(self) -> bool:
        self.peer("igraph", self.graph.ig.coreness)
        cores = self.networkit(centrality.CoreDecomposition).scores()
        return self.agree(self.ours(algorithms.k_core), cores)

    def louvain(self) -> bool:
        labels = pl.Series(self.networkit(community.PLM).getPartition().getVector())
        theirs = self.answers.modularity(labels[self.graph.vertices])
        return self.answers.modularity(self.ours(algorithms.louvain)) > theirs - 0.01

    def _winners(self, found: pl.Series):
        """For a sample of the vertices, the commonest labels among the neighbours, ascending."""
        labels = self.answers.for_all(found)
        for place in np.random.default_rng(0).integers(len(found), size=CHECKED_VERTICES).tolist():
            vertex = self.graph.vertices[place]
            near = self.matrix.indices[slice(*self.matrix.indptr[vertex : vertex + 2])]
            seen, votes = np.unique(labels[near], return_counts=True)
            yield place, seen[votes == votes.max()]

    def cdlp(self) -> bool:
        self.networkit(community.PLP, updateThreshold=0, maxIterations=ROUNDS)
        before, after = (self.ours(algorithms.cdlp, iterations=x) for x in (ROUNDS - 1, ROUNDS))
        return all(after[place] == best[0] for place, best in self._winners(before))

    def label_propagation(self) -> bool:
        self.networkit(community.PLP)
        labels = self.ours(algorithms.label_propagation)
        return all(labels[place] in best for place, best in self._winners(labels))

    def cell(self, job: str) -> str:
        self.peers = {}
        require(getattr(self, job.replace("-", "_"))(), f"{job} on {self.graph.name}")
        peer = min(self.peers, key=self.peers.get)
        return f"{self.seconds:.2g} s, {ratio(self.peers[peer], self.seconds)} {peer}"


def main() -> None:
    every = [
        job for job in [*ALGORITHMS, "compiled-pagerank"] if hasattr(Jobs, job.replace("-", "_"))
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["kron", "social", "road", "authors", "small-authors"]
    parser.add_argument("--shapes", nargs="+", choices=UNDIRECTED, default=default)
    parser.add_argument("--jobs", nargs="+", choices=every, default=every)
    parser.add_argument("--smaller", type=int, default=0, help="take so much from each scale")
    parser.add_argument("--cores", type=int, default=2, help="the threads of all")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median")
    parser.add_argument("--seed", type=int, default=0, help="of the graphs")
    options, rows = parser.parse_args(), defaultdict(list)
    bsp.set_threads(options.cores)
    networkit.setNumberOfThreads(options.cores)
    graphblas.ss.config["nthreads"] = options.cores
    for shape in options.shapes:
        jobs = Jobs(Graph(shape, options.seed, options.smaller), options.repeats)
        rows["Job"].append(jobs.graph.name)
        rows["---"].append("---")
        for job in options.jobs:
            rows[job].append(jobs.cell(job))
    for name, cells in rows.items():
        print_row(name, *cells)


main()
