"""The peers of the core algorithms, and the checks of bsp's answers. Only computing is timed."""

import multiprocessing
import statistics
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import duckdb
import graphblas
import networkit
import numpy as np
import polars as pl
import scipy.sparse
from processes import repeated, require
from scipy.sparse.csgraph import dijkstra

P = 0.05
CHECKED_VERTICES = 20_000


class Time(NamedTuple):
    peer: str
    seconds: float
    is_bound: bool = False  # it was stopped, so it takes longer than this

    def __str__(self) -> str:
        return f"{'>' * self.is_bound}{self.seconds:.3g}"

    def over(self, ours: float) -> str:
        ratio = self.seconds / ours
        return f"{'>' * self.is_bound}{ratio:.{1 if ratio >= 1 else 2}f}x"


class Peers:
    """Each job checks bsp's answer, and returns its peers' times."""

    def __init__(self, folder: Path, threads: int, repeats: int, sources: list[int]) -> None:
        self.folder, self.threads, self.repeats, self.notes = folder, threads, repeats, []
        self.edges = pl.read_parquet(folder / "edges.parquet")
        self.vertices = pl.read_parquet(folder / "groups.parquet")
        self.ids = self.vertices["id"].to_numpy()
        self.starts = np.searchsorted(self.ids, sources)
        graphblas.ss.config["nthreads"] = threads
        networkit.setNumberOfThreads(1)  # OpenMP's threads would not survive a fork

    def timed(self, job):
        """The median seconds, and the answer."""

        def once():
            started = time.perf_counter()
            answer = job()
            return time.perf_counter() - started, answer

        runs = repeated(once, self.repeats)
        return statistics.median(seconds for seconds, _ in runs), runs[0][1]

    def forked(self, peer: str, job, limit: float | None, answer=lambda _: None):
        """Time a job in a process that can be stopped after `limit` seconds."""
        ours, theirs = multiprocessing.Pipe()

        def work() -> None:
            networkit.setNumberOfThreads(self.threads if peer.startswith("NetworKit") else 1)
            theirs.send(None)
            seconds, found = self.timed(lambda: (job(), theirs.send(None))[0])
            theirs.send((seconds, answer(found)))

        child = multiprocessing.get_context("fork").Process(target=work)
        child.start()
        theirs.close()
        ours.recv()
        result = None if ours.poll(limit) else (limit, None, True)
        while result is None:
            result = ours.recv()
        child.kill()
        child.join()
        return Time(peer, result[0], *result[2:]), result[1]

    def ours(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.folder / f"{name}.parquet")

    @cached_property
    def ends(self) -> list[np.ndarray]:
        places = np.zeros(self.ids.max() + 1, np.int32)
        places[self.ids] = np.arange(len(self.ids))
        return [places[self.edges[end].to_numpy()] for end in ("source", "target")]

    @cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        weights = self.edges["weight"].to_numpy().astype(np.float64)
        half = scipy.sparse.csr_array((weights, self.ends), shape=(len(self.ids),) * 2)
        return half + half.T

    @cached_property
    def network(self) -> networkit.Graph:
        network = networkit.Graph(len(self.ids))
        network.addEdges(tuple(end.astype(np.uint64) for end in self.ends))
        return network

    @cached_property
    def ranking(self) -> tuple[float, np.ndarray]:
        n, rows = len(self.ids), self.matrix
        pattern = graphblas.Matrix.from_csr(rows.indptr, rows.indices, True, ncols=n)
        scores, seconds = np.zeros(n), []
        for _ in range(self.repeats):
            scores[:], total = 0, 0.0
            for _ in range(10):
                shares = graphblas.Vector.from_dense(
                    (1 + P * scores) / np.diff(rows.indptr).clip(1)
                )
                started = time.perf_counter()
                product = pattern.mxv(shares, graphblas.semiring.plus_second).new()
                product.wait()
                total += time.perf_counter() - started
                scores = product.to_dense(fill_value=0)
            seconds.append(total)
        return statistics.median(seconds), scores

    def check_scores(self, table: pl.DataFrame) -> None:
        expected = pl.DataFrame({"id": self.ids, "expected": self.ranking[1]}).filter(
            np.diff(self.matrix.indptr) > 0
        )
        both = expected.join(table, "id")
        require(both.height == expected.height, "tunkrank lacks vertices")
        require(np.allclose(both["score"], both["expected"], rtol=1e-9, atol=0), "tunkrank")

    def tunkrank(self) -> list[Time]:
        self.check_scores(self.ours("tunkrank"))
        return [Time("GraphBLAS", self.ranking[0])]

    def winners(self, labels: np.ndarray):
        """For a sample of vertices, the commonest labels among the neighbours, ascending."""
        for vertex in np.random.default_rng(0).integers(len(labels), size=CHECKED_VERTICES):
            start, stop = self.matrix.indptr[vertex : vertex + 2]
            if stop > start:
                seen, votes = np.unique(labels[self.matrix.indices[start:stop]], return_counts=True)
                yield vertex, seen[votes == votes.max()]

    def plp(self, **settings) -> list[Time]:
        network = self.network
        return [
            self.forked(
                "NetworKit", lambda: networkit.community.PLP(network, **settings).run(), None
            )[0]
        ]

    def cdlp(self) -> list[Time]:
        before, after = (self.ours(name)["label"].to_numpy() for name in ("cdlp-before", "cdlp"))
        require(all(after[v] == best[0] for v, best in self.winners(before)), "cdlp's last round")
        return self.plp(updateThreshold=0, maxIterations=10)

    def label_propagation(self) -> list[Time]:
        labels = self.ours("label-propagation")["label"].to_numpy()
        require(all(labels[v] in best for v, best in self.winners(labels)), "labels did not settle")
        return self.plp()

    @cached_property
    def shortest(self):
        matrix, start = self.matrix, self.starts[0]
        return self.timed(lambda: dijkstra(matrix, indices=start, return_predecessors=True))

    def bellman_ford(self, job: str = "bellman-ford") -> list[Time]:
        seconds, (distances, _) = self.shortest
        require(np.array_equal(distances, self.ours(job)[:, 1]), job)
        return [Time("SciPy", seconds)]

    def summarize(self) -> list[Time]:
        groups = self.vertices.lazy().select("id", g=pl.col("id").min().over("group"))
        query = (
            self.edges.lazy()
            .join(groups, left_on="source", right_on="id")
            .join(groups, left_on="target", right_on="id")
            .group_by(
                source=pl.min_horizontal("g", "g_right"), target=pl.max_horizontal("g", "g_right")
            )
            .agg(pl.len(), pl.col("weight").sum())
        )
        seconds, expected = self.timed(query.collect)
        require(sorted(expected.rows()) == self.ours("summarize").rows(), "the summary's edges")
        with duckdb.connect(config={"threads": self.threads}) as database:
            for table, name in (("e", "edges"), ("v", "groups")):
                database.read_parquet(str(self.folder / f"{name}.parquet")).create(table)
            sql = """
                with m as (select id, min(id) over (partition by "group") g from v)
                select least(s.g, t.g), greatest(s.g, t.g), count(*), sum(weight)
                from e join m s on source = s.id join m t on target = t.id group by all"""
            duck_seconds, _ = self.timed(lambda: database.execute(sql).fetchall())
        return [Time("Polars", seconds), Time("DuckDB", duck_seconds)]
