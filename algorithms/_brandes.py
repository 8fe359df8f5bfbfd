"""What the kinds of betweenness share: their sources, and the scale of their scores."""

from numbers import Integral

import numpy as np
import polars as pl

from bsp.engine.primitives.many_searches import PathShares
from bsp.engine.program import Output, Program
from bsp.engine.weights import edge_weights
from bsp.errors import require
from bsp.graph import weights
from bsp.graph.data import GraphData, Weight
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives.ids import hashed, salt_for
from bsp.kernels.types import Floats, Keys, Locals
from bsp.words import option

# The exact answer takes a search from every vertex. On a larger graph the default is a sample.
EXACT_VERTICES, EXACT_EDGES = 10_000, 500_000
SAMPLES = 100


def length_for(graph: GraphData, weight: Weight) -> str | None:
    """Collective. Only a weight that the call itself names is a length."""
    if weight is None and graph.schema.weight:
        graph.comm.warn(
            f"betweenness counts hops. For lengths, give it {option('weight', graph.schema.weight)}"
        )
    if weight is True and graph.schema.weight:
        return graph.schema.weight
    return None if weight is None else weights.choose(graph, weight, guess=False)


class FromSources(Program):
    """From all vertices, from a sample of them, or from those that were named."""

    def __init__(
        self,
        samples: int | None,
        source: Vertices | None,
        normalized: bool,
        seed: int,
        weight: str | None,
    ) -> None:
        if samples is not None:
            is_count = isinstance(samples, Integral) and samples > 0
            require(is_count, "samples", "a whole number from 1 up", samples)
        self.samples, self.source, self.seed = samples and int(samples), source, seed
        self.normalized, self.weight = normalized, weight

    def prepare(self, graph: GraphData) -> None:
        self.comm, n = graph.comm, graph.num_vertices
        is_small = n <= EXACT_VERTICES and graph.num_edges <= EXACT_EDGES
        self.wanted = min(self.samples or (n if is_small else SAMPLES), n)
        self.is_estimate = self.source is None and self.wanted < n
        if self.is_estimate:
            self.comm.warn(
                f"{self.name} is an estimate, from {self.wanted:,} of the {n:,} vertices as "
                f"sources. For the exact answer, use {option('samples', n)}"
            )
        elif self.seed:
            self.comm.note(f"{self.name} is exact here, and so the same for any seed")

    def resume(self) -> None:
        def drawn(keys: Keys) -> Keys:
            draws = hashed(keys, salt_for(self.seed, 0))
            is_all = self.wanted >= len(keys)
            return keys if is_all else keys[np.argpartition(draws, self.wanted)[: self.wanted]]

        def joined(*two: Keys) -> Keys:
            return drawn(np.concatenate(two)) if self.source is None else np.concatenate(two)

        keys = self.graph.keys
        own = drawn(keys) if self.source is None else keys[select(self.graph, self.source)]
        self.sources = np.sort(self.comm.fold(joined, own))

    def path_shares(self, by_edge: bool) -> PathShares:
        """Collective. The shortest of parallel edges share one path equally."""
        view, shares = self.graph.view("out"), None
        lengths = edge_weights(self.graph, self.weight, "out") if self.weight else None
        if view.repeats[0] > view.repeats[1]:
            pairs = view.sources().astype(np.uint64) << np.uint64(32) | view.targets
            edges = pl.DataFrame({"pair": pairs, "length": 1.0 if lengths is None else lengths})
            is_least = pl.col("length") == pl.col("length").min().over("pair")
            edges = edges.with_columns(least=is_least.cast(pl.Float64))
            share = pl.col("least") / pl.col("least").sum().over("pair")
            shares = edges.select(share).to_series().to_numpy()
        return PathShares(view, lengths, shares, by_edge)

    def of_vertices(self, scores: Floats) -> Output:
        n = self.graph.num_vertices
        if self.is_estimate:
            # A vertex lies on no path from itself, so the sample stands for the n - 1 others.
            others = self.wanted - np.isin(self.graph.keys, self.sources)
            scores = scores * (n - 1) / np.maximum(others, 1)
        return self.scaled(scores, (n - 1) * (n - 2))

    def scaled(self, scores: Floats, pairs: int, edges: Locals | None = None) -> Output:
        """Given how many ordered pairs a score is summed over."""
        scores = np.minimum(scores, max(pairs, 1))  # rounding may pass it
        scores /= max(pairs, 1) if self.normalized else 1 if self.graph.schema.directed else 2
        figures = {"estimate": self.is_estimate, "sources": len(self.sources)}
        return Output([pl.Series("betweenness", scores)], figures=figures, edges=edges)
