"""The figures of a stream's snapshots. Every method is collective."""

import time
from collections import deque

import psutil

from bsp.engine.stats import Stats, Stopwatch
from bsp.partition.runtime.comm import Comm
from bsp.streaming.epochs import Epoch

MOST_KEPT = 10_000
PHASES = {"read": "load", "commit": "store", "apply": "prepare", "compute": "compute"}


class History:
    def __init__(self, comm: Comm) -> None:
        self.comm, self.watch, self._last = comm, Stopwatch(comm), time.monotonic()
        self._snapshots: deque[Stats] = deque(maxlen=MOST_KEPT)
        self._edges: list[int] = []

    def add(self, epoch: Epoch) -> Stats:
        now, graph = time.monotonic(), epoch.graph
        own = now - self._last, now - epoch.since, psutil.Process().memory_info().rss
        intervals, ages, sizes, edges = self.comm.gather_numbers(*own, graph.stored.size)
        stats = {name: epoch.snapshot[name] for name in ("id", "records", "updates", "rejected")}
        stats |= {
            "vertices": graph.num_vertices,
            "edges": graph.num_edges,
            "supersteps": epoch.supersteps,
            "converged": epoch.converged,
            "seconds": epoch.seconds,
            "rate": epoch.records / intervals[0],
            "age": ages[0],
            "bytes": int(sum(sizes)),
        }
        self._last, self._edges = now, [*map(int, edges)]
        self._snapshots.append(stats)
        for own_name, phase in PHASES.items():
            self.watch.seconds[phase] += epoch.seconds[own_name]
        return stats

    def published(self, seconds: float) -> None:
        """The latest results have been written out, which took so long."""
        latest, (seconds, now) = self._snapshots[-1], self.comm.broadcast((seconds, time.time()))
        latest |= {"age": latest["age"] + seconds, "published": now}
        latest["seconds"]["write"] = seconds
        self.watch.seconds["write"] += seconds

    def figures(self) -> Stats:
        latest = self._snapshots[-1] | {"by_rank": {"edges": self._edges}}
        return self.watch.figures("stream", latest, snapshots=list(self._snapshots))
