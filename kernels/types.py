"""Array types, as the kernels' stubs and their callers name them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Locals: TypeAlias = NDArray[np.uint32]
Offsets: TypeAlias = NDArray[np.int64]
Keys: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.uint8]
