from bsp.kernels.types import Locals, Offsets

def join(firsts: Locals, seconds: Locals, parents: Locals) -> None: ...
def flatten(parents: Locals) -> None: ...
def number(parents: Locals) -> None: ...
def crossing(
    starts: Offsets,
    stops: Offsets,
    targets: Locals,
    parents: Locals,
    first: int,
    last: int,
    skipped: int,
    most: int,
    room: int,
) -> tuple[Locals, Locals]: ...
def ancestors(parents: Locals, node: int) -> Locals: ...
