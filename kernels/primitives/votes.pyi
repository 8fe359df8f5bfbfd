from bsp.kernels.types import Array, Flags, Floats, Keys, Locals, Offsets

def scratch_for(degree: int) -> Array: ...
def vote(
    starts: Offsets,
    stops: Offsets,
    targets: Locals,
    weights: Floats | None,
    labels: Array,
    voters: Locals,
    tie_keys: Keys | None,
    salt: int,
    scratch: Array,
    movers: Locals,
    choices: Array,
) -> int: ...
def mark_dissenters(
    starts: Offsets,
    stops: Offsets,
    targets: Locals,
    labels: Array,
    movers: Locals,
    marked: Flags,
    listed: Locals,
    count: int,
) -> int: ...
def take_turns(awake: Locals, keys: Keys, salt: int, parity: bool) -> tuple[Locals, Locals]: ...
