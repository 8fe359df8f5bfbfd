"""From edges on any rank to each rank's vertices and out-edges."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels.primitives import arrays, indexing, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.placement import Placement
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.shuffle import PLAIN_TYPES, Route, gathered
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime.comm import Comm

MOST_EDGES = 2**32 - 2  # on one rank: its rows of properties are indexed in 32 bits
HUB_DEGREE = 2**16  # vertices above it are numbered by key alone


def least_bytes(edges: int, vertices: int, properties: int) -> int:
    """What `partition` holds at its peak, given the bytes of the edges' properties."""
    return 12 * edges + 48 * vertices + 2 * properties


def partition(
    comm: Comm,
    placement: Placement,
    batches: Iterable[tuple[Keys, Keys, pl.DataFrame]],
    own_keys: Keys,
    numbering: Numbering,
) -> tuple[Keys, View, pl.DataFrame]:
    """Return this rank's keys, its out-edges, and their properties in the same order.

    Every rank has the same number of batches, at least one, of sources, targets and properties.
    `own_keys` are vertices of this rank that may have no edge. `numbering` is empty.
    """
    sources, targets, tables = [], [], []
    for source_keys, target_keys, properties in batches:
        route = Route(comm, placement.owners(source_keys, comm.size))
        sources.append(numbering.add(route.send(source_keys)))
        targets.append(numbering.add(route.send(target_keys)))
        tables.append(route.send_table(properties))
    numbering.add(own_keys)
    _require_room(comm, sum(map(len, sources)))

    degrees = np.zeros(len(numbering), np.uint32)
    for ends in (*sources, *targets):
        indexing.count(ends, degrees)
    keys, slots, plan = _number_slots(comm, placement, numbering, degrees.astype(np.int64))

    lengths = np.zeros(len(keys), np.uint32)
    for ends in sources:
        indexing.take(slots, ends, ends)
        indexing.count(ends, lengths)
    offsets = arrays.starts_of(lengths)
    columns = [[table[name] for table in tables] for name in tables[0].columns]
    tables.clear()
    properties = pl.DataFrame([_by_source(runs, sources, offsets) for runs in columns])
    for ends in targets:
        indexing.take(slots, ends, ends)
    return keys, View(offsets, _scattered(targets, sources, offsets), plan), properties


def merged(
    placement: Placement, parts: Sequence[tuple[Keys, View]]
) -> tuple[Keys, View, list[Locals], Locals]:
    """One view with the edges of several, each given with its own vertices' keys. No edge moves.

    Returns the keys, the view, the new numbers of each part's vertices, and for each edge its
    place among those of all the parts. In a row the parts keep their order.
    """
    (keys, first), views = parts[0], [view for _, view in parts]
    comm, plan = first.plan.comm, first.plan
    if all(view.plan is plan for view in views):
        slots, targets = [arrays.positions(plan.slots)] * len(views), [x.targets for x in views]
    else:
        every = [view.plan.extended(own) for own, view in parts]
        numbering = arrays.numbering_for(*comm.bounds(every), sum(map(len, every)))
        slots = [numbering.add(slot_keys) for slot_keys in every]
        degrees = np.zeros(len(numbering), np.int64)
        for numbers, view in zip(slots, views, strict=True):
            messages.combine(view.degrees, numbers[: view.plan.vertices], Combiner.SUM, degrees)
        keys, renumbered, plan = _number_slots(comm, placement, numbering, degrees)
        slots = [arrays.take(renumbered, numbers) for numbers in slots]
        targets = [arrays.take(x, view.targets) for x, view in zip(slots, views, strict=True)]
    rows = [numbers[: view.plan.vertices] for numbers, view in zip(slots, views, strict=True)]
    _require_room(comm, sum(map(len, targets)))
    buckets, runs = np.concatenate(rows), np.concatenate([view.degrees for view in views])
    lengths = np.zeros(len(keys), np.int64)
    messages.combine(runs, buckets, Combiner.SUM, lengths)
    offsets = arrays.starts_of(lengths)
    order = np.empty(offsets[-1], np.uint32)
    indexing.scatter_runs(arrays.positions(len(order)), runs, buckets, offsets[:-1].copy(), order)
    return keys, View(offsets, arrays.take(np.concatenate(targets), order), plan), rows, order


def _require_room(comm: Comm, edges: int) -> None:
    if comm.total(edges > MOST_EDGES):
        raise InputError(f"one rank would hold over {MOST_EDGES:,} edges: use more ranks")


def _scattered(runs: list[Array], sources: list[Locals], offsets: Offsets) -> Array:
    """The items of all the batches, by source. Empties `runs`, so that they are freed meanwhile."""
    out, cursors = np.empty(offsets[-1], runs[0].dtype), arrays.cursors_at(offsets)
    runs.reverse()
    for ends in sources:
        indexing.scatter(arrays.bits(runs.pop()), ends, cursors, arrays.bits(out))
    return out


def _by_source(runs: list[pl.Series], sources: list[Locals], offsets: Offsets) -> pl.Series:
    """`_scattered`, for a column of any type."""
    name, is_plain = runs[0].name, runs[0].dtype in PLAIN_TYPES
    if is_plain and not any(run.has_nulls() for run in runs):
        items = [run.to_numpy() for run in runs]
        runs.clear()
        return pl.Series(name, _scattered(items, sources, offsets))
    starts = arrays.starts_of(np.array([len(run) for run in runs]))
    rows = [np.arange(start, stop, dtype=np.uint32) for start, stop in pairwise(starts)]
    column = pl.concat(runs, rechunk=True)
    runs.clear()
    return gathered(column, _scattered(rows, sources, offsets))


def _number_slots(
    comm: Comm, placement: Placement, numbering: Numbering, degrees: Offsets
) -> tuple[Keys, Locals, Plan]:
    """Number own vertices by falling degree and then by key, and agree on slots for the others.

    `degrees` counts the edge ends seen here. Returns the own keys, each number's slot, the plan.
    """
    homes = placement.owners(numbering.keys(), comm.size)
    remote, own = arrays.where(homes != comm.rank), arrays.where(homes == comm.rank)
    route = Route(comm, arrays.take(homes, remote))
    asked = numbering.add(route.send(arrays.take(numbering.keys(), remote)))
    own = np.r_[own, np.arange(len(homes), len(numbering), dtype=np.uint32)]
    degrees = np.r_[degrees, np.zeros(len(numbering) - len(homes), np.int64)]
    messages.combine(route.send(arrays.take(degrees, remote)), asked, Combiner.SUM, degrees)

    own = arrays.take(own, sort_order([pl.Series(arrays.take(numbering.keys(), own))]))
    classes = (HUB_DEGREE - np.minimum(arrays.take(degrees, own), HUB_DEGREE)).astype(np.uint32)
    own = arrays.group(own, classes, arrays.starts_of(arrays.count(classes, HUB_DEGREE + 1)))
    slots = np.empty(len(numbering), np.uint32)
    arrays.put(arrays.positions(len(own)), own, slots)

    # Each owner sorts what it was asked for, and tells the asker where each vertex came to stand.
    packed = arrays.take(slots, asked).astype(np.uint64) << 32 | arrays.positions(len(asked))
    starts = arrays.starts_of(route.incoming)
    for start, stop in pairwise(starts):
        packed[start:stop].sort()
    plan = Plan(comm, len(own), (packed >> 32).astype(np.uint32), route.incoming)
    places = np.empty(len(asked), np.uint32)
    firsts = np.repeat(starts[:-1].astype(np.uint32), route.incoming)
    arrays.put(arrays.positions(len(asked)) - firsts, packed.astype(np.uint32), places)
    firsts = arrays.take(plan.slot_starts.astype(np.uint32), route.ranks)
    arrays.put(route.reply(places) + firsts, remote, slots)
    return arrays.take(numbering.keys(), own), slots, plan
