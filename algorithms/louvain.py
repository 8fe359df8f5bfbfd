"""Communities of high modularity, by the Louvain method. Direction is ignored.

Result: the smallest id in each vertex's community.
In each superstep the vertices move, in turns, to the neighbouring community that gains most.
When few still move, or the level has had its share of the work, each community becomes one vertex
of a smaller graph: the next level. Once a level no longer raises the modularity, the original
vertices move once more, which frees those that an early merge took along. Stops: after that.
A vertex that moves away may leave its community in pieces, so at the end each connected piece
becomes a community of its own. That never lowers the modularity.
Source: Blondel, Guillaume, Lambiotte and Lefebvre (2008); Rotta and Noack (2011).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import require_same_scale, rescaled
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.communities import Communities
from bsp.engine.primitives.contraction import Contraction
from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.reductions import flags_of
from bsp.engine.primitives.votes import edges_of
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, State, VertexState
from bsp.engine.weights import edge_weights
from bsp.errors import require
from bsp.graph import weights
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import salt_for
from bsp.kernels.types import Array, Floats, Keys
from bsp.partition.adjacency.indexes import Index
from bsp.partition.runtime.comm import Comm

MOST_SWEEPS = 24  # in one level
REFINING_SWEEPS = 6  # over the original vertices, the second time
# A *pass* is as many edges read as the given graph has.
LEVEL_PASSES = 3.25  # refining mends more cheaply what further sweeps would
PASS_GAIN = 0.01  # of modularity, that a refining sweep must gain for each pass of the next
FREE_READS = 2**22  # so many edges take too little time to save on
STILL_SHARE = 50  # a level ends once a sweep moves so many times fewer vertices than its first
LEAST_GAIN = 1e-6  # of modularity, for a level to be followed by another


@built_in
def louvain(
    graph: GraphLike,
    *,
    weight: Weight = None,
    resolution: float = 1.0,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Find connected communities of high modularity.

    Args:
        graph: Direction is ignored.
        weight: The edge column of weights. By default each edge weighs 1.
        resolution: Above 1 gives smaller communities, and below 1 larger ones.
        seed: Another seed moves the vertices in another order.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `label`, which is the smallest id in the vertex's community.
        `stats["modularity"]` is the modularity of these communities.

    Example:
        >>> edges = [(1, 2), (2, 3), (1, 3), (3, 4), (4, 5), (5, 6), (4, 6)]
        >>> graph = bsp.from_edges(edges, directed=False)
        >>> bsp.algorithms.louvain(graph).to_dict()
        {1: 1, 2: 1, 3: 1, 4: 4, 5: 4, 6: 4}
    """
    require(0 <= resolution < np.inf, "the resolution", "0 or more", resolution)
    return run(Louvain(weight, resolution, seed), graph, **job)


class Louvain(Program):
    """`level` is the graph that is being divided: the given one, or if `merged` its contraction."""

    name = "louvain"
    member = VertexState(np.int64)  # of the best division so far, and so a vertex of `level`
    modularity = ScalarState[float | None](None)  # of that division
    merged = ScalarState(False)
    refines = ScalarState(False)
    sweeps = ScalarState(0)  # in this level
    reads = ScalarState(0)  # of edges, by those sweeps
    first_moved = ScalarState(0)  # vertices, by the first of them

    def __init__(self, weight: Weight, resolution: float, seed: int) -> None:
        self.weight, self.resolution, self.seed = weight, resolution, seed

    def prepare(self, graph: GraphData) -> None:
        def build() -> Index:
            scaled, is_rescaled = rescaled(graph.comm, edge_weights(graph, name, "both"))
            return _whole(graph.comm, scaled), np.array([is_rescaled])

        whole, self.is_rescaled = None, False
        if name := weights.choose(graph, self.weight, guess=False) or "":
            whole, (self.is_rescaled,) = graph.weight_indexes.get(f"whole/{name}", build)
        self.first_level = graph.view("both"), graph, whole

    def begin(self) -> None:
        self.member = self.graph.keys

    def start(self, state: State) -> None:
        require_same_scale("sweeps" in state.scalars, self.is_rescaled)
        super().start(state)
        self.merged |= "edges" in state.tables and not self.refines  # as version 1 tells it
        self.view, self.level, self.weights = self.first_level
        self.merges: list[Owners] = []  # from each level's vertices to the next one's
        if self.merged:
            self._contract(self.member)
        if self._has_labels():
            table = state.tables["vertices"]
            table = table[arrays.inverse(self.level.local_numbers(table["key"].to_numpy()))]
            self._divide(table["label"].to_numpy())
            self.awake = arrays.where(table["awake"].to_numpy())
        else:
            self._divide(self.member if self.refines else None)

    def state(self) -> State:
        if self.merged:
            self.member = self._members(self.level.keys)
        state = super().state()
        if self._has_labels():
            own = {"key": self.level.keys, "label": self.communities.labels}
            own["awake"] = flags_of(self.awake, len(self.level.keys))
            state.tables["vertices"] = pl.DataFrame(own)
        return state

    def _has_labels(self) -> bool:
        """Whether the level's communities do not follow from `member`."""
        return self.sweeps > 0

    def _contract(self, labels: Keys | Communities) -> Contraction:
        contraction = Contraction(self.view, self.level, labels, self.weights)
        self.level, self.weights = contraction.graph, contraction.weights
        self.view = self.level.view("out")
        self.merges.append(contraction.owners)
        return contraction

    def _members(self, labels: Keys) -> Keys:
        """Given a label for each vertex of the last level, one for each original vertex."""
        for owners in reversed(self.merges):
            labels = owners.fetch(labels)
        return labels

    def _divide(self, labels: Keys | None) -> None:
        self.communities = Communities(self.view, self.level, labels, self.weights, self.resolution)
        self.awake = arrays.positions(len(self.level.keys))

    def step(self, superstep: int) -> int:
        self.sweeps, self.reads = self.sweeps + 1, self.reads + edges_of(self.view, self.awake)
        self.salt = salt_for(self.seed, superstep)
        movers, self.awake = self.communities.move(self.awake, self.salt)
        moved = self.graph.comm.total(len(movers))
        self.first_moved = moved if self.sweeps == 1 else self.first_moved
        edges, wanted = self.first_level[0].total_edges, edges_of(self.view, self.awake)
        if self.refines:
            is_free = self.reads + wanted <= FREE_READS
            repays = is_free or self.communities.gain * edges >= PASS_GAIN * wanted
            goes_on = moved and repays and self.sweeps < REFINING_SWEEPS
            return self.level.num_vertices if goes_on else 0
        if self.sweeps >= MOST_SWEEPS or self._is_level_over(moved, wanted, edges):
            self._next_level()
        return self.level.num_vertices

    def _is_level_over(self, moved: int, wanted: int, edges: int) -> bool:
        """Given the last sweep's movers, the edges that the next would read, and a pass."""
        is_spent = self.reads + wanted > max(FREE_READS, LEVEL_PASSES * edges)
        return is_spent or STILL_SHARE * moved <= self.first_moved

    def _next_level(self) -> None:
        keys, before = self.level.keys, self.level.num_vertices
        self._contract(self.communities)
        self._divide(None)
        self.merged, self.sweeps, self.reads = True, 0, 0
        modularity = self.communities.modularity()
        gain = np.inf if self.modularity is None else modularity - self.modularity
        if gain > 0:
            keys, self.modularity = self.level.keys, modularity
        else:
            self.merges.pop()
        if gain <= LEAST_GAIN or self.level.num_vertices == before:
            self._refine(self._members(keys))

    def _refine(self, member: Keys) -> None:
        self.member, self.merges, self.merged, self.refines = member, [], False, True
        self.view, self.level, self.weights = self.first_level
        self._divide(member)

    def output(self) -> Output:
        if self.merged:
            self._refine(self._members(self.level.keys))
        self.communities.split()
        # Moves that were made at once may have done harm.
        if self.modularity is not None and self.communities.modularity() < self.modularity:
            self._divide(self.member)
            self.communities.split()
        labels, modularity = self.communities.labels, self.communities.modularity()
        return Output([pl.Series("label", labels)], ("label",), figures={"modularity": modularity})


def _whole(comm: Comm, amounts: Floats) -> Array:
    """In proportion, but whole numbers with a sum below 2^52, which add up alike in any order.

    If they were whole already, and twice their sum fits 32 bits, they get that type."""
    largest = comm.greatest(max(parallel.sliced(lambda x: x.max(initial=0), amounts)))
    shift = 20 - int(np.frexp(largest)[1])
    # A first, coarse sum is exact, and shows how many more bits there is room for.
    sums = parallel.sliced(lambda x: int(np.ceil(np.ldexp(x, shift)).sum()), amounts)
    bits = comm.total(sum(sums)).bit_length() - shift
    if bits < 32 and not comm.total(
        any(parallel.sliced(lambda x: (x > np.floor(x)).any(), amounts))
    ):
        return parallel.cast(amounts, np.uint32)
    return parallel.elementwise(lambda x: np.ceil(np.ldexp(x, 51 - bits)), amounts)
