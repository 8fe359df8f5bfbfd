"""The one superstep loop."""

import itertools
from collections.abc import Callable, Sequence
from numbers import Integral

from bsp.engine.program import Program, State
from bsp.engine.progress import Progress
from bsp.engine.result import Result
from bsp.engine.stats import Meter
from bsp.errors import InputError
from bsp.graph.data import HasData
from bsp.words import counted

# Called on every rank at each barrier, with the supersteps done and the vertices still active.
Hook = Callable[[Program, int, int], None]


def run(
    program: Program,
    graph: HasData,
    *,
    iterations: int | None = None,
    max_iterations: int | None = None,
    resume: tuple[int, State] | None = None,
    hooks: Sequence[Hook] = (),
) -> Result:
    """Collective. Run exactly `iterations` supersteps, or else until the program converges.

    At `max_iterations` it stops unconverged, with a warning. `resume` is a number of supersteps
    that are done, and the program's state after them.
    """
    for name, count in (("iterations", iterations), ("max_iterations", max_iterations)):
        if count is not None and not (isinstance(count, Integral) and count >= 0):
            raise InputError(f"{name} must be a whole number from 0 up, not {count!r}")
    data, comm = graph.data, graph.data.comm
    meter, progress = Meter(data), Progress(comm)
    hooks = [progress, *hooks]
    limit = max_iterations if iterations is None else iterations
    with meter.timing("prepare"):
        progress.show(f"{program.name}: preparing")
        program.prepare(data)
    with meter.timing("compile"):
        program.compile()
    with meter.timing("compute"):
        done, state = resume or (0, program.initial_state())
        program.start(state)
        active = data.num_vertices
        for superstep in itertools.count(done) if limit is None else range(done, limit):
            if program.finished:
                break
            active, done = program.step(superstep), superstep + 1
            for hook in hooks:
                hook(program, done, active)
            if not active and iterations is None:
                break
        active *= not program.finished
        output = program.output()
    stats = meter.stats(program.name, done, converged=not active, resumed_from=resume and resume[0])
    if active and iterations is None:
        comm.warn(
            f"{program.name} did not converge in {counted(done, 'superstep')}: "
            f"{counted(active, 'vertex')} still active"
        )
    seconds = stats["seconds"]
    phases = [p for p in ("prepare", "compile", "compute") if p == "compute" or seconds[p] >= 0.005]
    comm.note(
        f"{program.name}: {counted(done, 'superstep')}{'' if active else ', converged'}; "
        + ", ".join(f"{phase} {seconds[phase]:.2f} s" for phase in phases)
    )
    return Result(output.graph or data, output, stats)
