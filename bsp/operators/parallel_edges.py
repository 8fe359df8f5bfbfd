"""Finding equal edges, in one graph or in two; and the operators that tell them apart.

The edges of one source lie on one rank, so nothing is sent but the keys of the slots.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, derive, frames
from bsp.graph.data import GraphData
from bsp.graph.split import guarded
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, edges, ids, parallel
from bsp.kernels.primitives.counting import row_numbers
from bsp.kernels.types import Array, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.dictionary import SEEDS
from bsp.partition.exchange.shuffle import gathered
from bsp.partition.exchange.sorting import sort_order
from bsp.tables import pieces
from bsp.tables.aggregate import Aggregation
from bsp.tables.columns import common_type, updated
from bsp.tables.expressions import Expressions, bind_all
from bsp.tables.grouping import Groups


def first_equal(graph: GraphData, other: GraphData, names: Sequence[str] = ()) -> Locals:
    """Collective. For each edge, the first of the other's with the same ends and the same values
    in these columns, or MISSING. Both graphs have the same space of ids."""
    mine, theirs = graph.stored, other.stored
    rows, targets = arrays.positions(mine.plan.vertices), theirs.targets
    if mine.plan is not theirs.plan:
        slots = arrays.numbered(graph.slot_keys())[0].find(other.slot_keys())
        rows, targets = other.local_numbers(graph.keys), arrays.take(slots, targets)
    pairs: list[list[pl.Series]] = []
    for name in names:
        pair = graph.edge_properties[name], other.edge_properties[name]
        dtype = common_type(name, (column.dtype for column in pair))
        pairs.append([pieces.rechunked(x.cast(dtype)).alias(str(len(pairs))) for x in pair])
    is_exact = len(pairs) == 1 and all(x.dtype == pl.Int64 and not x.has_nulls() for x in pairs[0])
    for seed in range(SEEDS):  # other values are compared by a hash, and a collision tries another
        tags = [_tags(side, None if is_exact else seed) for side in zip(*pairs, strict=True)]
        tags = tags or [None, None]
        found = edges.first_equal(
            mine.offsets, mine.targets, tags[0], rows, theirs.offsets, targets, tags[1]
        )
        if is_exact or all(_agree(a, b, found) for a, b in pairs):
            return found
    raise RuntimeError(f"Polars does not tell the values of {names} apart by their hashes")


def _tags(columns: Sequence[pl.Series], seed: int | None) -> Any:
    if seed is None:
        return pieces.numbers(columns[0]).view(np.uint64)
    table = pl.DataFrame(columns)
    return parallel.joined(lambda x: table[x].hash_rows(seed).to_numpy(), pieces.cut(len(table)))


def _agree(mine: pl.Series, theirs: pl.Series, found: Locals) -> bool:
    def agree(rows: slice) -> bool:
        paired = found[rows] != ids.MISSING
        return mine[rows].filter(paired).eq_missing(gathered(theirs, found[rows][paired])).all()

    return all(threads.each(agree, pieces.cut(len(found))))


def are_found(numbers: Locals) -> Array:
    return parallel.elementwise(lambda some: some != ids.MISSING, numbers)


def not_loops(view: View) -> Array:
    """Flags for the edges."""
    return parallel.generated(lambda x: view.sources(x) != view.targets[x], len(view.targets), bool)


def occurrences(graph: GraphData, groups: Locals) -> Locals:
    """For each edge, how many of its group come before it. Equal MISSINGs are no group.

    The order is that of the properties, so it is the same on any ranks.
    """
    result, rows = np.zeros(len(groups), np.uint32), arrays.where(are_found(groups))
    numbers = arrays.take(groups, rows)
    counts = arrays.count(numbers, max(arrays.bounds(numbers), default=0) + 1)
    rows = arrays.compress(rows, parallel.elementwise(lambda some: counts[some] > 1, numbers))
    numbers = arrays.take(groups, rows)
    properties = [gathered(field.values(), rows) for field in frames.edges(graph).order[2:]]
    order = sort_order([pl.Series(numbers), *properties])
    numbers = arrays.take(numbers, order)
    starts = arrays.starts_of(arrays.count(numbers, len(counts)))
    before = parallel.generated(lambda x: row_numbers(x) - starts[numbers[x]], len(rows), np.uint32)
    arrays.put(before, arrays.take(rows, order), result, distinct=True)
    return result


def equal_groups(graph: GraphData, names: Sequence[str] = ()) -> tuple[Groups, Array]:
    """Collective. The groups of `first_equal` edges, and flags for the first of each."""
    equals = first_equal(graph, graph, names)
    is_first = parallel.generated(lambda x: equals[x] == row_numbers(x), len(equals), bool)
    firsts, numbers = arrays.where(is_first), np.empty_like(equals)
    arrays.put(arrays.positions(len(firsts)), firsts, numbers, distinct=True)
    return Groups(arrays.take(numbers, equals, equals), len(firsts)), is_first


def merge(graph: GraphData, aggregates: Expressions) -> GraphData:
    """Collective. One edge for each pair of ends, with these aggregates, or else a count."""
    graph = derive.oriented(graph).partial
    frame = frames.triplets(graph)
    bound = bind_all(frame, aggregates) or [pl.len().alias("count")]
    groups, is_first = equal_groups(graph)
    results = pl.DataFrame(Aggregation(frame, bound).of_groups(groups))
    if taken := [name for name in build.ENDS if name in results.schema]:
        raise InputError(f"an aggregate cannot be called {taken[0]!r}; give it another name")
    derive.require_edge_names(results.columns)
    merged = replace(graph, stored=graph.stored.masked(is_first), head=pl.DataFrame())
    return guarded(merged.with_properties(edges=results))


def drop_loops(graph: GraphData) -> GraphData:
    """Collective."""
    if not graph.partial.stored.has_loops:
        return graph.with_properties(head=pl.DataFrame())
    return derive.restricted(graph.partial, edges=not_loops(graph.partial.stored))


def with_ids(graph: GraphData) -> GraphData:
    """Collective. With the column `id`: each edge's place in the sorted edges."""
    graph = graph.partial
    if "id" in graph.edge_properties.schema:
        raise InputError("the edges have a column `id` already")
    numbers = pl.Series("id", frames.edges(graph).positions())
    return guarded(graph.with_properties(edges=updated(graph.edge_properties, [numbers])))


def sample(graph: GraphData, vertices: float, edges: float, seed: int) -> GraphData:
    """Collective. Each vertex, and each edge between those, stays with its chance."""
    for name, chance in (("vertices", vertices), ("edges", edges)):
        if not isinstance(chance, int | float) or not 0 <= chance <= 1:
            raise InputError(f"{name} must be a chance from 0 to 1, not {chance!r}")

    def hashed(keys: Array, stream: int) -> Array:
        return ids.hashed(keys.view(np.int64), ids.salt_for(seed, stream))

    if vertices < 1:
        graph = derive.restricted(graph, hashed(graph.keys, 0) < int(vertices * 2**64))
    if edges < 1:
        graph, view, keys = graph.partial, graph.partial.stored, graph.partial.slot_keys()
        sources, targets = hashed(keys[: view.plan.vertices], 1), hashed(keys, 2)
        copies = occurrences(graph, first_equal(graph, graph)) if view.repeats[0] else None

        def drawn(rows: slice) -> Array:
            tokens = sources[view.sources(rows)] ^ arrays.take(targets, view.targets[rows])
            return hashed(tokens if copies is None else tokens + copies[rows], 3) < int(
                edges * 2**64
            )

        graph = derive.restricted(graph, edges=parallel.generated(drawn, len(view.targets), bool))
    return graph
