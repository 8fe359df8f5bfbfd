from bsp.kernels.types import Array, Flags, Locals, Offsets

def rows_by_rank(
    offsets: Offsets, targets: Locals, owners: Locals, ranks: int, rows: Locals
) -> tuple[Locals, Locals]: ...
def middles(starts: Offsets, entries: Locals, vertices: int) -> tuple[Locals, Array]: ...
def close(
    offsets: Offsets,
    targets: Locals,
    own_ways: Flags | None,
    visit_starts: Offsets,
    visits: Array,
    entries: Locals,
    ways: Flags | None,
    rows: slice,
    longest: int,
    for_firsts: Array,
    for_middles: Offsets,
    for_lasts: Array,
) -> None: ...
