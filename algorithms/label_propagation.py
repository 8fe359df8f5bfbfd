"""Label propagation that settles.

Result: labels such that every vertex holds one of its neighbours' commonest.
In each pair of supersteps a hashed half of the vertices votes, then the other half, so neighbours
do not swap labels for ever. A vertex keeps its label on a tie; other ties go by a hash.
Stops: when no vertex wants to move.
Source: Raghavan, Albert and Kumara (2007), made synchronous.
"""

from typing import Unpack

import numpy as np

from bsp.algorithms._built_in import built_in
from bsp.algorithms._voting import Voting
from bsp.coordinator.job import JobOptions, run
from bsp.engine.incremental import Incremental
from bsp.engine.primitives.votes import columns_of
from bsp.engine.result import Result
from bsp.graph.data import GraphLike, Weight
from bsp.graph.dynamic import Change
from bsp.kernels.primitives import parallel, votes
from bsp.kernels.primitives.ids import salt_for
from bsp.kernels.types import Keys, Locals
from bsp.tables.columns import Column
from bsp.tables.ids import TOP_BIT


@built_in
def label_propagation(
    graph: GraphLike,
    *,
    weight: Weight = None,
    labels: Column | None = None,
    seed: int = 0,
    iterations: int | None = None,
    max_iterations: int = 1000,
    **job: Unpack[JobOptions],
) -> Result:
    """Find communities: move vertices to their neighbours' commonest label until all are content.

    Args:
        graph: In-neighbours and out-neighbours both vote.
        weight: The edge column that holds each edge's votes. By default an edge has one vote.
        labels: A vertex column of starting labels. By default each vertex starts with its id. A
            vertex with a null has no vote until it takes a label, and keeps the null if none
            reaches it.
        seed: Another seed breaks ties another way. The same seed gives the same communities on
            any number of ranks.
        iterations: Run exactly this many supersteps.
        max_iterations: Stop with a warning after this many supersteps.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `label`. Vertices with the same label form a community.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (4, 5), (5, 6), (4, 6)])
        >>> len(set(bsp.algorithms.label_propagation(graph).to_dict().values()))
        2
    """
    program = LabelPropagation(weight, labels, seed)
    return run(program, graph, iterations=iterations, max_iterations=max_iterations, **job)


class LabelPropagation(Voting):
    name = "label-propagation"

    def __init__(self, weight: Weight, labels: Column | None, seed: int) -> None:
        super().__init__(weight, labels)
        self.seed = seed

    def ballot(self, superstep: int) -> tuple[Locals, Locals, Keys | None, int]:
        keys, coin = self.graph.keys, salt_for(self.seed, ~(superstep // 2))
        parts = parallel.sliced(
            lambda x: votes.take_turns(x, keys, coin, superstep % 2 == 1), self.awake
        )
        voters, waiting = columns_of(parts)
        return voters, waiting, keys, salt_for(self.seed, superstep)


class IncrementalLabels(LabelPropagation, Incremental):
    """On a stream, where the keys to come are unknown, so codes count from the smallest int64."""

    name = LabelPropagation.name
    coding = None, -(2**63), np.empty(0)

    def __init__(self, *, seed: int = 0, max_iterations: int = 1000, weight: Weight = None) -> None:
        super().__init__(weight, None, seed)
        self.max_iterations = max_iterations

    def follow(self, change: Change) -> int:
        """The ends of the changed edges vote again. Their labels reach any new ghosts."""
        touched = change.of("both").touched
        self.label[change.born] = self.graph.keys[change.born].view(np.uint64) ^ TOP_BIT
        self.votes.plan.broadcast(self.slot_labels, touched)
        self.awake = self.votes.wake(self.slot_labels, touched[:0], np.r_[touched, self.awake])
        return self.graph.comm.total(len(self.awake))
