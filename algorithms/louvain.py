"""Communities of high modularity, by the Louvain method. Direction is ignored.

Result: the smallest id in each vertex's community.
In each superstep the vertices move, in turns, to the neighbouring community that gains most.
When few still move, each community becomes one vertex of a smaller graph: the next level.
Once a level no longer raises the modularity, the original vertices may move once more, which frees
those that an early merge took along, and the levels go on from there. Stops: at that point again.
A vertex that moves away may leave its community in pieces, so at the end each connected piece
becomes a community of its own. That never lowers the modularity.
Source: Blondel, Guillaume, Lambiotte and Lefebvre (2008); Traag, Waltman and van Eck (2019).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import asked_weights, require_same_scale, rescaled
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.communities import Communities
from bsp.engine.primitives.connected import ConnectedSets
from bsp.engine.primitives.contraction import Contraction
from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.reductions import clear_edges, flags_of
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, State, VertexState
from bsp.errors import require
from bsp.graph.data import GraphData, HasData, Weight
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import salt_for
from bsp.kernels.types import Floats, Keys
from bsp.partition.runtime.comm import Comm

MOST_SWEEPS = 24  # in one level
REFINING_SWEEPS = 6  # over the original vertices, the second time
STILL_SHARE = 100  # a level ends once a sweep moves under one vertex in so many
LEAST_GAIN = 1e-6  # of modularity, for a level to be followed by another


@built_in
def louvain(
    graph: HasData,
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

    def __init__(self, weight: Weight, resolution: float, seed: int) -> None:
        self.weight, self.resolution, self.seed = weight, resolution, seed

    def prepare(self, graph: GraphData) -> None:
        weights, self.is_rescaled = asked_weights(graph, self.weight, "both"), False
        if weights is not None:
            weights, self.is_rescaled = rescaled(graph.comm, weights)
            weights = _whole(graph.comm, weights)
        self.first_level = graph.view("both"), graph, weights

    def begin(self) -> None:
        self.member = self.graph.keys

    def start(self, state: State) -> None:
        require_same_scale("sweeps" in state.scalars, self.is_rescaled)
        super().start(state)
        self.merged |= "edges" in state.tables  # version 1 stored the level's edges
        self.view, self.level, self.weights = self.first_level
        if self.merged:
            self._contract(self.member)
        if self.sweeps:
            table = state.tables["vertices"]
            table = table[arrays.inverse(self.level.local_numbers(table["key"].to_numpy()))]
            self._divide(table["label"].to_numpy())
            self.awake = arrays.where(table["awake"].to_numpy())
        else:
            self._divide(None if self.merged else self.member)

    def state(self) -> State:
        state = super().state()
        if self.sweeps:
            own = {"key": self.level.keys, "label": self.communities.labels}
            own["awake"] = flags_of(self.awake, len(self.level.keys))
            state.tables["vertices"] = pl.DataFrame(own)
        return state

    def _contract(self, labels: Keys) -> None:
        contraction = Contraction(self.view, self.level, labels, self.weights)
        self.level, self.weights = contraction.graph, contraction.weights
        self.view = self.level.view("out")

    def _divide(self, labels: Keys | None) -> None:
        self.communities = Communities(self.view, self.level, labels, self.weights, self.resolution)
        self.awake = arrays.positions(len(self.level.keys))

    def step(self, superstep: int) -> int:
        movers, self.awake = self.communities.move(self.awake, salt_for(self.seed, superstep))
        self.sweeps += 1
        moved = self.graph.comm.total(len(movers))
        if self.refines and not self.merged:
            is_over = not moved or self.sweeps >= REFINING_SWEEPS
        else:
            is_over = STILL_SHARE * moved <= self.level.num_vertices or self.sweeps >= MOST_SWEEPS
        return self._next_level() if is_over else self.level.num_vertices

    def _next_level(self) -> int:
        labels, before = self.communities.labels, self.level.num_vertices
        member = Owners(self.level, self.member).fetch(labels) if self.merged else labels
        del self.communities  # to make room for the next
        self._contract(labels)
        self._divide(None)
        self.merged, self.sweeps, modularity = True, 0, self.communities.modularity()
        gain = np.inf if self.modularity is None else modularity - self.modularity
        if gain > 0:
            self.member, self.modularity = member, modularity
        if gain <= LEAST_GAIN or self.level.num_vertices == before:
            if self.refines:
                return 0
            self.refines, self.merged = True, False
            self.view, self.level, self.weights = self.first_level
            self._divide(self.member)
        return self.level.num_vertices

    def output(self) -> Output:
        view, graph, weights = self.first_level
        inside = arrays.full(len(view.targets), True, bool) if weights is None else weights > 0
        _, numbers = arrays.numbered(view.plan.extended(self.member))
        clear_edges(view, inside, numbers, unless="equal")
        labels = ConnectedSets(view.masked(inside)).smallest(graph.keys)
        modularity = Communities(view, graph, labels, weights, self.resolution).modularity()
        return Output([pl.Series("label", labels)], ("label",), figures={"modularity": modularity})


def _whole(comm: Comm, weights: Floats) -> Floats:
    """In proportion, but whole numbers with a sum below 2^52, which add up alike in any order."""
    largest = max(comm.gather_numbers(max(parallel.sliced(lambda x: x.max(initial=0), weights)))[0])
    shift = 20 - int(np.frexp(largest)[1])
    # A first, coarse sum is exact, and shows how many more bits there is room for.
    sums = parallel.sliced(lambda x: int(np.ceil(np.ldexp(x, shift)).sum()), weights)
    shift += 51 - comm.total(sum(sums)).bit_length()
    return parallel.elementwise(lambda x: np.ceil(np.ldexp(x, shift)), weights)
