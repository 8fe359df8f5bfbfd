from bsp.kernels.types import Array, Floats, Keys, Locals, Offsets

def project(keys: Keys, scales: Floats, out: Array, *, salt: int) -> None: ...
def average(
    offsets: Offsets,
    targets: Locals,
    weights: Floats | None,
    vectors: Array,
    means: Array,
    totals: Array,
    length: float,
) -> None: ...
