from bsp.kernels.types import Array, Locals, Offsets

def edge_cells(
    offsets: Offsets,
    targets: Locals,
    groups: Array,
    group_count: int,
    directed: bool,
    cells: Array,
    rows: slice,
) -> None: ...
