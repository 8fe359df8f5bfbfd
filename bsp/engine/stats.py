"""The figures of a job."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bsp.graph.data import GraphData
from bsp.partition.comm import Comm

Stats = dict[str, Any]
PHASES = ("load", "store", "resume", "prepare", "compile", "compute", "checkpoint", "write")


class Stopwatch:
    """Times a job's phases, and counts what its `compute` phase sends."""

    def __init__(self, comm: Comm) -> None:
        self.comm, self.seconds = comm, dict.fromkeys(PHASES, 0.0)
        self.exchanges = self.bytes_sent = 0

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Collective. Leaves out the wait for other ranks to come, and any phase within."""
        self.comm.total(0)
        exchanges, sent = self.comm.exchanges, self.comm.bytes_sent
        untimed = time.perf_counter() - sum(self.seconds.values())
        yield
        self.seconds[phase] += time.perf_counter() - sum(self.seconds.values()) - untimed
        if phase == "compute":
            self.exchanges += self.comm.exchanges - exchanges
            self.bytes_sent += self.comm.bytes_sent - sent

    def figures(self, job: str, loaded: Stats, **more: Any) -> Stats:
        """Collective. `loaded` holds the figures of the input, if it was a graph."""
        self.seconds["load"] = self.seconds["load"] or loaded.get("seconds", {}).get("load", 0.0)
        slowest = map(max, self.comm.gather_numbers(*self.seconds.values()))
        return {
            "job": job,
            "ranks": self.comm.size,
            "vertices": loaded.get("vertices", 0),
            "edges": loaded.get("edges", 0),
            "supersteps": 0,
            "exchanges": self.exchanges,
            "converged": True,
            "resumed_from": None,
            "bytes_sent": self.comm.total(self.bytes_sent),
            "peak_bytes": self.comm.gather(_peak_bytes()),
            "seconds": dict(zip(PHASES, slowest, strict=True)),
        } | more


class Meter(Stopwatch):
    """For a job on one graph."""

    def __init__(self, graph: GraphData) -> None:
        super().__init__(graph.comm)
        self.graph = graph
        self.seconds |= {"load": graph.load_seconds, "store": graph.store_seconds}

    def stats(
        self, job: str, supersteps: int = 0, converged: bool = True, resumed_from: int | None = None
    ) -> Stats:
        """Collective."""
        counts = {"vertices": self.graph.num_vertices, "edges": self.graph.num_edges}
        ending = {"supersteps": supersteps, "converged": converged, "resumed_from": resumed_from}
        return self.figures(job, counts, **ending)


@contextmanager
def writing(comm: Comm, stats: Stats) -> Iterator[None]:
    """Collective. Add a later write to a job's figures."""
    started = time.perf_counter()
    yield
    stats["seconds"]["write"] += max(comm.gather(time.perf_counter() - started))
    stats["peak_bytes"] = comm.gather(_peak_bytes())


def _peak_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
