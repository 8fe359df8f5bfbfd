"""The commands `stream` and `snapshots`."""

import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import bsp
from bsp.api.methods.queries import question_of
from bsp.cli import display, inputs, parameters, scripts
from bsp.cli.display import Outcome
from bsp.coordinator.signals import Stopped
from bsp.engine.stats import Stopwatch
from bsp.errors import InputError, unknown
from bsp.io.output.write import Target
from bsp.partition.runtime.comm import Comm
from bsp.words import counted

REPORT_SECONDS = 60  # between the pages of a stream that goes on
AS_IN_PYTHON = (
    *("snapshot_every", "record_time", "once", "whole_files", "window", "half_life"),
    *("fields", "ids", "time_format", "header", "names", "columns", "bipartite"),
    *("separator", "comments", "decimal", "encoding"),
)


def _runs(options: Namespace) -> dict[Any, dict[str, Any]]:
    """Each algorithm, with those of the parameters that it knows."""
    from bsp.api.streams import follower_of, parameters_of

    given = parameters.settings(options)
    runs = {}
    known: dict[str, Any] = {}
    for name in inputs.split(options.run):
        algorithm = scripts.load_class(name) if ".py" in name else name
        known |= (defaults := parameters_of(follower_of(algorithm)))
        own: dict[str, Any] = {}
        for key, text in given:
            if key == "source" and isinstance(algorithm, str) and key in defaults:
                own.setdefault(key, []).extend(inputs.split([text]))
            elif key in defaults:
                own[key] = parameters.typed(key, None if key == "source" else defaults[key], text)
        runs[algorithm] = own
    for key, _ in given:
        if key not in known:
            raise unknown("parameter", key, known)
    if (options.weight == "weight" or options.unweighted) and "weight" not in known:
        flag = "--unweighted" if options.unweighted else "--weight weight"
        raise InputError(f"{flag} has no use, since nothing in --run takes weights")
    if (options.weight or options.unweighted) and "weight" in dict(given):
        raise InputError("say only once which weight to use, with --weight or --unweighted")
    if options.cache_dir and all(isinstance(algorithm, str) for algorithm in runs):
        raise InputError("--cache-dir is for a compiled class, and --run names none")
    return runs


def stream(comm: Comm, options: Namespace) -> Outcome:
    if options.output == "-":
        raise InputError("a stream replaces its output for each snapshot, so it needs a file")
    if options.output:
        Target.parse(comm, options.output)
    given = {}
    if options.query is not None:
        if options.run:
            raise InputError("-o holds either the answer to --query or the results of --run")
        given, options.param = parameters.query_values(options.param), []
        question_of(options.query, given).checked()
    keywords: dict[str, Any] = {name: getattr(options, name) for name in AS_IN_PYTHON}
    if options.weight or options.unweighted:
        keywords["weight"] = options.weight or False
    snapshots = bsp.stream(
        *options.inputs,
        store=options.store,
        run=_runs(options),
        directed=False if options.undirected else options.directed or None,
        parser=options.parser and scripts.load_function(options.parser),
        time_column=False if options.arrival_time else options.time_column,
        **keywords,
    )
    last, drawn = None, time.monotonic()
    for last in _until_stopped(snapshots, options):
        if options.query is not None:
            last.result = last.match(options.query, parameters=given)
        if options.output:
            last.publish(options.output)
        elif options.query is not None:
            display.show_table(comm, last.result, "rows")
        comm.note(
            f"{repr(last)[5:-1].lower()}; {counted(last.stats['records'], 'record')} so far, "
            f"{last.stats['rejected']:,} rejected; "
            + ", ".join(f"{phase} {value:.2f} s" for phase, value in last.stats["seconds"].items())
        )
        if options.report and comm.broadcast(time.monotonic() > drawn + REPORT_SECONDS):
            bsp.report(last, options.report)
            drawn = time.monotonic()
    if last is None:
        options.output = None
        return Stopwatch(comm).figures("stream", {}, snapshots=[]), None
    if not options.output and options.run:
        by = "score" if "score" in last.result.columns else None
        display.show_table(comm, last.result, "vertices", by)
    return last.stream_stats(), last.result


def _until_stopped(
    snapshots: Iterator["bsp.Snapshot"], options: Namespace
) -> Iterator["bsp.Snapshot"]:
    """A signal is the usual end of a stream, so the figures are still to be written."""
    try:
        yield from snapshots
    except Stopped:
        options.is_stopped = True


def snapshots(comm: Comm, options: Namespace) -> Outcome:
    store, watch = bsp.Store(options.store), Stopwatch(comm)
    with watch.timing("compute"):
        if options.expire_before is not None or options.keep_latest is not None:
            store.expire(options.expire_before, keep_latest=options.keep_latest)
        if options.compact:
            store.compact()
    table = bsp.read_table(store.snapshots())
    if options.output:
        table.write(options.output)
    else:
        display.show_table(comm, table, "snapshots", "id")
    return watch.figures("snapshots", {}), table
