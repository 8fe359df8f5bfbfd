from bsp.kernels.types import Array, Floats, Keys, Locals, Offsets

def crossing(
    offsets: Offsets,
    first: int,
    targets: Locals,
    weights: Array,
    sign: float,
    sets: Locals,
    ranks: Locals,
    bits: int,
    most_weight: float,
    most_ends: int,
) -> tuple[Floats, Keys]: ...
def flows(sources: Keys, targets: Keys) -> Keys: ...
def add_flows(
    offsets: Offsets, targets: Locals, keys: Keys, first: int, outflows: Keys
) -> None: ...
def side_sums(firsts: Locals, seconds: Locals, values: Keys) -> Keys: ...
