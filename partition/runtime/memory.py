"""Saying that something will not fit, before the system ends the job for it."""

import ctypes
import functools
import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import polars as pl
import psutil

from bsp.errors import InputError
from bsp.partition.runtime import address_space, cgroups
from bsp.partition.runtime.comm import Comm
from bsp.words import counted, sized

UNCHECKED_BYTES = 1 << 26
# For versions 2 and 1: the file of the limit, and the counts of what cannot be given back.
CGROUP_FILES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}
MORE_HOSTS = "use more hosts, or ask for more memory"


def available() -> int:
    """The bytes that this host can still give, within the limits of a batch job or container."""
    if stated := os.environ.get("BSP_FREE_BYTES", "").strip():
        if not stated.isdecimal():
            raise InputError(f"BSP_FREE_BYTES must be a whole number, not {stated!r}")
        return int(stated)
    return min([psutil.virtual_memory().available, *_room_in_cgroups()])


def trim() -> None:
    """Give back what has been freed in small parts, which glibc would keep."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


def _room_in_cgroups() -> Iterator[int]:
    for controller, (name, held) in CGROUP_FILES.items():
        for limit in cgroups.files(controller, name):
            if (most := limit.read_text().strip()) != "max":
                used = dict(map(str.split, limit.with_name("memory.stat").read_text().splitlines()))
                yield int(most) - sum(int(used.get(kind, 0)) for kind in held)


@cache
def _on_this_host(comm: Comm) -> list[int]:
    hosts = comm.gather(os.uname().nodename)
    return [rank for rank, host in enumerate(hosts) if host == hosts[comm.rank]]


def require(comm: Comm, size: int, what: str, mend: str = MORE_HOSTS) -> None:
    """Collective. Refuse if a host has fewer bytes than its ranks need, or a rank's limit has."""
    if comm.greatest(size) < UNCHECKED_BYTES:
        return
    (sizes,) = comm.gather_numbers(size)
    need = sum(sizes[rank] for rank in _on_this_host(comm))
    with comm.together():
        if need > (room := available()):
            raise InputError(
                f"{what} needs at least {sized(need)} on the host {os.uname().nodename}, which has "
                f"{sized(room)} free: {mend}"
            )
        most = address_space.limit()
        if most is not None and size > most - psutil.Process().memory_info().rss:
            raise InputError(
                f"{what} needs at least {sized(size)} more on one rank, which `ulimit -v` holds to "
                f"{sized(most)}: raise that limit, or use more ranks"
            )


def require_everywhere(comm: Comm, size: int, what: str) -> None:
    """Collective. The same for every rank's part, of this size here, to come to all ranks."""
    copies = 2 if comm.size > 1 else 1  # as it arrives, and once it is unpacked
    mend = "write it to a file, or take a part with filter, top or head"
    require(comm, copies * comm.total(size), f"{what} on {counted(comm.size, 'rank')}", mend)


class Growth:
    """Something that is made in pieces, and will be copied a few times once it is whole."""

    COPIES = 2

    def __init__(self, comm: Comm, what: str, mend: str = MORE_HOSTS) -> None:
        self.comm, self.what, self.mend, self.size = comm, what, mend, 0

    def add(self, size: int) -> None:
        """Collective."""
        self.size += size
        require(self.comm, self.COPIES * self.size, self.what, self.mend)


def row_bytes(schema: Mapping[str, pl.DataType]) -> int:
    """Without the contents of texts and lists. Not collective."""
    return sum(map(_bytes_of_64, schema.values())) // 64


@functools.lru_cache(256)
def _bytes_of_64(dtype: pl.DataType) -> int:
    return int(pl.Series(dtype=dtype).clear(64).estimated_size())


@contextmanager
def making_objects() -> Iterator[None]:
    """Pause Python's cycle collector, which would walk millions of new objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
