from .types import Floats, Locals

def absorb(
    gains: Floats,
    vertices: Locals | None,
    shares: Floats,
    damping: float,
    scores: Floats,
    outbox: Floats,
) -> tuple[float, int]: ...
