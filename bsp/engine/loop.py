"""The one superstep loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple, Protocol

from bsp.engine.program import Barrier, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.engine.stats import Meter, Trace, caveat
from bsp.errors import InputError
from bsp.graph.data import GraphLike
from bsp.partition.runtime import progress
from bsp.words import counted

Hook = Callable[[Barrier], None]  # called on every rank


@dataclass(frozen=True)
class Limits:
    """Run exactly `iterations` supersteps, or else until the program converges.

    At `max_iterations` it stops unconverged, with a warning.
    """

    iterations: int | None = None
    max_iterations: int | None = None

    def __post_init__(self) -> None:
        for name, count in vars(self).items():
            if count is not None and not (isinstance(count, Integral) and int(count) >= 0):
                raise InputError(f"{name} must be a whole number from 0 up, not {count!r}")

    def end(self, done: int, active: int) -> bool:
        if self.iterations is not None:
            return done >= self.iterations
        return not active or done == self.max_iterations


@dataclass
class Progress:
    """The hook that tells the user."""

    iterations: int | None

    def __call__(self, barrier: Barrier) -> None:
        if done := barrier.done:
            share = done / self.iterations if self.iterations else None
            progress.report(share, f"superstep {done:,}, {barrier.active:,} vertices active")


class Resume(NamedTuple):
    done: int
    active: int
    state: State


class Stepping(Protocol):
    finished: bool

    def step(self, superstep: int) -> int: ...


def supersteps(
    program: Stepping, limits: Limits, done: int, active: int, hooks: Sequence[Hook] = ()
) -> tuple[int, int]:
    """Collective. Go on from a state that the program holds. Return `done` and `active` anew."""
    while True:
        active *= not program.finished
        barrier = Barrier(done, active, program.finished or limits.end(done, active))
        for hook in hooks:
            hook(barrier)
        if barrier.is_last:
            return done, active
        done, active = done + 1, int(program.step(done))


def run(
    program: Program,
    graph: GraphLike,
    limits: Limits,
    *,
    resume: Resume | None = None,
    hooks: Sequence[Hook] = (),
    meter: Meter | None = None,
) -> Result:
    """Collective."""
    data, comm = graph.data, graph.data.comm
    meter = meter or Meter(data)
    with progress.task(comm, program.name, "preparing"):
        with meter.timing("prepare"):
            held = data.partial if program._takes_partial_rows else data.whole
            program.graph = meter.graph = held
            program.prepare(held)
        with meter.timing("compile"):
            program.compile()
        with meter.timing("compute"):
            hooks = [Progress(limits.iterations), trace := Trace(comm), *hooks]
            done, active, state = resume or (0, data.num_vertices, program.initial_state())
            program.start(state)
            done, active = supersteps(program, limits, done, active, hooks)
            output = program.output()
    stats = meter.stats(program.name, supersteps=done, converged=not active)
    stats |= {"resumed_from": resume.done if resume else None, "trace": trace.figures()}
    stats |= output.figures
    if active and limits.iterations is None:
        comm.warn(
            f"{program.name} did not converge in {counted(done, 'superstep')}: "
            f"{counted(active, 'vertex')} still active"
        )
    seconds = stats["seconds"]
    phases = [
        p
        for p in ("prepare", "compile", "compute", "checkpoint")
        if p == "compute" or seconds[p] >= 0.005
    ]
    ending = f", {caveat(stats)}" if stats.get("estimate") else "" if active else ", converged"
    comm.note(
        f"{program.name}: {counted(done, 'superstep')}{ending}; "
        + ", ".join(f"{phase} {seconds[phase]:.2f} s" for phase in phases)
    )
    for name, figure in output.figures.items():
        if not isinstance(figure, bool):
            comm.note(f"{name}: {figure:,}" if isinstance(figure, int) else f"{name}: {figure:.6g}")
    return Result(output.graph or data, output, stats)
