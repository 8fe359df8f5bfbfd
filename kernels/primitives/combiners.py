"""The named ways to merge two messages."""

from enum import IntEnum
from typing import Any

import numpy as np

MIN_WITH_SENDER = 3  # a further combiner of the kernels, for a number and its sender


class Combiner(IntEnum):
    """How two messages for one vertex merge: `SUM`, `MIN` or `MAX`.

    Example:
        >>> float(bsp.Combiner.MIN.identity(np.dtype(np.float64)))
        inf
    """

    SUM = 0
    MIN = 1
    MAX = 2

    def identity(self, dtype: np.dtype[Any]) -> float:
        """Give the value that leaves any message unchanged.

        Args:
            dtype: The type of the messages.

        Returns:
            0 for a sum, and otherwise the largest or the smallest number.
        """
        if self is Combiner.SUM:
            return 0
        if dtype.kind == "f":
            return np.inf if self is Combiner.MIN else -np.inf
        limits = np.iinfo(dtype)
        return limits.max if self is Combiner.MIN else limits.min

    def no_message(self, dtype: np.dtype[Any]) -> float:
        """The identity, but -0.0 for a sum of floats, so that messages which add up to 0.0 show.

        :meta private:
        """
        return -0.0 if self is Combiner.SUM and dtype.kind == "f" else self.identity(dtype)
