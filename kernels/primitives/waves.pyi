from typing import final

from bsp.kernels.types import Array, Keys, Locals, Offsets

def hear(words: Array, vertices: Locals, heard: Array) -> Locals: ...
def release(
    offsets: Offsets, targets: Locals, words: Array, frontier: Locals, edges: int, widest: int
) -> Locals: ...

@final
class Painter:
    def __init__(
        self, offsets: Offsets, targets: Locals, ties: Keys, marks: Locals, colors: int
    ) -> None: ...
    def paint(self, slots: Locals) -> Locals: ...
