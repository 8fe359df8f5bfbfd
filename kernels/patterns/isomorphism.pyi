from typing import Any, final

import numpy as np

from bsp.kernels.types import Array, Keys, Locals, Offsets

WEIGHED: np.dtype[Any]
CHOICE: np.dtype[Any]

def recolour(
    offsets: Offsets, fars: Locals, kinds: Keys, copies: Keys, old: Array, new: Array, rows: slice
) -> None: ...

@final
class Classifier:
    def __init__(
        self,
        starts: Offsets,
        labels: Keys,
        offsets: Offsets,
        fars: Locals,
        kinds: Keys,
        copies: Offsets,
        colours: Array,
        shared: Array,
        size: int,
    ) -> None: ...
    def flag_firsts(
        self, graphs: Locals, digests: Keys, is_first: Array, patience: int
    ) -> bool: ...
