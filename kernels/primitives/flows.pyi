from typing import Any

import numpy as np

from bsp.kernels.types import Array, Locals, Offsets

SHARE: np.dtype[Any]

def push(
    offsets: Offsets,
    targets: Locals,
    cells: Locals,
    amounts: Array,
    bits: int,
    levels: Array,
    level: int,
    sums: Array,
    listed: Locals,
) -> int: ...
def take_remote(
    listed: Locals, count: int, own_cells: int, bits: int, sums: Array
) -> tuple[Locals, Array, int]: ...
def receive(
    vertices: Locals,
    shares: Array,
    bits: int,
    levels: Array,
    level: int,
    sums: Array,
    listed: Locals,
    count: int,
) -> int: ...
def take_sums(cells: Locals, sums: Array) -> Array: ...
