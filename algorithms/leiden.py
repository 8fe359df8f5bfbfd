"""Communities of high modularity, by the Leiden method. Direction is ignored.

Result: the smallest id in each vertex's community.
The vertices move as in Louvain. But what becomes one vertex of the next level is a connected part
of a community, which starts there in that community, and so can still leave it. A *round* ends
when no community has two vertices. Then the original vertices move again, and another round
follows while the graph is small and the last one gained. Stops: after that.
Source: Traag, Waltman and van Eck (2019); the greedy refinement is from Sahu (2024).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms.louvain import Louvain
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.owners import smallest_members
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, State, VertexState
from bsp.errors import require
from bsp.graph.data import GraphLike, Weight
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Keys

ROUND_GAIN = 1e-3  # the share of the modularity that a round must add, for another to follow
ROUND_EDGES = 2**21  # all rounds together begin on at most so many edges, unless there is only one


@built_in
def leiden(
    graph: GraphLike,
    *,
    weight: Weight = None,
    resolution: float = 1.0,
    seed: int = 0,
    levels: bool = False,
    **job: Unpack[JobOptions],
) -> Result:
    """Find connected communities of high modularity, refining them at each level.

    Args:
        graph: Direction is ignored.
        weight: The edge column of weights. By default each edge weighs 1.
        resolution: Above 1 gives smaller communities, and below 1 larger ones.
        seed: Another seed moves the vertices in another order.
        levels: Also give the smaller groups of which the communities were built.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `label`, which is the smallest id in the vertex's community.
        `stats["modularity"]` is the modularity of these communities. With `levels`, the columns
        `level_1`, `level_2` and so on follow. Each group of a level is connected, and lies within
        a group of the next level. The last level equals `label`.

    Example:
        >>> edges = [(1, 2), (2, 3), (1, 3), (3, 4), (4, 5), (5, 6), (4, 6)]
        >>> graph = bsp.from_edges(edges, directed=False)
        >>> bsp.algorithms.leiden(graph).to_dict()
        {1: 1, 2: 1, 3: 1, 4: 4, 5: 4, 6: 4}
    """
    require(0 <= resolution < np.inf, "the resolution", "0 or more", resolution)
    return run(Leiden(weight, resolution, seed, levels), graph, **job)


class Leiden(Louvain):
    name = "leiden"
    best = VertexState(np.int64)  # the division whose `modularity` is the highest so far
    rounds = ScalarState(0)  # that have ended
    is_last_round = ScalarState(False)
    depth = ScalarState(0)  # the length of `history`

    def __init__(self, weight: Weight, resolution: float, seed: int, levels: bool) -> None:
        super().__init__(weight, resolution, seed)
        self.levels = levels
        self.history: list[Keys] = []  # `member` at each level of this round, if that is wanted

    def start(self, state: State) -> None:
        super().start(state)
        self.history = [state.arrays[f"level_{level}"] for level in range(self.depth)]

    def state(self) -> State:
        self.depth = len(self.history)
        state = super().state()
        state.arrays |= {f"level_{level}": labels for level, labels in enumerate(self.history)}
        return state

    def _has_labels(self) -> bool:
        return self.merged or super()._has_labels()

    def step(self, superstep: int) -> int:
        if (active := super().step(superstep)) or self.is_last_round:
            return active
        self.refines, self.history = False, []
        self._next_level()
        return self.level.num_vertices

    def _next_level(self) -> None:
        level, labels = self.level, self.communities.labels
        parts, joined = self.communities.refined(~self.salt % 2**64)
        self._contract(parts if joined else self.communities)
        self.merged, self.sweeps, self.reads = True, 0, 0
        if joined:  # a part is named by one of its own vertices
            labels = arrays.take(labels, self.kept)
        self._divide(smallest_members(self.level, labels) if joined else None)
        if self.level.num_vertices == level.num_vertices:
            self._end_round()
        elif self.levels:
            self.history.append(self._members(self.level.keys))

    def _end_round(self) -> None:
        before, modularity = self.modularity, self.communities.modularity()
        if before is None or modularity > before:
            self.best, self.modularity = self._members(self.level.keys), modularity
        self.rounds += 1
        is_spent = (self.rounds + 1) * self.first_level[0].total_edges > ROUND_EDGES
        is_still = before is not None and modularity - before <= ROUND_GAIN * abs(before)
        self.is_last_round = is_spent or is_still
        self._refine(self.best)

    def output(self) -> Output:
        output = super().output()
        if self.levels:
            found, counts = [self.communities.labels], set()
            found += self.communities.nested(self.history[::-1])
            columns = []
            for labels in reversed(found):  # nested levels with as many groups are the same
                count = self.graph.comm.total(np.count_nonzero(labels == self.graph.keys))
                if count not in counts:
                    columns.append(pl.Series(f"level_{len(columns) + 1}", labels))
                counts.add(count)
            output.columns += columns
            output.key_columns += tuple(column.name for column in columns)
        return output
