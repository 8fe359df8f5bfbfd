"""From edges on any rank to each rank's vertices and out-edges."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort, row_numbers
from bsp.kernels.primitives.runs import Runs, RunSort
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency import hubs
from bsp.partition.adjacency.order import Ends
from bsp.partition.adjacency.slots import SeenKeys
from bsp.partition.adjacency.views import View, require_room
from bsp.partition.exchange import shuffle
from bsp.partition.exchange.placement import Placement
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm

ENDS = ("source", "target")
TRIMMED_EDGES = 1 << 23


def least_bytes(edges: int, vertices: int, properties: int) -> int:
    """The least that `partition` holds at its peak, given the bytes of the edges' properties."""
    return 8 * edges + 48 * vertices + 3 * properties // 2


def partition(
    comm: Comm,
    placement: Placement,
    tables: list[pl.DataFrame],
    own_keys: Keys,
    narrowed: Collection[str] = (),
    gathers: bool = False,
) -> tuple[Keys, Offsets, View, pl.DataFrame]:
    """Return this rank's keys, their degrees, its out-edges, and their properties in that order.

    Empties `tables`, of which there is at least one, with `source`, `target` and properties.
    `own_keys` are distinct vertices of this rank that may have no edge. The `narrowed`
    properties have come in 32 bits, and become Int64 in their places. Hubs are split, unless it
    `gathers` a graph's rows: `own_keys` then has all the own vertices, and they keep that order.
    """
    split = None
    if comm.size > 1:
        split = hubs.Hubs(hubs.NONE) if gathers else hubs_of(comm, tables)
        _route(comm, placement, tables, split)
    columns = {name: pl.concat([x[name] for x in tables]) for name in tables[0].columns}
    tables.clear()
    sources, targets = (parallel.recut(shuffle.runs_of(columns.pop(end))) for end in ENDS)
    require_room(comm, edges := sum(map(len, sources)))
    runs = Runs.found_in(sources)  # if so, a source stands for its run from here on

    seen = SeenKeys(comm, [*sources, *targets, own_keys], 2 * edges + len(own_keys))
    listed: list[Array] = [own_keys]
    for some in (sources, targets, listed):
        seen.number(some)
    widest = max((int(column.estimated_size()) for column in columns.values()), default=0)
    memory.require(comm, (4 if runs else 6) * edges + widest, "building the graph")
    degrees = arrays.count(targets if runs else sources + targets, len(seen))
    if runs:
        runs.count(sources, degrees)

    def ends(step: int) -> Ends:
        near = runs.expanded(sources, step) if runs else parallel.strided(sources, step)
        return near, parallel.strided(targets, step)

    keys, degrees, slots, plan, delegates = seen.slots(
        placement, degrees, listed, ends, split, gathers
    )
    sources[:] = [_taken(slots, sources)]
    del seen

    rows = plan.vertices
    sort = RunSort(runs, sources[0], rows) if runs else CountingSort(sources, rows)
    numbers = parallel.slicer(targets)
    stored = sort.sorted(lambda at: arrays.take(slots, numbers(at)))
    targets.clear()
    properties = pl.DataFrame([_sorted(sort, columns.pop(x), x in narrowed) for x in list(columns)])
    if edges >= TRIMMED_EDGES:
        memory.trim()  # the many small arrays of the input are free now
    return keys, degrees, View(sort.starts, stored, plan, hubs=delegates), properties


def hubs_of(comm: Comm, tables: list[pl.DataFrame]) -> hubs.Hubs:
    return hubs.among(
        comm, [run for x in tables for end in ENDS for run in shuffle.runs_of(x[end])]
    )


def _taken(items: Locals, parts: list[Locals]) -> Locals:
    """In one array, whose memory goes back to the system. That of many small ones may not."""
    out, places = np.empty(sum(map(len, parts)), items.dtype), parallel.slices_of(parts)
    threads.each(lambda i: arrays.take(items, parts[i], out[places[i]]), range(len(parts)))
    return out


def _route(comm: Comm, placement: Placement, tables: list[pl.DataFrame], split: hubs.Hubs) -> None:
    """Replace the edges by those that lie on this rank, a round at a time."""
    table = pl.concat(tables)
    tables[:] = [table[rows] for rows in shuffle.rounds(comm, table.height)]
    is_narrow = not comm.total(any(table[end].dtype != pl.Int32 for end in ENDS))
    del table
    for place, part in enumerate(tables):
        ends = [shuffle.as_array(part[end]) for end in ENDS]
        ranks = split.codes(ends[0], placement, comm.size)
        if split.count:
            ranks = hubs.holders(ranks, split.codes(ends[1], placement, comm.size), comm.size)
        route = shuffle.Route(comm, ranks)
        ends = [route.send(x if is_narrow else parallel.cast(x, np.int64)) for x in ends]
        properties = route.send_table(pl.DataFrame([x for x in part if x.name not in ENDS]))
        tables[place] = pl.DataFrame([*map(pl.Series, ENDS, ends), *properties])


def _sorted(sort: CountingSort | RunSort, column: pl.Series, widens: bool) -> pl.Series:
    if not shuffle.is_plain(column):
        column = shuffle.gathered(column.rechunk(), sort.sorted(row_numbers))
        return column.cast(pl.Int64) if widens else column
    get = parallel.slicer(shuffle.runs_of(column))
    return pl.Series(column.name, sort.sorted((lambda at: get(at).astype("i8")) if widens else get))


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
        slots = [view.plan.extended(own) for own, view in parts]
        (seen := SeenKeys(comm, slots, sum(map(len, slots)))).number(slots)
        degrees, listed = np.zeros(len(seen), np.int64), []
        for numbers, view in zip(slots, views, strict=True):
            listed.append(numbers[: view.plan.vertices])
            _add(arrays.count(view.targets, len(numbers)), numbers, degrees)
            _add(view.degrees, listed[-1], degrees)

        def ends(step: int) -> Ends:
            sources, targets = zip(*map(View.at_ends, views, slots), strict=True)
            return parallel.strided(sources, step), parallel.strided(targets, step)

        keys, _, renumbered, plan, _ = seen.slots(placement, degrees, listed, ends)
        slots = [arrays.take(renumbered, numbers) for numbers in slots]
        targets = [arrays.take(x, view.targets) for x, view in zip(slots, views, strict=True)]
    rows = [numbers[: view.plan.vertices] for numbers, view in zip(slots, views, strict=True)]
    require_room(comm, sum(map(len, targets)))
    lengths = np.zeros(len(keys), np.int64)
    for numbers, view in zip(rows, views, strict=True):
        _add(view.degrees, numbers, lengths)
    offsets = arrays.starts_of(lengths)
    places, cursors = arrays.positions(offsets[-1]), offsets.copy()
    order = parallel.empty(len(places), np.uint32)
    for numbers, view, some in zip(rows, views, parallel.slices_of(targets), strict=True):
        csr.append_rows(view.offsets, places[some], numbers, cursors, order)
    return keys, View(offsets, arrays.take(parallel.concatenate(targets), order), plan), rows, order


def _add(counts: Offsets, distinct_places: Locals, totals: Offsets) -> None:
    shuffle.merge_runs(counts, distinct_places, np.array([len(counts)]), Combiner.SUM, totals)
