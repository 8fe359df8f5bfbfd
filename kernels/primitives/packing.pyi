from bsp.kernels.types import Flags, Locals, Offsets

def pack(
    places: Locals, starts: Offsets, values: Flags, indices: Locals, width: int
) -> tuple[Flags, Offsets]: ...
def unpack(
    records: Flags, counts: Offsets, starts: Offsets, names: Locals | None, width: int
) -> tuple[Locals, Flags]: ...
