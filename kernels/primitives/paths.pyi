from typing import Any, final

import numpy as np

from bsp.kernels.types import Array, Keys, Locals

ROUTE: np.dtype[Any]
FRESH: int
WAITING: int
EXPANDED: int
HAS_PARENT: int
FAR: int
HAS_HOPS: int

def adapted(
    width: float, widest: float, visits: float, revisits: float, overhead: float, rare: float
) -> float: ...

@final
class Relaxer:
    def __init__(
        self,
        view: Any,
        lengths: Array,
        keys: Keys,
        slots: tuple[Array, ...],
        is_signed: bool,
        listed: Locals,
        pending: Array | None = None,
    ) -> None: ...
    def figures(self) -> tuple[float, float, int, int, int, int]: ...
    def run(self, search: Any, ceiling: float, widest: float, quota: int) -> None: ...
    def run_in_order(self, releases: int, quota: int) -> None: ...
    def send(self) -> tuple[Locals, Array]: ...
    def receive(self, vertices: Locals, routes: Array) -> None: ...
    def pull(self, keys: Keys) -> None: ...
