from typing import Any, final

from bsp.kernels.types import Array, Flags, Floats, Locals, Offsets

def clearances(forward: Any, backward: Any) -> Locals: ...

@final
class NarrowLevels:
    def __init__(
        self,
        view: Any,
        clearances: Locals,
        cells: Locals,
        paths: Array,
        lane_bits: int,
        narrow: int,
    ) -> None: ...
    def horizon(self, start: int, stop: int) -> int: ...
    def costs(self, starts: Offsets, otherwise: int) -> Offsets: ...
    def forward(
        self, start: int, stop: int, unseen: Flags, levels: int, budget: int
    ) -> tuple[list[int], bool]: ...
    def backward(self, starts: Offsets, last: Array, scores: Floats) -> Array: ...
