from bsp.kernels.types import Array, Flags, Locals, Offsets

def simplify(
    offsets: Offsets, targets: Locals, slots: int, out_degrees: Offsets | None = None
) -> tuple[Offsets, Locals, Flags | None]: ...
def rows_by_rank(
    offsets: Offsets, targets: Locals, rows: Locals, homes: Locals, ranks: int
) -> tuple[Locals, Locals]: ...
def middles(
    starts: Offsets, entries: Locals, ways: Flags | None, vertices: int
) -> tuple[Offsets, Locals, Array]: ...
def close(
    offsets: Offsets,
    targets: Locals,
    own_ways: Flags | None,
    visit_starts: Offsets,
    visits: Array,
    starts: Offsets,
    entries: Locals,
    ways: Flags | None,
    counts: Offsets,
) -> Offsets: ...
