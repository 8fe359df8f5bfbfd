"""MPI's shared memory, which would outlive a job that is killed. Imports nothing heavy.

A file in /dev/shm holds its memory for as long as it has a name. Without one, the system frees it
when the last rank of the host has gone, however that happens.
"""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

# MPICH's, and those of Open MPI 4 and 5.
MAPPED = re.compile(rb" (/dev/shm/(?:mpich_|vader_segment\.|sm_segment\.)\S+)$", re.M)


def mapped() -> set[bytes]:
    """Those that this process uses, and that still have their names."""
    with contextlib.suppress(OSError):
        return set(MAPPED.findall(Path("/proc/self/maps").read_bytes()))
    return set()


def unlink(by_rank: Iterable[set[bytes]]) -> None:
    """Those that all ranks of this host have mapped, so that none will look for them again."""
    for segment in (Path(name.decode()) for name in set.intersection(*by_rank)):
        with contextlib.suppress(OSError):
            segment.unlink()
            if not segment.name.startswith("mpich_"):
                segment.touch(0o600, exist_ok=False)  # Open MPI complains if it has none to remove
