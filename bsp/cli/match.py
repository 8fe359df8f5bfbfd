"""The command `match`."""

from argparse import Namespace
from typing import Any

import bsp
from bsp.api.methods.queries import question_of
from bsp.cli import display, inputs, parameters
from bsp.cli.display import Outcome
from bsp.engine.stats import Stopwatch
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.io.output import export
from bsp.io.output.write import Target
from bsp.partition.runtime.comm import Comm


def match(comm: Comm, options: Namespace) -> Outcome:
    given, kept = parameters.query_values(options.param), inputs.split(options.keep)
    distinct = options.distinct_vertices, not options.repeat_edges
    question = question_of(options.pattern, given, *distinct).checked()
    returned, count_name = question.query.returned, question.query.count_name
    if options.explain and (options.output or kept):
        raise InputError("--explain only shows the plan, so it takes no -o or --keep")
    as_graphs = options.output and export.holds_collections(options.output)
    if (options.count or count_name) and (as_graphs or kept):
        raise InputError("a count is one number, so it takes no --keep and writes no collection")
    if kept and (as_graphs or returned):
        raise InputError("--keep adds to a table of ids. Here, name the columns in RETURN")
    if options.output:
        (export.check if as_graphs else Target.parse)(comm, options.output)
    graph, watch = inputs.graph(options), Stopwatch(comm)
    keywords: dict[str, Any] = {"parameters": given}
    keywords |= {"distinct_vertices": distinct[0], "distinct_edges": distinct[1]}
    if options.explain:
        with graph._opened() as access:
            plan = (question.counting() if options.count else question).explain(access)
        display.show_lines(comm, [plan])
        return watch.figures("match", graph.stats), None
    if options.count or count_name:
        with watch.timing("compute"):
            count = graph.count_matches(options.pattern, **keywords)
        if options.output:
            bsp.read_table({count_name or "count": [count]}).write(options.output)
        else:
            display.show_lines(comm, [str(count)])
        return watch.figures("match", graph.stats, matches=count), None
    with watch.timing("compute"):
        result = (graph.match_graphs if as_graphs else graph.match)(options.pattern, **keywords)
    if isinstance(result, Table) and not returned:
        shown = [x for x in result.columns if "." not in x or x in question.query.names]
        result = result.select(
            list(dict.fromkeys(map(result.frame.find, shown + kept))) or result.columns
        )
    with watch.timing("write"):
        if options.output:
            result.write(options.output)
        elif isinstance(result, Table):
            display.show_table(comm, result, "rows" if returned else "matches")
    stats = watch.figures("match", graph.stats, matches=len(result))
    return stats, result if isinstance(result, Table) else result.heads
