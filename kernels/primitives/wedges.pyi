from typing import final

from bsp.kernels.types import Array, Flags, Locals, Offsets

OVERREAD: int

@final
class Rows:
    def __init__(
        self, starts: Locals, entries: Locals, ways: Flags | None, counts: Offsets
    ) -> None: ...

def rows_by_rank(own: Rows, slot_starts: Offsets, rows: Locals) -> tuple[Locals, Locals]: ...
def close_short(own: Rows, firsts: Rows, rows: Locals) -> tuple[Locals, Array, Locals]: ...
def close_long(
    own: Rows, firsts: Rows, visit_starts: Offsets, visits: Array, rows: slice
) -> None: ...
