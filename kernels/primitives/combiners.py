"""The named ways to merge two messages."""

from enum import IntEnum
from typing import Any

import numpy as np


class Combiner(IntEnum):
    SUM = 0
    MIN = 1
    MAX = 2

    def identity(self, dtype: np.dtype[Any]) -> float:
        """The value that leaves any message unchanged."""
        if self is Combiner.SUM:
            return 0
        if dtype.kind == "f":
            return np.inf if self is Combiner.MIN else -np.inf
        limits = np.iinfo(dtype)
        return limits.max if self is Combiner.MIN else limits.min
