"""Finding equal edges, in one graph or in two; and the operators that tell them apart.

The edges of one source lie on one rank, so nothing is sent but the keys of the slots.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build, derive, frames
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, edges, ids
from bsp.kernels.types import Array, Locals
from bsp.partition.exchange.dictionary import SEEDS
from bsp.partition.exchange.shuffle import gathered
from bsp.partition.exchange.sorting import sort_order
from bsp.tables.aggregate import Aggregation
from bsp.tables.columns import common_type, updated
from bsp.tables.expressions import Expressions, bind_all
from bsp.tables.grouping import Groups


def first_equal(graph: GraphData, other: GraphData, names: Sequence[str] = ()) -> Locals:
    """Collective. For each edge, the first of the other's with the same ends and the same values
    in these columns, or MISSING. Both graphs have the same space of ids."""
    mine, theirs = graph.stored, other.stored
    rows, targets = arrays.positions(len(graph.keys)), theirs.targets
    if mine.plan is not theirs.plan:
        slots = arrays.numbered(graph.slot_keys())[0].find(other.slot_keys())
        rows, targets = other.local_numbers(graph.keys), arrays.take(slots, targets)
    pairs: list[list[pl.Series]] = []
    for name in names:
        pair = graph.edge_properties[name], other.edge_properties[name]
        dtype = common_type(name, (column.dtype for column in pair))
        pairs.append([column.cast(dtype).alias(str(len(pairs))) for column in pair])
    is_exact = len(pairs) == 1 and all(x.dtype == pl.Int64 and not x.has_nulls() for x in pairs[0])
    for seed in range(SEEDS):  # other values are compared by a hash, and a collision tries another
        tags = [
            side[0].to_numpy().view(np.uint64)
            if is_exact
            else pl.DataFrame(side).hash_rows(seed).to_numpy()
            for side in zip(*pairs, strict=True)
        ] or [None, None]
        found = edges.first_equal(
            mine.offsets, mine.targets, tags[0], rows, theirs.offsets, targets, tags[1]
        )
        if is_exact or not pairs:
            return found
        paired = found != ids.MISSING
        if all(a.filter(paired).eq_missing(gathered(b, found[paired])).all() for a, b in pairs):
            return found
    raise RuntimeError(f"Polars does not tell the values of {names} apart by their hashes")


def occurrences(graph: GraphData, groups: Locals) -> Locals:
    """For each edge, how many of its group come before it. Equal MISSINGs are no group.

    The order is that of the properties, so it is the same on any ranks.
    """
    result, rows = np.zeros(len(groups), np.uint32), arrays.where(groups != ids.MISSING)
    numbers = arrays.take(groups, rows)
    counts = arrays.count(numbers, int(numbers.max(initial=0)) + 1)
    rows = rows[arrays.take(counts > 1, numbers)]
    numbers = arrays.take(groups, rows).astype(np.int64)
    properties = [gathered(field.values(), rows) for field in frames.edges(graph).order[2:]]
    order = sort_order([pl.Series(numbers), *properties])
    places, is_first = arrays.positions(len(rows)), np.diff(numbers[order], prepend=-1) != 0
    arrays.put(places - np.maximum.accumulate(places * is_first), rows[order], result)
    return result


def numbered(equals: Locals, is_first: Array) -> Groups:
    """Given each edge's first equal in its own graph, and flags for those, the groups."""
    numbers = np.cumsum(is_first, dtype=np.uint32) - np.uint32(1)
    return Groups(arrays.take(numbers, equals), int(np.count_nonzero(is_first)))


def merge(graph: GraphData, aggregates: Expressions) -> GraphData:
    """Collective. One edge for each pair of ends, with these aggregates, or else a count."""
    graph = derive.oriented(graph)
    frame = frames.triplets(graph)
    bound = bind_all(frame, aggregates) or [pl.len().alias("count")]
    equals = first_equal(graph, graph)
    groups = numbered(equals, is_first := equals == arrays.positions(len(equals)))
    results = pl.DataFrame(Aggregation(frame, bound).of_groups(groups))
    if taken := [name for name in build.ENDS if name in results.schema]:
        raise InputError(f"an aggregate cannot be called {taken[0]!r}; give it another name")
    derive.require_edge_names(results.columns)
    merged = replace(graph, stored=graph.stored.masked(is_first), head=pl.DataFrame())
    return merged.with_properties(edges=results)


def drop_loops(graph: GraphData) -> GraphData:
    """Collective."""
    if not graph.stored.has_loops:
        return graph.with_properties(head=pl.DataFrame())
    return derive.restricted(graph, edges=graph.stored.sources() != graph.stored.targets)


def with_ids(graph: GraphData) -> GraphData:
    """Collective. With the column `id`: each edge's place in the sorted edges."""
    if "id" in graph.edge_properties.schema:
        raise InputError("the edges have a column `id` already")
    numbers = pl.Series("id", frames.edges(graph).positions())
    return graph.with_properties(edges=updated(graph.edge_properties, [numbers]))


def sample(graph: GraphData, vertices: float, edges: float, seed: int) -> GraphData:
    """Collective. Each vertex, and each edge between those, stays with its chance."""
    for name, chance in (("vertices", vertices), ("edges", edges)):
        if not isinstance(chance, int | float) or not 0 <= chance <= 1:
            raise InputError(f"{name} must be a chance from 0 to 1, not {chance!r}")

    def drawn(keys: Array, stream: int, chance: float) -> Array:
        return ids.hashed(keys.view(np.int64), ids.salt_for(seed, stream)) < int(chance * 2**64)

    if vertices < 1:
        graph = derive.restricted(graph, drawn(graph.keys, 0, vertices))
    if edges < 1:
        view = graph.stored
        tokens = np.repeat(ids.hashed(graph.keys, ids.salt_for(seed, 1)), view.degrees)
        tokens ^= arrays.take(ids.hashed(graph.slot_keys(), ids.salt_for(seed, 2)), view.targets)
        if view.repeats[0]:
            tokens += occurrences(graph, first_equal(graph, graph))
        graph = derive.restricted(graph, edges=drawn(tokens, 3, edges))
    return graph
