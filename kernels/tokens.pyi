from typing import final

from .types import Keys, Locals

EMPTY: int
FAULTS: dict[int, str]

@final
class Tokenizer:
    rows: int
    lines: int
    consumed: int
    bad_rows: int
    bad_line: int
    bad_fault: int
    bad_fields: int
    rowlike_comment: int
    def __init__(
        self, separator: int, width: int, fewest: int, comments: bytes = b"", tags: bytes = b""
    ) -> None: ...
    def split(self, text: bytes | memoryview, limit: int, is_last: bool) -> None: ...
    def line_numbers(self) -> Locals: ...
    def integers(self, column: int) -> Keys | None: ...
    def joined(self, text: bytes | memoryview, column: int) -> bytes: ...
