from typing import Any

import numpy as np

from bsp.kernels.types import Array, Floats, Keys, Locals, Offsets

ROW: np.dtype[Any]

def arrange(
    offsets: Offsets,
    targets: Locals,
    weights: Floats | None,
    places: Locals,
    cells: Locals,
    degrees: Locals,
) -> None: ...
def sample(
    rows: Array, cells: Locals, places: Keys, salts: Array, offsets: Offsets, out: Keys
) -> None: ...
