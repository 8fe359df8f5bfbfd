from typing import final

from bsp.kernels.types import Floats, Locals, Offsets

MEASURES: tuple[str, ...]

def worths(measure: int, degrees: Offsets) -> Floats: ...
def sums_and_peaks(starts: Offsets, rows: Locals, values: Offsets) -> tuple[Offsets, Offsets]: ...
def score_pairs(
    measure: int,
    worths: Floats,
    slots: int,
    starts: Offsets,
    rows: Locals,
    their_starts: Offsets,
    their_rows: Locals,
    ours: Locals,
    theirs: Locals,
) -> Floats: ...

@final
class Workspace: ...

@final
class Columns:
    def __init__(
        self,
        starts: Offsets,
        members: Locals,
        sizes: Locals,
        ranks: Locals | None,
        worths: Floats,
        measure: int,
        first_hub: int,
    ) -> None: ...
    def best(
        self,
        space: Workspace,
        starts: Offsets,
        rows: Locals,
        sizes: Offsets,
        selves: Locals,
        firsts: Locals,
        top: int,
        least: float,
    ) -> tuple[Offsets, Locals, Floats]: ...
