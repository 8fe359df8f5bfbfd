from typing import Any, final

from bsp.kernels.types import Array, Flags, Locals

@final
class SmallPush:
    def __init__(self, view: Any, lanes: int, inbox: Any) -> None: ...
    def send(
        self, frontier: Locals, values: Array, mask: Flags | None, most: int
    ) -> Locals | None: ...
    def receive(
        self, vertices: Locals, values: Array, flags: Flags | None
    ) -> tuple[Locals, Array]: ...
