from bsp.kernels.types import Array, Flags, Floats, Locals, Offsets

def merge(
    messages: Array,
    targets: Locals,
    combiner: int,
    inbox: Array,
    width: int,
    marked: Flags | None,
    runs: Offsets | None = None,
    lists: bool = False,
) -> Locals: ...
def mark(slots: Locals, marked: Flags, listed: Locals, count: int) -> int: ...
def pull_rows(
    offsets: Offsets,
    sources: Locals,
    lanes: int,
    cells: Locals,
    values: Array,
    combiner: int,
    bounds: Array,
    inbox: Array,
    marked: Flags,
) -> None: ...
def pull_tiles(
    starts: Offsets,
    pairs: Array,
    bits: int,
    bounds: Offsets,
    weights: Floats | None,
    adds: bool,
    values: Array,
    combiner: int,
    nothing: Array,
    inbox: Array,
    width: int,
) -> None: ...
