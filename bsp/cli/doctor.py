"""`bsp doctor`: what a job would run on, and whether its ranks can talk."""

import os
import shlex
import sys
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import psutil

import bsp
from bsp.coordinator.launcher import find_launcher
from bsp.errors import InputError
from bsp.partition.runtime import cores, world
from bsp.partition.runtime.comm import Comm

ITEMS = 1 << 21  # that each rank sends in the test
BARRIERS = 200


def examine(comm: Comm) -> None:
    """Collective."""
    _say(comm, "bsp", f"{bsp.__version__} on Python {sys.version.split()[0]}, {sys.prefix}")
    _say(comm, "MPI library", _library())
    try:
        _say(comm, "launcher for -n", shlex.join(find_launcher()))
    except InputError as error:
        _say(comm, "launcher for -n", f"none: {error}")
    hosts = comm.gather(os.uname().nodename)
    _say(comm, "ranks", str(comm.size))
    _say(comm, "hosts", ", ".join(f"{host} ({n})" for host, n in Counter(hosts).items()))
    _threads(comm, hosts)
    _say(comm, "exchange", _exchange(comm))


def _threads(comm: Comm, hosts: list[str]) -> None:
    count, cause = cores.wanted()
    own = count, pl.thread_pool_size(), cores.allowed(), os.cpu_count() or 1
    counts, pools, masks, sizes = zip(*comm.gather(own), strict=True)
    _say(comm, "threads a rank", f"{_span(counts)}, by {cause}; Polars has {_span(pools)}")
    _say(comm, "thread library", "bsp's own, so the build needs no OpenMP")
    _say(comm, "cores a rank", f"{_span([len(mask) for mask in masks])} of {_span(sizes)}")
    here = [rank for rank, host in enumerate(hosts) if host == hosts[comm.rank]]
    usable = len(set().union(*(masks[rank] for rank in here)))
    if comm.total(len(here) > usable):
        advice = "a host has more ranks than cores. Waiting ranks spin, so jobs will be slow"
        _say(comm, "warning", advice)
    elif comm.total(sum(counts[rank] for rank in here) > usable):
        _say(comm, "warning", "a host has more threads than cores, so they take turns")
    if comm.total(usable < own[3] and "OMPI_COMM_WORLD_RANK" in os.environ):
        _say(comm, "hint", "if the other cores are yours too, give mpirun --bind-to none")


def _say(comm: Comm, what: str, text: str) -> None:
    if comm.rank == 0:
        print(f"{what:<17}{text}", flush=True)


def _span(counts: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def _library() -> str:
    try:
        name, version = world.library().get_vendor()
    except InputError as error:
        return f"none: {error}"
    maps: list[Any] = getattr(psutil.Process(), "memory_maps", list)()
    files = [found.path for found in maps if "/libmpi." in found.path or "/libmpich" in found.path]
    return ", ".join([f"{name} {'.'.join(map(str, version))}", *files[:1]])


def _exchange(comm: Comm) -> str:
    if comm.size == 1:
        return "not tested, on one rank"
    each, ranks = max(ITEMS // comm.size, 1), np.arange(comm.size)
    counts, places = np.full(comm.size, each), np.arange(each) * comm.size**2

    def pattern(senders: Any, recipients: Any) -> Any:
        return np.add.outer(np.multiply(senders, comm.size) + recipients, places).reshape(-1)

    sent, arrived = pattern(comm.rank, ranks), np.zeros(each * comm.size, np.int64)
    comm.exchange(sent, counts, counts, arrived)
    if wrong := comm.total(not np.array_equal(arrived, pattern(ranks, comm.rank))):
        raise InputError(f"the exchange failed: {wrong} ranks received wrong data. Try another MPI")
    started = time.perf_counter()
    comm.exchange(sent, counts, counts, arrived)
    rate = (sent.nbytes - 8 * each) / (time.perf_counter() - started) / 1e9
    started = time.perf_counter()
    for _ in range(BARRIERS):
        comm.total(0)
    microseconds = (time.perf_counter() - started) / BARRIERS * 1e6
    return f"ok; {rate:.1f} GB/s a rank, and {microseconds:.0f} microseconds a barrier"
