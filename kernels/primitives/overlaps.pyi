from bsp.kernels.types import Floats, Keys, Locals, Offsets

MEASURES: tuple[str, ...]

def worths(measure: int, degrees: Offsets) -> Floats: ...
def sums_and_peaks(starts: Offsets, rows: Locals, values: Offsets) -> tuple[Offsets, Offsets]: ...
def score_pairs(
    measure: int,
    worths: Floats,
    starts: Offsets,
    rows: Locals,
    their_starts: Offsets,
    their_rows: Locals,
    their_sizes: Offsets,
    ours: Locals,
    theirs: Locals,
) -> Floats: ...

class Workspace: ...

class Columns:
    def __init__(
        self,
        starts: Offsets,
        members: Locals,
        keys: Keys,
        sizes: Locals,
        worths: Floats,
        measure: int,
        first_hub: int,
        by_size: bool,
    ) -> None: ...
    def best(
        self,
        space: Workspace,
        starts: Offsets,
        rows: Locals,
        keys: Keys,
        sizes: Offsets,
        firsts: Offsets,
        top: int,
        least: float,
    ) -> tuple[Keys, Keys, Floats]: ...
