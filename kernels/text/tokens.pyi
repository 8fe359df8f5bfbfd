from typing import final

from bsp.kernels.types import Array, Locals, Offsets

EMPTY: int
FAILED_CELLS: tuple[str, ...]
FAULTS: dict[int, str]

@final
class Tokenizer:
    rows: int
    lines: int
    consumed: int
    bad_rows: int
    rowlike_comment: int
    def __init__(
        self, separator: str, width: int, fewest: int, comments: str = "", tags: str = ""
    ) -> None: ...
    def split(self, text: bytes | memoryview, limit: int, is_last: bool) -> None: ...
    def faults(self) -> Locals: ...
    def line_numbers(self) -> Locals: ...
    def integers(self, column: int) -> Array | None: ...
    def strings(self, text: bytes | memoryview, column: int) -> tuple[Array, Offsets]: ...
    def joined(self, text: bytes | memoryview, column: int) -> bytes: ...
