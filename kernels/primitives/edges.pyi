from bsp.kernels.types import Array, Flags, Locals, Offsets

def between(
    offsets: Offsets, targets: Locals, sources: Flags, slots: Flags, out: Flags
) -> None: ...
def first_in_row(offsets: Offsets, targets: Locals, slots: int, out: Flags) -> None: ...
def compact(
    offsets: Offsets, targets: Locals, keep: Flags, kept: int, stops: Offsets, out: Locals
) -> None: ...
def append_rows(
    offsets: Offsets, rows: Locals, cursors: Offsets, items: Array, out: Array
) -> None: ...
def sort_rows(offsets: Offsets, items: Locals | None, ranks: Locals, bits: int) -> bool: ...
def equal_ranges(
    offsets: Offsets, targets: Locals, rows: Locals, wanted: Locals
) -> tuple[Offsets, Offsets]: ...
def first_equal(
    offsets: Offsets,
    targets: Locals,
    tags: Array | None,
    rows: Locals,
    their_offsets: Offsets,
    their_targets: Locals,
    their_tags: Array | None,
) -> Locals: ...
