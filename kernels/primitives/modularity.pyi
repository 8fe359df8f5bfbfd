from typing import final

from bsp.kernels.types import Array, Flags, Floats, Locals, Offsets

@final
class Links:
    def __init__(
        self,
        offsets: Offsets,
        targets: Locals,
        weights: Floats | None,
        labels: Locals,
        communities: int,
    ) -> None: ...
    def move(
        self,
        vertices: Locals,
        strengths: Floats,
        totals: Floats,
        ties: Array,
        penalty: float,
        woken: Flags,
    ) -> Locals: ...
    def merge(
        self, members: Locals, starts: Offsets, strengths: Floats
    ) -> tuple[Locals, Locals, Floats]: ...
