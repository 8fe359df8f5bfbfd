"""What each vertex learns from its edges. Every function is collective."""

from collections.abc import Iterable, Sequence

import polars as pl

from bsp.errors import InputError, unknown
from bsp.graph import build, frames
from bsp.graph.data import Direction, GraphData
from bsp.kernels.primitives import arrays, parallel
from bsp.operators.parallel_edges import not_loops
from bsp.partition.exchange.shuffle import gathered_rows, shuffle
from bsp.partition.exchange.sorting import sort_order
from bsp.tables import folds, pieces, tree
from bsp.tables.columns import HIDDEN, Column, listed, without
from bsp.tables.evaluate import evaluate_one, passing
from bsp.tables.expressions import Expression, bind, is_rowwise, refusal
from bsp.tables.frame import Frame
from bsp.tables.grouping import Groups, lists
from bsp.tables.measures import PARTS, Measures

DIRECTIONS = ("out", "in", "both")
END = f"{HIDDEN}end"


def _checked(direction: Direction) -> Direction:
    if direction not in DIRECTIONS:
        raise unknown("direction", direction, DIRECTIONS)
    return direction


def neighbors(
    graph: GraphData, direction: Direction, properties: Column | Iterable[Column] | None
) -> pl.Series:
    """For each own vertex, the far end of each edge, by id: its id, or a struct with properties."""
    view, keys = graph.view(_checked(direction)), graph.view_keys(direction)
    chosen = [graph.vertex_column(name) for name in listed(properties)]
    slots = {"id": graph.ids.to_ids(pl.Series(keys))}
    slots |= {c.name: view.plan.extended_column(c) for c in chosen if c.name != "id"}
    view = view.sorted_by(view.slot_ranks(keys))
    rows = gathered_rows(pl.DataFrame(slots), view.targets)
    values = rows.to_struct() if chosen else rows["id"]
    return lists(values, view.offsets).alias("neighbors")


def incident_edges(graph: GraphData, direction: Direction) -> pl.Series:
    """For each own vertex, its edges as structs, in their order."""
    frame, directed = frames.edges(graph), graph.schema.directed
    keyed, sorters = frame.keyed()
    ends = {"out": ["source"], "in": ["target"]}.get(_checked(direction) if directed else "")
    tables = [keyed.with_columns(pl.col(end).alias(END)) for end in ends or build.ENDS]
    if not directed and graph.stored.has_loops:
        tables[1] = gathered_rows(tables[1], arrays.where(not_loops(graph.stored)))
    rows = pl.concat(tables)
    rows = shuffle(graph.comm, rows, graph.owners(pieces.numbers(rows[END])))
    rows = pl.DataFrame([*map(pieces.rechunked, rows)])
    vertices = graph.local_numbers(rows[END].to_numpy())
    order = sort_order([pl.Series(vertices), *(rows[x] for x in sorters)])
    values = frame.with_ids(gathered_rows(without(rows, END), order)).to_struct()
    return Groups(vertices, len(graph.keys)).lists(values).alias("edges")


def aggregate_messages(
    graph: GraphData,
    functions: Sequence[str],
    to_target: object,
    to_source: object,
    where: Expression | None,
) -> list[pl.Series]:
    """For each own vertex, each function of the messages that it is sent. A null is not sent."""
    for function in functions or [""]:
        if function not in PARTS:
            raise unknown("way to combine messages", function, PARTS)
    if to_target is None and to_source is None:
        raise InputError("give a message: to_target, to_source or both")
    graph, messages, recipients = graph.partial, [], []
    for frame in _triplets(graph, where):
        for message, end in ((to_target, "target"), (to_source, "source")):
            if message is not None:
                messages.append(evaluate_one(frame, _bound(graph, frame, message)))
                recipients.append(frame.fields[end].places())  # type: ignore[misc]
    if len({x.dtype == pl.String for x in messages if x.dtype != pl.Null}) > 1:
        raise InputError("one message is text and the other is not, so they cannot be combined")
    sent = pl.concat([x.to_frame("message") for x in messages], how="vertical_relaxed").to_series()
    plan = graph.stored.plan
    measures = Measures(graph.comm, [(function, "message", sent) for function in functions])
    slots = parallel.concatenate(recipients)
    parts = pl.DataFrame(measures.parts(Groups(slots, plan.slots), with_count=False))
    own, plans = len(graph.keys), [plan, *filter(None, [graph.stored.hubs])]
    parts = pl.concat([parts[:own], *(x.collect_table(parts[: x.slots]) for x in plans)])
    vertices = parallel.concatenate([arrays.positions(own), *(x.shared for x in plans)])
    results = measures.merged(Groups(vertices, own), parts)
    return [result.alias(result.name.removesuffix("_message")) for result in results]


def _bound(graph: GraphData, frame: Frame, given: object) -> pl.Expr:
    """The two ways of an undirected edge are two frames, and an aggregate sees only one."""
    expression = bind(frame, given)
    if not graph.schema.directed and not is_rowwise(frame, expression):
        for node in tree.nodes(tree.of(expression)):
            if tree.kind(node).startswith(("Agg", "Over")) or folds.restated(node) is not None:
                names = tree.expression(node).meta.root_names()
                if any(frame.find(name).partition(".")[0] in build.ENDS for name in names):
                    raise refusal(
                        given,
                        "an undirected edge has no one source or target to aggregate by. "
                        "Join the aggregate to the vertices first",
                    )
    return expression


def _triplets(graph: GraphData, where: Expression | None) -> list[Frame]:
    """The triplets that pass. An undirected edge is seen from each end, and a loop once."""
    sides = [frames.triplets(graph)]
    if not graph.schema.directed:
        sides.append(frames.triplets(graph, transposed=True))
        if graph.stored.has_loops:
            sides[1] = sides[1].taken(arrays.where(not_loops(graph.stored)))
    return [
        x if where is None else x.taken(arrays.where(passing(x, _bound(graph, x, where))))
        for x in sides
    ]
