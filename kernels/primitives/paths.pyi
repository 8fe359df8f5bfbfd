from typing import Any, final

import numpy as np

from bsp.kernels.types import Array, Flags, Keys, Locals, Offsets

ROUTE: np.dtype[Any]
PILED: np.dtype[Any]

@final
class Relaxer:
    def __init__(
        self,
        starts: Offsets,
        stops: Offsets,
        targets: Locals,
        weights: Array,
        keys: Keys,
        routes: Array,
        status: Flags,
        longest: float,
    ) -> None: ...
    def expand(self, limit: float, horizon: float, rounds_up: bool = False) -> Locals: ...
    def receive(self, vertices: Locals, route_bytes: Flags) -> None: ...
    def catch_up(self, known: Array, slot_keys: Keys, horizon: float) -> None: ...
    def close(self) -> tuple[float, int, int, int]: ...

def start_status(have_parents: Array, sources: Locals) -> Flags: ...
def has_parent(status: Flags) -> Array: ...
