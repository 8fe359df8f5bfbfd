from collections.abc import Callable
from typing import final

from bsp.kernels.types import Array, Offsets

FUNCTIONS: dict[str, int]

def gather(addresses: Offsets, lengths: Offsets, width: int, out: Array) -> None: ...

@final
class Heap:
    def __new__(cls, admit: Callable[[int], None] | None = None) -> Heap: ...
    @property
    def address(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def keep(self, array: Array) -> None: ...
