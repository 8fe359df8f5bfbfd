"""The figures of a job."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bsp.engine.program import Barrier
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.partition.runtime import launch
from bsp.partition.runtime.comm import Comm
from bsp.words import counted

Stats = dict[str, Any]
PHASES = ("load", "store", "resume", "prepare", "compile", "compute", "checkpoint", "write")
MOST_SAMPLES = 512  # of a job's supersteps


class Stopwatch:
    """Times a job's phases, and counts what its `compute` phase sends."""

    def __init__(self, comm: Comm) -> None:
        self.comm, self.seconds = comm, dict.fromkeys(PHASES, 0.0)
        self.counts = dict.fromkeys(self._readings(), 0.0)
        self.checkpoints: list[Stats] = []

    def _readings(self) -> dict[str, float]:
        comm, busy = self.comm, time.perf_counter() - launch.waiting.seconds
        counts = {"exchanges": comm.exchanges, "mpi_calls": comm.calls}
        return counts | {"bytes_sent": comm.bytes_sent, "busy_seconds": busy}

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Collective. Leaves out the wait for other ranks to come, and any phase within."""
        self.comm.total(0)
        before = self._readings()
        untimed = time.perf_counter() - sum(self.seconds.values())
        yield
        self.seconds[phase] += time.perf_counter() - sum(self.seconds.values()) - untimed
        if sign := {"compute": 1, "checkpoint": -1}.get(phase):  # one lies within the other
            for name, reading in self._readings().items():
                self.counts[name] += sign * (reading - before[name])

    def figures(self, job: str, loaded: Stats, **more: Any) -> Stats:
        """Collective. `loaded` holds the figures of the input, if it was a graph."""
        self.seconds["load"] = self.seconds["load"] or loaded.get("seconds", {}).get("load", 0.0)
        own = self.seconds | self.counts | {"peak_bytes": _peak_bytes(), "threads": threads.count}
        every = dict(zip(own, self.comm.gather_numbers(*own.values()), strict=True))
        counts = {x: [*map(int, every[x])] for x in ("mpi_calls", "bytes_sent", "peak_bytes")}
        held = {x: y for x, y in loaded.get("by_rank", {}).items() if x in ("vertices", "edges")}
        return {
            "job": job,
            "ranks": self.comm.size,
            "threads": int(max(every["threads"])),
            "partition": loaded.get("partition", "hash"),
            "vertices": loaded.get("vertices", 0),
            "edges": loaded.get("edges", 0),
            "supersteps": 0,
            "converged": True,
            "resumed_from": None,
            "restarts": launch.restarts(),
            "checkpoints": self.checkpoints,
            "exchanges": int(own["exchanges"]),
            "mpi_calls": max(counts["mpi_calls"]),
            "bytes_sent": sum(counts["bytes_sent"]),
            "peak_bytes": counts["peak_bytes"],
            "seconds": {phase: max(every[phase]) for phase in PHASES},
            "by_rank": held
            | {"bytes_sent": counts["bytes_sent"], "busy_seconds": every["busy_seconds"]},
        } | more


class Meter(Stopwatch):
    """For a job on one graph."""

    def __init__(self, graph: GraphData) -> None:
        super().__init__(graph.comm)
        self.graph = graph
        self.seconds |= {"load": graph.load_seconds, "store": graph.store_seconds}

    def stats(self, job: str, **more: Any) -> Stats:
        """Collective."""
        graph = self.graph
        counts = self.comm.gather_numbers(len(graph.keys), graph.partial.stored.size)
        vertices, edges = ([*map(int, each)] for each in counts)
        loaded = {
            "vertices": graph.num_vertices,
            "edges": graph.num_edges,
            "partition": graph.ids.placement.partition,
            "by_rank": {"vertices": vertices, "edges": edges},
        }
        return self.figures(job, loaded, **more)


class Trace:
    """A hook of the loop that notes the barriers. Of a long job it keeps every 2nd, 4th, 8th..."""

    def __init__(self, comm: Comm) -> None:
        self.comm, self.stride, self.sent_before = comm, 1, comm.bytes_sent
        self.samples: list[tuple[int, int, float, int]] = []

    def __call__(self, barrier: Barrier) -> None:
        if barrier.done % self.stride == 0 or barrier.is_last:
            self.samples.append((*barrier[:2], time.perf_counter(), self.comm.bytes_sent))
            if len(self.samples) > MOST_SAMPLES and not barrier.is_last:
                self.stride *= 2
                self.samples[1:] = [x for x in self.samples[1:] if x[0] % self.stride == 0]

    def figures(self) -> Stats:
        """Collective. Seconds and bytes are running totals, the latter of all ranks."""
        done, active, moments, sent = zip(*self.samples, strict=True)
        return {
            "superstep": list(done),
            "active": list(active),
            "seconds": self.comm.broadcast([moment - moments[0] for moment in moments]),
            "bytes_sent": self.comm.totals([count - self.sent_before for count in sent]),
        }


def caveat(stats: Stats) -> str | None:
    """Why a job's result is not the exact or final answer, wherever people are shown it."""
    if jobs := stats.get("jobs"):
        return ", and ".join(f"{x} in {job['job']}" for job in jobs if (x := caveat(job))) or None
    if stats.get("estimate"):
        if error := stats.get("standard_error"):
            return f"an estimate with a standard error of {error:.1%}"
        sources = stats.get("sources")
        return "an estimate" + (f" from {counted(sources, 'random source')}" if sources else "")
    if not stats.get("converged", True):
        return f"not converged after {counted(stats['supersteps'], 'superstep')}"
    return None


class Figure(float):
    """The answer of a job that finds one number. The command also needs the job's `stats`."""

    stats: Stats


@contextmanager
def writing(comm: Comm, stats: Stats) -> Iterator[None]:
    """Collective. Add a later write to a job's figures."""
    started = time.perf_counter()
    yield
    seconds, peaks = comm.gather_numbers(time.perf_counter() - started, _peak_bytes())
    stats["seconds"]["write"] += max(seconds)
    stats["peak_bytes"] = [*map(int, peaks)]


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # There, `ru_maxrss` would start at the peak of the process that started this one.
    return 1024 * int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0])
