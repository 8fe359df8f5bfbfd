from bsp.kernels.types import Array, Flags, Floats

def grow(
    counters: Array,
    heard: Array,
    sums: Floats,
    grew: Flags,
    *,
    for_zeros: Floats,
    scale: float,
    level: float,
) -> tuple[int]: ...
