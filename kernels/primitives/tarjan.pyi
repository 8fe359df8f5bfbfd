from bsp.kernels.types import Flags, Keys, Locals, Offsets

def settle_closed(
    offsets: Offsets,
    targets: Locals,
    colours: Keys | None,
    live_ghosts: Flags,
    live: Flags,
    labels: Keys,
) -> None: ...
