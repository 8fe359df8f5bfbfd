"""The command `run`: one algorithm, or several that share a load and a table."""

from argparse import Namespace
from typing import Any

import numpy as np

import bsp
from bsp.cli import display, inputs, parameters
from bsp.cli.display import Outcome
from bsp.cli.parameters import Job
from bsp.engine.result import TXT_KEEPS_NOTHING, Result, side_by_side
from bsp.engine.stats import Figure, Stats
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.graph import weights
from bsp.io import in_memory
from bsp.io.output.write import Target
from bsp.partition.runtime.comm import Comm


def run(comm: Comm, options: Namespace) -> Outcome:
    calls, kept = parameters.calls_for(options), inputs.split(options.keep)
    jobs = [job for job, _ in calls]
    is_table = not parameters.gives_graph(options)
    if options.output and is_table and Target.parse(comm, options.output).suffix == ".txt":
        if len(jobs) > 1:
            raise InputError("a .txt result is `id value` only: write several as .csv or .parquet")
        if kept:
            raise InputError(TXT_KEEPS_NOTHING)
    if (options.graph_output or options.interpret) and not jobs[0].is_vertex:
        raise InputError("--graph-output and --interpret are for subclasses of bsp.Vertex")
    if options.pairs and kept:
        raise InputError("--keep adds to rows of vertices, and --pairs gives rows of pairs")
    if kept and not jobs[0].is_by_vertex:
        raise InputError(f"--keep adds to rows of vertices, and {jobs[0].name} gives none")
    needs_source = [job.name for job in jobs if "source" in job.required]
    others = [job.name for job in jobs if "source" in job.examples and job.name not in needs_source]
    if options.source and needs_source and others:
        comm.warn(
            f"--source also changes the result of {' and '.join(others)}. If it is not meant to, "
            f"say --param {needs_source[0]}.source=ID instead"
        )
    # A weight that is guessed at the load holds for all, so it would change PageRank's answer.
    guesses = [job.guesses_weight for job in jobs if job.takes_weight or job.guesses_weight]
    graph = inputs.graph(options, any(guesses) and all(guesses))
    weights.choose(graph.data, None, any(guesses))  # ask now, and not after the first has run
    for name in kept:
        graph.data.vertex_column(name)
    results = {job.name: _called(job, arguments, graph) for job, arguments in calls}
    result = results[jobs[0].name]
    if isinstance(result, Figure):
        return _one_number(comm, result, options.output)
    if len(results) > 1:
        named = {name.replace("-", "_"): found for name, found in results.items()}
        result = side_by_side(graph.data, named, _added([x.stats for x in results.values()]))
    if options.graph_output:
        result.graph.write(options.graph_output)  # type: ignore[attr-defined]
    result = result.keep(kept) if kept else result
    if options.output:
        result.write(options.output)
    elif isinstance(result, bsp.Graph):
        display.show_table(comm, result.edges, "edges", by="weight")
    else:
        display.show_result(comm, result)
    return result.stats, result


def _one_number(comm: Comm, number: Figure, output: str | None) -> Outcome:
    table = Table(in_memory.plain(comm, {number.stats["job"]: [float(number)]}))
    if output:
        table.write(output)
    else:
        display.show_lines(comm, [repr(number)])
    return number.stats, table


def _called(job: Job, arguments: dict[str, Any], graph: bsp.Graph) -> Result:
    for name in arguments.keys() & job.id_parameters if graph.data.ids.names is None else ():
        lists = (text.split(",") if "=" not in text else [text] for text in arguments[name])
        arguments[name] = [source.strip() for sources in lists for source in sources]
    return job.call(graph, **arguments)


def _added(jobs: list[Stats]) -> Stats:
    """The figures of jobs that followed each other on one load. `jobs` keeps each one's own."""

    def total(name: str, among: list[Stats] = jobs) -> Any:
        return np.sum([figures[name] for figures in among], axis=0).tolist()

    first, of_ranks = jobs[0], [job["by_rank"] for job in jobs]
    seconds = {x: total(x, [job["seconds"] for job in jobs]) for x in first["seconds"]}
    return {
        "job": ",".join(job["job"] for job in jobs),
        **{x: first[x] for x in ("ranks", "threads", "partition", "vertices", "edges", "restarts")},
        **{x: total(x) for x in ("supersteps", "exchanges", "mpi_calls", "bytes_sent")},
        "converged": all(job["converged"] for job in jobs),
        "resumed_from": sum(job["resumed_from"] or 0 for job in jobs) or None,
        "checkpoints": [checkpoint for job in jobs for checkpoint in job["checkpoints"]],
        "peak_bytes": jobs[-1]["peak_bytes"],
        "seconds": seconds | {x: first["seconds"][x] for x in ("load", "store")},
        "by_rank": of_ranks[0] | {x: total(x, of_ranks) for x in ("bytes_sent", "busy_seconds")},
        "jobs": jobs,
    }
