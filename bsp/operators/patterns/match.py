"""The matches of a pattern, as a count, a table or a collection. Every function is collective."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, collection
from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.io import syntax
from bsp.kernels.primitives import parallel
from bsp.kernels.types import Keys
from bsp.operators.patterns import conditions
from bsp.operators.patterns.predicates import Predicate
from bsp.operators.patterns.query import Query, parse
from bsp.operators.patterns.relations import Addresses, Bindings, Candidates
from bsp.operators.patterns.search import Matcher
from bsp.partition.exchange.shuffle import rounds
from bsp.partition.runtime.memory import Growth
from bsp.tables.columns import HIDDEN, unused
from bsp.tables.evaluate import evaluate_one
from bsp.tables.frame import Field, Frame, sortable

Distinct = tuple[bool, bool]  # whether vertices must differ, and whether edges must
NONE = -1  # in place of an address, for a step that a shorter path lacks


def _candidates(graph: GraphData, query: Query, distinct: Distinct) -> Candidates:
    tests = {name: Predicate(graph, inner, distinct) for name, inner in query.predicates.items()}
    return Candidates(graph, query, tests)


def _searches(
    candidates: Candidates, distinct: Distinct, wanted: set[str] | None
) -> Iterator[Matcher]:
    query = candidates.query
    nothing = dict.fromkeys(
        [*query.vertices, *query.edges.keys() - query.paths.keys()], np.empty(0, np.int64)
    )
    empty = candidates.frame(nothing, 0, dict.fromkeys(query.paths, np.empty(0, np.int64)))
    for tree in candidates.others:  # a mistake shows at once, and also if nothing matches
        evaluate_one(empty, conditions.compiled(empty, tree))
    _returned(query, empty)
    for shape in query.shapes(distinct[0]):
        yield Matcher(candidates, shape, distinct, wanted)


def count(graph: GraphData, text: str, distinct: Distinct) -> int:
    searches = _searches(_candidates(graph, parse(text), distinct), distinct, set())
    return graph.comm.total(sum(search.count() for search in searches))


def _shown(query: Query) -> list[str]:
    """The named variables, or if there are none, all the vertices."""
    named = [name for name in query.named if name not in query.paths]
    return named or list(query.vertices)


def _found(
    candidates: Candidates, distinct: Distinct, wanted: set[str] | None
) -> tuple[Frame, Bindings]:
    """The table of the matches, and the addresses of the wanted variables."""
    query, batches = candidates.query, []
    growth = Growth(candidates.comm, "listing the matches", "count them, or narrow the pattern")
    for search in _searches(candidates, distinct, wanted):
        for rows, height in search.batches():
            batches.append((search.by_variable(rows) | search.lengths(height), height))
            growth.add(8 * height * len(batches[-1][0]))
    names = dict.fromkeys([*_shown(query), *query.paths, *(x for rows, _ in batches for x in rows)])
    every = {}
    for name in names:
        parts = (rows.pop(name) if name in rows else np.full(n, NONE) for rows, n in batches)
        every[name] = parallel.concatenate([np.empty(0, np.int64), *parts])
    lengths = {name: every.pop(name) for name in query.paths}
    shown = {name: every[name] for name in _shown(query)}
    frame = candidates.frame(shown, sum(height for _, height in batches), lengths)
    fields, numbers = {}, {name: f"_{place + 1}" for place, name in enumerate(shown)}
    for name, field in frame.fields.items():
        variable, dot, rest = name.partition(".")
        is_unnamed = name[0] == HIDDEN and variable in shown
        fields[numbers[variable] + dot + rest if is_unnamed else name] = field
    ids = [field for name, field in frame.fields.items() if name in query.vertices]
    others = [y for x, y in frame.fields.items() if x.partition(".")[0] in query.edges]
    return replace(frame, fields=fields, order=(*ids, *sortable(others))), every


def _without_repeated_ids(frame: Frame) -> Frame:
    """`a.id` says no more than `a`."""
    repeats = {f"{name}.id" for name in frame.fields}
    return replace(frame, fields={x: y for x, y in frame.fields.items() if x not in repeats})


def _returned(query: Query, frame: Frame) -> Frame:
    if not query.items:
        return _without_repeated_ids(frame)
    fields: dict[str, Field] = {}
    for tree, alias in (item.children for item in query.items):
        is_named = tree.data in ("variable", "property")
        name = ".".join(map(syntax.name_of, tree.children)) if is_named else None
        if name and name in query.edges:
            prefix = syntax.name_of(alias) if alias else name
            own = [x for x in frame.names if x.startswith(f"{name}.")]
            fields |= {prefix + x.removeprefix(name): frame.fields[x] for x in own}
            continue
        field = (
            frame.fields[conditions.find(frame, *tree.children)]
            if name
            else Field.of(evaluate_one(frame, conditions.compiled(frame, tree)))
        )
        fields[unused(syntax.name_of(alias) if alias else name or "value", fields)] = field
    return replace(frame, fields=fields)


def table(graph: GraphData, text: str, distinct: Distinct) -> Frame:
    if (query := parse(text)).counts:
        rows = pl.DataFrame({query.count_name: [count(graph, text, distinct)]})
        return Frame.of(graph.comm, graph.ids, rows[: int(graph.comm.rank == 0)], (), 1)
    frame, _ = _found(_candidates(graph, query, distinct), distinct, set(_shown(query)))
    return _returned(query, frame)


def graphs(graph: GraphData, text: str, distinct: Distinct) -> CollectionData:
    """A graph for each match, numbered in their order. Its properties are what the query returns,
    or else the ids of the named vertices."""
    if (query := parse(text)).counts:
        raise InputError("a count is not a collection; leave out the RETURN")
    candidates = _candidates(graph, query, distinct)
    frame, bindings = _found(candidates, distinct, None)
    links = {link.name for shape in query.shapes() for link in shape.links}
    # Matches that differ only in what has no name need an order too, the same on any ranks.
    hidden = [
        field
        for name, addresses in sorted(bindings.items())
        if name[0] == HIDDEN
        for source in [candidates.edges if name in links else candidates.vertices]
        for field in sortable(
            source.field(x, addresses.clip(0))
            for x in (source.frame.names if name in links else ["id"])
        )
    ]
    numbers = replace(frame, order=(*frame.order, *hidden)).positions()
    shown = _returned(query, frame)
    names = [x for x in shown.names if query.returned or "." not in x or x in query.vertices]
    heads = {"id": numbers} | {unused(name, ["id"]): shown.column(name) for name in names}
    members = [
        _members(source, numbers, [y for x, y in bindings.items() if (x in links) == is_edge])
        for source, is_edge in ((candidates.vertices, False), (candidates.edges, True))
    ]
    pool = collection.with_members(graph, *members)
    return CollectionData(build.without_edges(graph.comm, pl.DataFrame(heads)), pool, False)


def _members(source: Addresses, numbers: Keys, columns: list[Keys]) -> pl.Series:
    """For each own element, the matches that bind it."""
    rows, graph_ids = [np.empty(0, np.uint32)], [numbers[:0]]
    for addresses in columns:
        for some in rounds(source.comm, len(numbers)):
            is_bound = addresses[some] != NONE
            route = source.route(bound := addresses[some][is_bound])
            rows.append(source.local(route.send(bound)))
            graph_ids.append(route.send(numbers[some][is_bound]))
    return collection.as_column(
        np.concatenate(rows), pl.Series(np.concatenate(graph_ids)), source.frame.height
    )
