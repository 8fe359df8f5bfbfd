from typing import Any, final

import numpy as np

from bsp.kernels.types import Array, Keys, Locals, Offsets

MOST_EDGES: int
STEP: np.dtype[Any]
KIND: np.dtype[Any]

@final
class Pattern:
    def __init__(self, kinds: Array) -> None: ...

def grow(codes: Array, kinds: Array) -> tuple[Array, Locals]: ...

@final
class Finder:
    def __init__(
        self,
        starts: Offsets,
        labels: Keys,
        offsets: Offsets,
        fars: Locals,
        kinds: Keys,
        copies: Offsets,
        kind_table: Array,
    ) -> None: ...
    def hosts(
        self,
        codes: Array,
        parents: Locals,
        offsets: Offsets,
        graphs: Locals,
        spare: Offsets,
        patience: int,
    ) -> tuple[Offsets, Locals] | None: ...
