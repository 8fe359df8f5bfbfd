from .types import Array, Flags, Locals, Offsets

def inside(offsets: Offsets, targets: Locals, slots: Flags) -> Array: ...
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
