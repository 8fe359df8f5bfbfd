"""Community detection by label propagation, as the LDBC Graphalytics benchmark defines it.

Result: each vertex's label after rounds in which all vertices move at once.
Stops: after the given rounds. Unbounded, it may flip for ever, as it does on a single edge.
"""

from typing import Unpack

from bsp.algorithms._built_in import built_in
from bsp.algorithms._voting import Voting
from bsp.coordinator.job import JobOptions, run
from bsp.engine.result import Result
from bsp.graph.data import GraphLike, Weight
from bsp.kernels.types import Keys, Locals
from bsp.tables.columns import Column


@built_in
def cdlp(
    graph: GraphLike,
    *,
    weight: Weight = None,
    labels: Column | None = None,
    iterations: int | None = None,
    max_iterations: int = 100,
    **job: Unpack[JobOptions],
) -> Result:
    """Move all vertices at once to their neighbours' commonest label, the smallest on a tie.

    This is label propagation as the Graphalytics benchmark defines it. Its labels can flip for
    ever, so give `iterations`. To find communities, prefer `louvain` or `label_propagation`.

    Args:
        graph: In-neighbours and out-neighbours both vote.
        weight: The edge column that holds each edge's votes. By default an edge has one vote.
        labels: A vertex column of starting labels. By default each vertex starts with its id.
        iterations: Run exactly this many rounds.
        max_iterations: Stop with a warning after this many rounds.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `label`.

    Example:
        >>> edges = [(1, 2), (2, 3), (1, 3), (3, 4), (4, 5), (5, 6), (4, 6)]
        >>> graph = bsp.from_edges(edges, directed=False)
        >>> bsp.algorithms.cdlp(graph, iterations=5).to_dict()
        {1: 1, 2: 1, 3: 1, 4: 3, 5: 3, 6: 3}
    """
    return run(
        Cdlp(weight, labels), graph, iterations=iterations, max_iterations=max_iterations, **job
    )


class Cdlp(Voting):
    name = "cdlp"

    def ballot(self, superstep: int) -> tuple[Locals, Locals, Keys | None, int]:
        return self.awake, self.awake[:0], None, 0
