"""Running a program with checkpoints: when to write one, and when to stop."""

import os
import signal
import time
from typing import TypedDict

from bsp.coordinator import folder, signals, status
from bsp.coordinator.checkpoints import Checkpoints
from bsp.coordinator.identity import identity
from bsp.coordinator.intervals import Interval, interval
from bsp.engine import loop
from bsp.engine.checked.program import checked
from bsp.engine.program import Barrier, Program
from bsp.engine.result import Result
from bsp.engine.stats import Meter
from bsp.errors import InputError
from bsp.graph.data import GraphLike
from bsp.storage.paths import PathLike
from bsp.words import option

COST_RATIO = 100  # of computing to checkpointing, at the default interval
LEAST_SECONDS = 1.0
FIRST_COST = 0.01, 1e-7  # guessed seconds for a checkpoint, and for each vertex of a rank


class JobOptions(TypedDict, total=False):
    """The keywords that every algorithm takes.

    Attributes:
        checkpoint: A folder in which to save the job's state. The same call resumes from it.
        checkpoint_every: A number of supersteps, or a time such as "10m". By default, checkpoints
            are spaced so that they take about 1% of the time.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3)])
        >>> bsp.algorithms.pagerank(graph, checkpoint="saved", checkpoint_every=10).converged
        True
    """

    checkpoint: PathLike | None
    checkpoint_every: int | str | None


def run(
    program: Program,
    graph: GraphLike,
    *,
    iterations: int | None = None,
    max_iterations: int | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: int | str | None = None,
) -> Result:
    """Collective. The loop, with the checkpoints that the caller or `bsp launch` asks for."""
    data = graph.data
    limits = loop.Limits(iterations, max_iterations)
    every = interval(
        os.environ.get(folder.DEFAULT_EVERY) if checkpoint_every is None else checkpoint_every
    )
    if (held := folder.leased(data.comm, checkpoint)) is None:
        if checkpoint_every is not None:
            raise InputError(f"{option('checkpoint_every')} needs {option('checkpoint')}, a folder")
        return loop.run(checked(program), graph, limits)
    signals.listen()
    meter = Meter(data)
    with meter.timing("store"):
        described = identity(program, data, iterations)
    with meter.timing("resume"):
        checkpoints = Checkpoints(held, data, described, program.pickles)
        resume = checkpoints.newest()
    if (
        resume
        and max_iterations is not None
        and iterations is None
        and resume.done > max_iterations
    ):
        raise held.refusal(f"superstep {resume.done:,}, which is beyond {option('max_iterations')}")
    program = checked(program)
    keeper = _Keeper(program, checkpoints, every, meter, resume.done if resume else None)
    with signals.postponing_termination():
        result = loop.run(program, graph, limits, resume=resume, hooks=[keeper], meter=meter)
    checkpoints.finish()
    return result


class _Keeper:
    """The loop's hook. The last state is kept too, so that a script need not repeat the run."""

    def __init__(
        self,
        program: Program,
        checkpoints: Checkpoints,
        every: Interval,
        meter: Meter,
        saved: int | None,
    ) -> None:
        self.program, self.checkpoints, self.every = program, checkpoints, every
        self.meter, self.comm, self.saved = meter, checkpoints.comm, saved
        self.cost = FIRST_COST[0] + FIRST_COST[1] * meter.graph.num_vertices / self.comm.size
        self.since: float | None = None

    def __call__(self, barrier: Barrier) -> None:
        now, every = time.monotonic(), self.every
        self.since = self.since or now
        if every.number:
            is_due = barrier.done > 0 and barrier.done % every.number == 0
        else:
            wait = every.seconds or max(COST_RATIO * self.cost, LEAST_SECONDS)
            is_due = self.comm.rank == 0 and now >= self.since + wait
        due, *asked = self.comm.totals([is_due, signals.asked > 0, signals.asked == signal.SIGTERM])
        if (due or asked[0] or barrier.is_last) and barrier.done != self.saved:
            with self.meter.timing("checkpoint"):
                self.checkpoints.write(barrier.done, barrier.active, self.program.state())
            self.saved, self.since = barrier.done, time.monotonic()
            self.cost = self.since - now
            noted = {"superstep": barrier.done, "seconds": self.comm.broadcast(self.cost)}
            self.meter.checkpoints.append(noted)
        if asked[1] or (asked[0] and not barrier.is_last):
            signals.asked = 0
            status.report(False, signal="SIGTERM" if asked[1] == asked[0] else "SIGUSR1")
            self.comm.warn(
                f"stopped on request after superstep {barrier.done:,}; the same command resumes "
                f"from {self.checkpoints.folder.shown}"
            )
            raise signals.Stopped
