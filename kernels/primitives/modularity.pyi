from typing import final

from bsp.kernels.types import Flags, Floats, Keys, Locals, Offsets

@final
class LabelledRows:
    def __init__(
        self,
        offsets: Offsets,
        targets: Locals,
        weights: Floats | None,
        labels: Locals | None,
        label_count: int,
    ) -> None: ...
    def best_moves(
        self,
        voters: Locals,
        strengths: Floats,
        totals: Floats,
        keys: Keys,
        penalty: float,
        salt: int,
    ) -> tuple[Locals, Locals]: ...
    def merge(
        self, rows: Locals, starts: Offsets, loop_factor: float
    ) -> tuple[Offsets, Locals, Floats]: ...
    def leaving(self, rows: slice) -> Floats: ...
    def clear_unless(self, rows: slice, rises: bool, flags: Flags) -> None: ...
