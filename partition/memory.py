"""Saying that something will not fit, before the system ends the job for it."""

from functools import cache
from pathlib import Path

import psutil

from bsp.errors import InputError
from bsp.partition.comm import Comm

UNCHECKED_BYTES = 1 << 26
CGROUPS = Path("/sys/fs/cgroup")


def available() -> int:
    """The bytes that this host can still give, within the limits of a batch job or container."""
    room = [psutil.virtual_memory().available]
    own = Path("/proc/self/cgroup")
    lines = own.read_text().splitlines() if own.exists() else []
    for path in (CGROUPS / line[4:] for line in lines if line.startswith("0::/")):
        for folder in (path, *path.parents):
            limit = folder / "memory.max"
            if limit.exists() and (most := limit.read_text().strip()) != "max":
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                room.append(int(most) - int(used["anon"]) - int(used["shmem"]))
    return min(room)


@cache
def _hosts(comm: Comm) -> list[str]:
    import socket

    return comm.gather(socket.gethostname())


def require(comm: Comm, size: int, what: str, mend: str) -> None:
    """Collective. Refuse if the ranks of any host need more bytes than it has."""
    if max(sizes := comm.gather_numbers(size)[0]) < UNCHECKED_BYTES:
        return
    hosts = _hosts(comm)
    need = sum(x for x, host in zip(sizes, hosts, strict=True) if host == hosts[comm.rank])
    with comm.together():
        if need > (room := available()):
            raise InputError(
                f"{what} would need {need / 1e9:,.1f} GB on the host {hosts[comm.rank]}, which has "
                f"{room / 1e9:,.1f} GB free: {mend}"
            )


class Growth:
    """Something that is made in pieces, and will be copied a few times once it is whole."""

    COPIES = 2

    def __init__(self, comm: Comm, what: str, mend: str) -> None:
        self.comm, self.what, self.mend, self.size = comm, what, mend, 0

    def add(self, size: int) -> None:
        """Collective."""
        self.size += size
        require(self.comm, self.COPIES * self.size, f"so far {self.what}", self.mend)
