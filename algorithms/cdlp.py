"""Community detection by label propagation, as the LDBC Graphalytics benchmark defines it.

Result: each vertex's label after rounds in which all vertices move at once.
Stops: after the given rounds. Unbounded, it may flip for ever, as it does on a single edge.
"""

from typing import Unpack

from bsp.algorithms._built_in import built_in
from bsp.algorithms._voting import Voting
from bsp.coordinator.job import JobOptions, run
from bsp.engine.result import Result
from bsp.graph.data import HasData, Weight
from bsp.kernels.types import Keys, Locals
from bsp.tables.columns import Column


@built_in
def cdlp(
    graph: HasData,
    *,
    weight: Weight = None,
    labels: Column | None = None,
    iterations: int | None = None,
    max_iterations: int = 100,
    **job: Unpack[JobOptions],
) -> Result:
    """Move all vertices at once to their neighbours' commonest label, the smallest on a tie.

    Args:
        weight: A column that gives each edge's votes; by default one.
        labels: A vertex column of starting labels; by default the ids.
        iterations: Run exactly so many rounds.
        max_iterations: Stop unconverged after so many rounds.

    Returns:
        The columns `id` and `label`.
    """
    return run(
        Cdlp(weight, labels), graph, iterations=iterations, max_iterations=max_iterations, **job
    )


class Cdlp(Voting):
    name = "cdlp"

    def ballot(self, superstep: int) -> tuple[Locals, Locals, Keys | None, int]:
        return self.awake, self.awake[:0], None, 0
