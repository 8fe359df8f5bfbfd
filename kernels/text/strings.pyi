from typing import Any, final

import numpy as np

from bsp.kernels.types import Array, Locals, Offsets

ITEM: np.dtype[Any]

@final
class Interleaved:
    count: int
    size: int
    def __init__(self, parts: list[tuple[Array, Offsets]]) -> None: ...
    def take(self, places: Locals) -> tuple[Array, Offsets]: ...

def locate(text: Array, starts: Offsets, cut_text: Array, cut_starts: Offsets) -> Locals: ...
def sort_order(text: Array, starts: Offsets) -> Locals: ...
def whole_numbers(text: Array, starts: Offsets, marks: bytes) -> tuple[Array, Array]: ...
