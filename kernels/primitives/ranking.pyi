from bsp.kernels.types import Floats, Locals

def absorb(
    gains: Floats,
    vertices: Locals | None,
    shares: Floats,
    damping: float,
    scores: Floats,
    outbox: Floats,
) -> tuple[float, int]: ...
def renew(
    sums: Floats,
    jumps: Floats | None,
    base: float,
    damping: float,
    shares: Floats,
    scores: Floats,
    outbox: Floats,
) -> tuple[float, float]: ...
