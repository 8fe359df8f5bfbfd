from bsp.kernels.types import Array, Keys, Locals, Offsets

def expand(
    starts: Offsets,
    offsets: Offsets,
    first: int,
    fars: Array,
    rows: Locals,
    places: Locals,
    found: Keys,
) -> None: ...
def sum_rows(starts: Offsets, stops: Offsets, fars: Locals, values: Keys, out: Keys) -> bool: ...
def narrow(fars: Array, wanted: Keys, starts: Offsets, stops: Offsets) -> None: ...
def intersect(
    starts: Offsets,
    stops: Offsets,
    fars: Array,
    other_starts: Offsets,
    other_stops: Offsets,
    others: Array,
    counts: Offsets,
    places: Locals,
    other_places: Locals,
) -> None: ...
def stored_places(
    offsets: Offsets, starts: Offsets, targets: Locals, sources: Locals, ends: Locals, out: Locals
) -> None: ...
