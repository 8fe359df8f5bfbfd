"""FastRP: an embedding by fast random projection.

Result: each vertex starts with a sparse random vector. In a round, it takes the mean of the vectors
at the far ends of its out-edges. Its embedding is a weighted sum of these means, each at length 1.
Message: the vector, against the edges. Combiner: sum. Stops: after a round for each weight.
Source: Chen, Sultan, Tian, Chen and Skiena, "Fast and accurate network embeddings via very sparse
random projection" (2019).
"""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Real
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import asked_weights
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.means import NeighborMeans
from bsp.engine.primitives.vertices import map_vertices
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import require, require_count
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.kernels.primitives import embedding
from bsp.kernels.primitives.ids import salt_for
from bsp.partition.runtime import memory

MOST_DIMENSIONS = 1 << 14
MOST_WEIGHT = 1e30  # so that sums fit a float32


@built_in
def fastrp(
    graph: GraphLike,
    dimensions: int = 128,
    *,
    iteration_weights: Sequence[float] = (0.0, 1.0, 1.0),
    normalization: float = 0.0,
    weight: Weight = None,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Give each vertex a vector, such that vertices with like surroundings get like vectors.

    Args:
        graph: A vertex is described by where its out-edges lead, so one without any gets zeros.
            Most graphs embed better as undirected ones.
        dimensions: The length of a vector, up to 16,384.
        iteration_weights: How much the vertices 1, 2, 3... steps away count.
        normalization: From -1 to 1. A vertex counts in others' vectors by its degree to this
            power, so a negative number plays the hubs down.
        weight: The edge column by which a vertex weighs its neighbours. By default all are alike.
        seed: Of the random vectors.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `embedding`, an array of float32.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 4)], directed=False)
        >>> bsp.algorithms.fastrp(graph, dimensions=16)["embedding"].to_numpy().shape
        (4, 16)
    """
    require_count("dimensions", dimensions, MOST_DIMENSIONS)
    factors = list(iteration_weights) if isinstance(iteration_weights, Iterable) else []
    fit = all(isinstance(x, Real) and abs(float(x)) <= MOST_WEIGHT for x in factors)
    wanted = "a list of numbers up to 1e30, not all 0"
    require(fit and any(factors), "iteration_weights", wanted, iteration_weights)
    is_power = isinstance(normalization, Real) and -1 <= normalization <= 1
    require(is_power, "normalization", "from -1 to 1", normalization)
    program = FastRP(int(dimensions), [*map(float, factors)], normalization, weight, seed)
    return run(program, graph, **job)


class FastRP(Program):
    name = "fastrp"

    def __init__(
        self,
        dimensions: int,
        iteration_weights: list[float],
        normalization: float,
        weight: Weight,
        seed: int,
    ) -> None:
        self.dimensions, self.factors, self.power = dimensions, iteration_weights, normalization
        self.weight, self.seed = weight, seed

    def prepare(self, graph: GraphData) -> None:
        self.view, self.weights = graph.view("out"), asked_weights(graph, self.weight, "out")
        size = 4 * self.dimensions * (2 * len(graph.keys) + self.view.plan.slots)
        memory.require(graph.comm, size, "the embedding", "ask for fewer dimensions")

    def initial_state(self) -> State:
        shape = len(self.graph.keys), self.dimensions
        project = partial(embedding.project, salt=salt_for(self.seed, 0))
        vectors, scales = np.empty(shape, np.float32), np.maximum(self.view.degrees, 1.0)
        map_vertices(self.graph, project, self.graph.keys, scales**self.power, vectors)
        return State({"vectors": vectors, "embedding": np.zeros(shape, np.float32)})

    def start(self, state: State) -> None:
        self.means = NeighborMeans(self.view, self.weights, state.arrays["vectors"])
        self.embedding = state.arrays["embedding"]

    def step(self, superstep: int) -> int:
        self.means.advance(self.embedding, self.factors[superstep])
        return self.graph.num_vertices * any(self.factors[superstep + 1 :])

    def state(self) -> State:
        return State({"vectors": self.means.vectors, "embedding": self.embedding})

    def output(self) -> Output:
        return Output([pl.Series("embedding", self.embedding)])
