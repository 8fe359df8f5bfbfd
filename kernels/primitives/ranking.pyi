from bsp.kernels.types import Floats

def surf(
    sums: Floats,
    outbox: Floats,
    shares: Floats,
    scores: Floats,
    jumps: Floats | None,
    previous: Floats | None,
    *,
    base: float,
    damping: float,
    omega: float,
) -> tuple[float, float]: ...
def gain(
    gains: Floats, outbox: Floats, shares: Floats, scores: Floats, *, p: float, keeps: bool
) -> tuple[float, float]: ...
