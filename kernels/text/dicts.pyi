from typing import Any

from bsp.kernels.types import Keys

def key_hashes(rows: list[dict[Any, Any]], count: int) -> Keys: ...
