from bsp.kernels.types import Array, Flags, Locals, Offsets

def hear(
    values: Array, mask: Flags, combiner: int, floor: int, vertices: Locals, messages: Array
) -> Locals: ...
def run(
    starts: Offsets,
    stops: Offsets,
    targets: Locals,
    values: Array,
    mask: Flags,
    waits: Flags,
    combiner: int,
    floor: int,
    frontier: Locals,
    queue: Locals,
    widest: int,
) -> tuple[Locals, Locals]: ...
