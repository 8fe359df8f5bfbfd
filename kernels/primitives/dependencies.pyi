from typing import Any, final

from numpy.typing import DTypeLike

from bsp.kernels.primitives.distances import Batch as Batch
from bsp.kernels.types import Array, Floats, Locals

@final
class Dependencies(Batch):
    visits: int
    unvisited: int
    def __init__(
        self, view: Any, shares: Floats | None, scores: Floats, by_edge: bool, dtype: DTypeLike
    ) -> None: ...
    def begin(
        self, sources: Locals, lane: int, distances: Floats, lengths: Floats | None
    ) -> None: ...
    def receive(self, vertices: Locals, rows: Array) -> None: ...
    def undo(self, kept: int) -> None: ...
