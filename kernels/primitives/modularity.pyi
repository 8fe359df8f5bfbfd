from typing import final

from numpy.typing import DTypeLike

from bsp.kernels.types import Array, Floats, Keys, Locals, Offsets

def in_turns(voters: Locals, keys: Keys, salt: int, turns: int) -> list[Locals]: ...
def alone(voters: Locals, strengths: Floats, totals: Floats) -> Locals: ...
def make_moves(
    movers: Locals, choices: Locals, strengths: Floats, labels: Locals, totals: Floats
) -> None: ...

@final
class LabelledRows:
    def __init__(
        self, offsets: Offsets, targets: Locals, weights: Array | None, labels: Locals | None
    ) -> None: ...
    def best_moves(
        self,
        voters: Locals,
        strengths: Floats,
        totals: Floats,
        keys: Keys,
        penalty: float,
        unit: float,
        salt: int,
        turns: int,
    ) -> tuple[Locals, Locals, int]: ...
    def merge(
        self,
        rows: Locals,
        starts: Offsets,
        edges: Offsets,
        label_count: int,
        doubles_loops: bool,
        dtype: DTypeLike,
    ) -> tuple[Offsets, Locals, Array]: ...
    def inside(self, rows: slice, whole: bool) -> tuple[list[Array], float]: ...
    def leaving(self, rows: slice) -> Floats: ...
