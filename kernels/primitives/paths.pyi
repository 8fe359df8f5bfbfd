from typing import Any, final

import numpy as np

from bsp.kernels.types import Array, Flags, Floats, Keys, Locals

ROUTE: np.dtype[Any]
IMPROVED: int
WAITING: int
EXPANDED: int
HAS_PARENT: int

@final
class Offers:
    def __init__(self, senders: Array, first: int, last: int, pieces: int) -> None: ...

@final
class Relaxer:
    def __init__(
        self,
        view: Any,
        lengths: Array,
        keys: Keys,
        slots: tuple[Array, Flags, Flags],
        longest: float,
        rounds_up: bool,
    ) -> None: ...
    def scan(self, start: int, stop: int) -> tuple[Locals, float]: ...
    def select(self, waiting: Locals, limit: float) -> tuple[Array, Locals, float, int, int]: ...
    def relax(
        self,
        horizon: float,
        vertices: Locals | None,
        senders: Array,
        start: int,
        stop: int,
        offers: Offers | None = None,
        piece: int = 0,
    ) -> Any: ...
    def accept(self, offers: Offers, block: int) -> Locals: ...
    def close(self, improved: Locals) -> tuple[Locals, float]: ...
    def pull(
        self, known: Floats, keys: Keys, horizon: float, start: int, stop: int
    ) -> tuple[Locals, float]: ...
