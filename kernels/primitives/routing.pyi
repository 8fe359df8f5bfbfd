from bsp.kernels.types import Array, Flags, Floats, Locals, Offsets

def number_edges(starts: Offsets, stops: Offsets, cells: Locals, lanes: int) -> Offsets: ...
def expand(
    starts: Offsets,
    targets: Locals,
    weights: Floats | None,
    frontier: Locals,
    firsts: Offsets,
    lanes: int,
    values: Array,
    mask: Flags | None,
    number: int,
    stop: int,
) -> tuple[Locals, Array, Floats | None]: ...
def sort(targets: Locals, messages: Array, out_targets: Locals, out_messages: Array) -> Offsets: ...
def drain(
    cells: Locals, inbox: Array, nothing: Array, marked: Flags, mask: Flags | None, taken: Array
) -> None: ...
def count_stripes(targets: Locals, shift: int, counts: Offsets) -> None: ...
def tile(
    offsets: Offsets,
    targets: Locals,
    rows: slice,
    blocks: Locals,
    shift: int,
    bits: int,
    cursors: Offsets,
    starts: Offsets,
    weights: Floats | None,
    out: Array,
) -> None: ...
