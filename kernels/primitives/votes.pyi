from bsp.kernels.types import Array, Floats, Keys, Locals, Offsets

def vote(
    starts: Offsets,
    stops: Offsets,
    targets: Locals,
    weights: Floats | None,
    labels: Array,
    voters: Locals,
    tie_keys: Keys | None,
    salt: int,
    movers: Locals,
    choices: Array,
) -> int: ...
def tally(
    starts: Offsets,
    stops: Offsets,
    targets: Locals,
    weights: Floats | None,
    labels: Array,
    rows: Locals,
    shifts: Array,
) -> tuple[Locals, Array, Array]: ...
def elect(
    starts: Offsets, salts: Array, owns: Array, labels: Array, votes: Array, settles: bool
) -> tuple[Array, Array]: ...
def dissenters(
    starts: Offsets, stops: Offsets, targets: Locals, labels: Array, movers: Locals
) -> Locals: ...
def take_turns(awake: Locals, keys: Keys, salt: int, parity: bool) -> tuple[Locals, Locals]: ...
