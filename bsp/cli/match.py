"""The command `match`."""

from argparse import Namespace

import bsp
from bsp.cli import display, inputs
from bsp.cli.display import Outcome
from bsp.engine.stats import Stopwatch
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.io.output import export
from bsp.io.output.write import Target
from bsp.operators.patterns import query
from bsp.partition.runtime.comm import Comm


def match(comm: Comm, options: Namespace) -> Outcome:
    parsed, kept = query.parse(options.pattern), inputs.split(options.keep)
    as_graphs = options.output and export.holds_collections(options.output)
    if (options.count or parsed.counts) and (as_graphs or kept):
        raise InputError("a count is one number, so it takes no --keep and writes no collection")
    if kept and (as_graphs or parsed.items):
        raise InputError("--keep adds to a table of ids. Here, name the columns in RETURN")
    if options.output:
        (export.check if as_graphs else Target.parse)(comm, options.output)
    graph, watch = inputs.graph(options), Stopwatch(comm)
    distinct = {
        "distinct_vertices": options.distinct_vertices,
        "distinct_edges": not options.repeat_edges,
    }
    if options.count or parsed.counts:
        with watch.timing("compute"):
            count = graph.count_matches(options.pattern, **distinct)
        if options.output:
            bsp.read_table({parsed.count_name: [count]}).write(options.output)
        else:
            display.show_lines(comm, [str(count)])
        return watch.figures("match", graph.stats, matches=count), None
    with watch.timing("compute"):
        result = (graph.match_graphs if as_graphs else graph.match)(options.pattern, **distinct)
    if isinstance(result, Table):
        shown = (
            result.columns
            if parsed.returned
            else [x for x in result.columns if "." not in x or x in parsed.vertices]
        )
        result = result.select(
            list(dict.fromkeys(map(result.frame.find, shown + kept))) or result.columns
        )
    with watch.timing("write"):
        if options.output:
            result.write(options.output)
        elif isinstance(result, Table):
            display.show_table(comm, result, "matches")
    stats = watch.figures("match", graph.stats, matches=len(result))
    return stats, result if isinstance(result, Table) else result.heads
