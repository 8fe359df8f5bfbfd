from typing import Any, final

import numpy as np

from bsp.kernels.types import Array, Keys, Locals, Offsets

WEIGHED: np.dtype[Any]
CHOICE: np.dtype[Any]

@final
class Classifier:
    digests: Keys
    def __init__(
        self,
        starts: Offsets,
        labels: Keys,
        offsets: Offsets,
        fars: Locals,
        kinds: Keys,
        copies: Offsets,
        components: Offsets,
    ) -> None: ...
    def firsts(self, groups: Locals, patience: int) -> Array | None: ...
