"""How an author declares an aggregator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Aggregator:
    """A value that all vertices add to, and can read one superstep later.

    Args:
        combine: "sum", "min", "max", "any", "all", or a function of two values.
        type: Declared as for a vertex's value. By default it is float64, or bool for "any" and
            "all". In a class without types it is any object.
        persistent: Keep accumulating, instead of starting afresh in each superstep.
        initial: The value before anything is added. By default it is the one that changes
            nothing, such as 0 for a sum. With a function, or with ids, there is no default.

    Example:
        >>> class Busiest(bsp.Vertex):
        ...     aggregators = {"most": bsp.Aggregator("max", int, persistent=True)}
        ...     def compute(self, messages):
        ...         self.aggregate("most", self.out_degree)
        ...         self.vote_to_halt()
        >>> bsp.run(Busiest, bsp.from_edges([(1, 2), (1, 3)])).aggregates
        {'most': 2}
    """

    __module__ = "bsp"  # for pickles

    combine: str | Callable[[Any, Any], Any] = "sum"
    type: Any = None
    persistent: bool = False
    initial: Any = None
