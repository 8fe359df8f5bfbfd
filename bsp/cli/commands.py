"""What each command does. Whatever can be refused is refused before the input is read."""

import json
import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import bsp
from bsp.cli import display, inputs
from bsp.cli.display import Outcome
from bsp.cli.parameters import gives_graph
from bsp.coordinator.folder import leased
from bsp.coordinator.signals import Stopped
from bsp.errors import InputError
from bsp.graph import advice
from bsp.graph.split import guarded
from bsp.io.output import export
from bsp.partition.runtime.comm import Comm
from bsp.partition.runtime.world import communicator
from bsp.storage import atomic, paths, saved
from bsp.tables import measures
from bsp.tables.columns import without

SIDE_OUTPUTS = ("graph_output", "stats", "report", "status", "checkpoint", "store")


def execute(options: Namespace) -> None:
    comm = communicator()
    bsp.show_progress(not options.quiet)
    _plan_paths(comm, options)
    leased(comm, None)
    stats, subject = _function(options.command)(comm, options)
    if output := getattr(options, "output", None):
        comm.note(f"wrote {'standard output' if output == '-' else output}")
    if options.stats:
        atomic.write_text(
            comm, Path(options.stats).expanduser(), json.dumps(stats, indent=2) + "\n"
        )
    if options.report:
        from bsp.reports import write as reports

        command = shlex.join(["bsp", *sys.argv[1:]]).encode(errors="replace").decode()
        reports.write(
            comm, stats | {"command": command}, subject, Path(options.report).expanduser()
        )
        comm.note(f"wrote {options.report}")
    if getattr(options, "is_stopped", False):
        raise Stopped


def _plan_paths(comm: Comm, options: Namespace) -> None:
    """Readers then refuse an input that lies in the way of one of these outputs."""
    given = vars(options)
    if empty := [name for name in ("output", *SIDE_OUTPUTS) if given.get(name) == ""]:
        raise InputError(f"--{empty[0].replace('_', '-')} needs a path")
    if "-" in (options.stats, options.report):
        raise InputError("--stats and --report need a file, not -")
    for path in filter(None, [options.stats, options.report]):
        atomic.check_file(comm, Path(path).expanduser())
    outputs = [path for name in ("stats", "report", "status") if (path := given.get(name))]
    if graph_output := given.get("graph_output"):
        outputs += export.destinations(comm, graph_output)
    output, command = given.get("output"), options.command
    if given.get("no_indexes"):
        saved.require_indexed(options.output)
    if output and (command in ("convert", "generate", "summarize") or gives_graph(options)):
        outputs += export.destinations(comm, output, as_pair=command == "summarize")
    elif output and output != "-" and command != "cube":  # a cube may grow in place
        outputs.append(output)
    comm.once(paths.plan, *outputs)
    comm.once(_note_inputs, given)
    comm.once(paths.keeps, *filter(None, map(given.get, ("checkpoint", "store", "cache_dir"))))


def _note_inputs(given: dict[str, Any]) -> None:
    """Before a folder for checkpoints or compiled code is made among them."""
    paths.reads(filter(os.path.isfile, [given["hosts"] or ""]))
    if given["command"] != "stream":  # its store may lie in its folder of feeds
        paths.reads([*given.get("inputs", ()), *(given.get("vertices") or ())])
    if cache := given.get("cache_dir"):
        paths.check_working_folder(Path(cache).expanduser())


def _summarize(comm: Comm, options: Namespace) -> Outcome:
    vertex_agg, edge_agg = inputs.split(options.vertex_agg), inputs.split(options.edge_agg)
    measures.parse(vertex_agg + edge_agg)
    summary = inputs.graph(options).summarize(
        inputs.split(options.by),
        edges_by=inputs.split(options.edges_by),
        vertex_agg=vertex_agg,
        edge_agg=edge_agg,
    )
    if options.output:
        summary.write(options.output)
    else:
        display.show_summary(comm, summary)
    return summary.stats, summary


def _info(comm: Comm, options: Namespace) -> Outcome:
    host = advice.stated_host(options.host_cores, options.host_memory, comm.once(advice.this_host))
    graph = inputs.graph(options)
    display.show_info(comm, graph._info(options.planned_ranks, host), options.json)
    return graph.stats, graph


def _convert(comm: Comm, options: Namespace) -> Outcome:
    graph = inputs.graph(options)
    # Only a saved graph can note that it has no weight. Any other would be read with it again.
    if options.unweighted and not saved.has_suffix(options.output):
        data = graph.data.partial
        data = data.with_properties(edges=without(data.edge_properties, "weight"))
        graph = bsp.Graph(guarded(data))
    graph.write(options.output, indexes=not options.no_indexes)
    return graph.stats, graph


def _generate(comm: Comm, options: Namespace) -> Outcome:
    weighted = not options.unweighted
    graph = bsp.generate(
        options.shape,
        options.scale,
        seed=options.seed,
        weighted=weighted,
        shuffle=not options.no_shuffle,
    )
    graph.write(options.output, indexes=not options.no_indexes)
    return graph.stats, graph


def _function(command: str) -> Callable[[Comm, Namespace], Outcome]:
    """Every rank opens each file that it imports, so only this command's module is loaded."""
    own = {"summarize": _summarize, "info": _info, "convert": _convert, "generate": _generate}
    module = "streams" if command in ("stream", "snapshots") else command
    return own.get(command) or getattr(import_module(f"bsp.cli.{module}"), command)
