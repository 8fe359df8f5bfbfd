from bsp.kernels.types import Array, Flags, Locals, Offsets

def combine(messages: Array, targets: Locals, combiner: int, inbox: Array) -> None: ...
def mark(slots: Locals, marked: Flags, listed: Locals, count: int) -> int: ...
def push(
    starts: Offsets,
    stops: Offsets,
    targets: Locals,
    scales: Array | None,
    frontier: Locals,
    values: Array,
    combiner: int,
    inbox: Array,
    marked: Flags,
    listed: Locals,
    count: int,
) -> int: ...
def block_bits(vertices: int, slots: int, edges: int) -> int: ...
def tile(
    offsets: Offsets, targets: Locals, slots: int, bits: int, items: Array | None = None
) -> tuple[Offsets, Array]: ...
def gather(
    starts: Offsets,
    pairs: Array,
    bits: int,
    scales: Array | None,
    values: Array,
    combiner: int,
    inbox: Array,
    identity: float | None = None,
) -> None: ...
