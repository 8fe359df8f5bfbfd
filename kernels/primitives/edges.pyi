from bsp.kernels.types import Array, Flags, Locals, Offsets

def between(offsets: Offsets, targets: Locals, sources: Flags, slots: Flags) -> Array: ...
def has_loops(offsets: Offsets, targets: Locals) -> bool: ...
def equal_ranges(
    offsets: Offsets, targets: Locals, rows: Locals, wanted: Locals
) -> tuple[Offsets, Offsets]: ...
def compact(offsets: Offsets, targets: Locals, keep: Flags) -> tuple[Offsets, Locals]: ...
def first_equal(
    offsets: Offsets,
    targets: Locals,
    tags: Array | None,
    rows: Locals,
    their_offsets: Offsets,
    their_targets: Locals,
    their_tags: Array | None,
) -> Locals: ...
