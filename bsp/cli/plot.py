"""`bsp plot`."""

from argparse import Namespace

from bsp.cli import inputs
from bsp.cli.display import Outcome
from bsp.partition.runtime.comm import Comm
from bsp.pictures import picture


def plot(comm: Comm, options: Namespace) -> Outcome:
    picture.check(comm, options.output, needs_layout=options.position is None)
    graph = inputs.graph(options)
    drawn = graph.plot(
        options.output,
        color=options.color,
        size=options.size,
        label=not options.no_label if options.label is None else options.label,
        position=None if options.position is None else options.position.split(","),
        communities=options.communities,
        max_vertices=options.max_vertices,
        title=options.title,
        seed=options.seed,
    )
    comm.note(f"plot: {drawn.caption}")
    return graph.stats, graph
