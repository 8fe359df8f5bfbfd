"""Communities of high modularity, by the Leiden method. Direction is ignored.

Result: the smallest id in each vertex's community.
The vertices move as in Louvain. But what becomes one vertex of the next level is a connected part
of a community, which starts there in that community, and so can still leave it. A *round* ends
when no community has two vertices. Odd rounds start afresh, and even ones go on from the last.
Stops: after the last round, once the original vertices have moved again in the best division.
Source: Traag, Waltman and van Eck (2019); the greedy refinement is from Sahu (2024).
"""

from numbers import Integral
from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms.louvain import Louvain
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.owners import smallest_members
from bsp.engine.program import Output
from bsp.engine.result import Result
from bsp.engine.state import ScalarState, VertexState
from bsp.errors import require
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import salt_for
from bsp.kernels.types import Keys

# On a small graph, a round's modularity varies by a few percent, and more rounds take little time.
MOST_ROUNDS, ROUND_EDGES = 8, 2**20  # by default; the edges are those of all rounds together
# A lone round leaves a level sooner than Louvain does, since the parts can still move in the next.
LEVEL_PASSES, STILL_SHARE = 2.25, 16
PASS_GAIN = 0.002  # of modularity, that a sweep must gain for each pass of the next


@built_in
def leiden(
    graph: GraphLike,
    *,
    weight: Weight = None,
    resolution: float = 1.0,
    seed: int = 0,
    levels: bool = False,
    rounds: int | None = None,
    **job: Unpack[JobOptions],
) -> Result:
    """Find connected communities of high modularity, refining them at each level.

    Args:
        graph: Direction is ignored.
        weight: The edge column of weights. By default each edge weighs 1.
        resolution: Above 1 gives smaller communities, and below 1 larger ones.
        seed: Another seed moves the vertices in another order.
        levels: Also give a hierarchy of smaller groups within the communities.
        rounds: Run the method so many times, and keep the best. By default 8 times on a small
            graph, falling to once above about 260,000 edges.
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
    is_count = rounds is None or (isinstance(rounds, Integral) and rounds > 0)
    require(is_count, "rounds", "a whole number from 1 up", rounds)
    return run(Leiden(weight, resolution, seed, levels, rounds), graph, **job)


class Leiden(Louvain):
    name = "leiden"
    best = VertexState(np.int64)  # the division whose `modularity` is the highest so far
    ended = ScalarState(0)  # rounds

    def __init__(
        self, weight: Weight, resolution: float, seed: int, levels: bool, rounds: int | None
    ) -> None:
        super().__init__(weight, resolution, seed)
        self.levels, self.rounds = levels, rounds or 0

    def prepare(self, graph: GraphData) -> None:
        super().prepare(graph)
        affordable = ROUND_EDGES // max(self.first_level[0].total_edges, 1)
        self.rounds = self.rounds or min(max(affordable, 1), MOST_ROUNDS)

    def _has_labels(self) -> bool:
        return bool(self.sweeps or self.merged or self.ended)

    def _is_level_over(self, moved: int, wanted: int, edges: int) -> bool:
        if self.rounds > 1:
            return super()._is_level_over(moved, wanted, edges)
        is_spent = self.reads + wanted > LEVEL_PASSES * edges
        repays = self.communities.gain * edges >= PASS_GAIN * wanted
        return is_spent or not repays or STILL_SHARE * moved <= self.first_moved

    def _next_level(self) -> None:
        before = self.level.num_vertices
        # Then the first parts find new communities, and the next round mends what that harmed.
        forgets = not self.merged and self.ended % 2 == 0 and self.ended + 1 < self.rounds
        labels = self._contract_parts(self.salt)
        if labels is None:
            self._contract(self.communities)
        self._divide(None if forgets else labels)
        self.merged, self.sweeps, self.reads = True, 0, 0
        if self.level.num_vertices == before:
            self._end_round()

    def _contract_parts(self, salt: int) -> Keys | None:
        """Refine, and if any vertices joined, contract the parts and return their communities."""
        parts, joined = self.communities.refined(~salt % 2**64)
        if not joined:
            return None
        labels = self.communities.labels
        namers = self._contract(parts).kept  # each is one of its part's own vertices
        return smallest_members(self.level, arrays.take(labels, namers))

    def _end_round(self) -> None:
        found, modularity = self._members(self.level.keys), self.communities.modularity()
        if self.modularity is None or modularity > self.modularity:
            self.best, self.modularity = found, modularity
        self.ended += 1
        if self.ended == self.rounds:
            self._refine(self.best)
        else:
            self._refine(found if self.ended % 2 else self.graph.keys)
            self.refines = False

    def output(self) -> Output:
        output = super().output()
        if self.levels:
            found = enumerate(self._hierarchy(), 1)
            output.columns += [pl.Series(f"level_{level}", labels) for level, labels in found]
            output.key_columns = tuple(column.name for column in output.columns)
        return output

    def _hierarchy(self) -> list[Keys]:
        """The levels of one more round, in which no vertex leaves its community."""
        last = self.communities.labels
        found: list[Keys] = []
        count = self.graph.comm.total(np.count_nonzero(last == self.graph.keys))
        while (labels := self._contract_parts(salt_for(self.seed, ~len(found)))) is not None:
            if self.level.num_vertices == count:
                break
            self._divide(labels)
            found.append(smallest_members(self.graph, self._members(self.level.keys)))
        return [*found, last]
