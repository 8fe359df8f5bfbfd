from bsp.kernels.types import Flags, Keys, Locals, Offsets

def precedence(offsets: Offsets, keys: Keys) -> Locals: ...
def orient(
    offsets: Offsets,
    targets: Locals,
    order: Locals,
    keys: Keys,
    out_offsets: Offsets | None,
    lengths: Locals,
    rows: slice,
) -> tuple[Locals, Flags]: ...
