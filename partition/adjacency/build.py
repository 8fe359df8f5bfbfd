"""From edges on any rank to each rank's vertices and out-edges."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, csr, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.adjacency.views import View
from bsp.partition.exchange import shuffle
from bsp.partition.exchange.placement import Placement
from bsp.partition.exchange.plan import Plan
from bsp.partition.exchange.sorting import sort_order
from bsp.partition.runtime.comm import Comm

ENDS = ("source", "target")
MOST_EDGES = 2**32 - 2  # on one rank: its rows of properties are indexed in 32 bits
HUB_DEGREE = 2**16  # vertices above it are numbered by key alone


def least_bytes(edges: int, vertices: int, properties: int) -> int:
    """What `partition` holds at its peak, given the bytes of the edges' properties."""
    return 12 * edges + 48 * vertices + 2 * properties


class KeysAsNumbers:
    """In place of a `Numbering`, for keys that fill much of the range from 0 up to `bound`."""

    def __init__(self, bound: int) -> None:
        self._keys = parallel.generated(lambda at: np.arange(at.start, at.stop), bound, np.int64)

    def __len__(self) -> int:
        return len(self._keys)

    def keys(self) -> Keys:
        return self._keys

    def add(self, keys: Array) -> Locals:
        if keys.itemsize == 4:
            return keys.view(np.uint32)
        return parallel.generated(keys.__getitem__, len(keys), np.uint32)


def _numbering(comm: Comm, runs: list[Array]) -> Numbering | KeysAsNumbers:
    """The fastest kind for these keys, and for those of the other ranks."""
    low, high = comm.bounds([np.array(arrays.bounds(*runs))])
    expected = comm.total(sum(map(len, runs))) // comm.size
    if low >= 0 and high < min(expected, 2**31):
        return KeysAsNumbers(high + 1)
    return arrays.numbering_for(low, high, expected)


def partition(
    comm: Comm, placement: Placement, tables: list[pl.DataFrame], own_keys: Keys
) -> tuple[Keys, View, pl.DataFrame]:
    """Return this rank's keys, its out-edges, and their properties in the same order.

    Empties `tables`, of which there is at least one, with `source`, `target` and properties.
    `own_keys` are distinct vertices of this rank that may have no edge.
    """
    if comm.size > 1:
        _route(comm, placement, tables)
    columns = {name: pl.concat([x[name] for x in tables]) for name in tables[0].columns}
    tables.clear()
    sources, targets = (parallel.recut(shuffle.runs_of(columns.pop(end))) for end in ENDS)
    _require_room(comm, sum(map(len, sources)))

    numbering = _numbering(comm, [*sources, *targets, own_keys])
    for runs in (sources, targets):
        _replace(runs, numbering.add, is_threaded=isinstance(numbering, Numbering))
    listed = [numbering.add(own_keys)]
    degrees = arrays.count(sources + targets, len(numbering))
    keys, slots, plan = _number_slots(comm, placement, numbering, degrees, listed)
    del numbering, degrees
    for runs in (sources, targets):
        _replace(runs, lambda run: arrays.take(slots, run))

    sort = CountingSort(sources, len(keys))
    stored = sort.sorted(_slices(pl.concat(map(pl.Series, targets))))
    targets.clear()
    properties = pl.DataFrame([_sorted(sort, columns.pop(name)) for name in list(columns)])
    return keys, View(sort.starts, stored, plan), properties


def _route(comm: Comm, placement: Placement, tables: list[pl.DataFrame]) -> None:
    """Replace the edges by those whose sources this rank owns, a round at a time."""
    table = pl.concat(tables)
    tables[:] = [table[rows] for rows in shuffle.rounds(comm, table.height)]
    is_narrow = not comm.total(any(table[end].dtype != pl.Int32 for end in ENDS))
    del table
    for place, part in enumerate(tables):
        ends = [shuffle.as_array(part[end]) for end in ENDS]
        route = shuffle.Route(comm, placement.owners(ends[0], comm.size))
        ends = [route.send(x if is_narrow else x.astype(np.int64, copy=False)) for x in ends]
        properties = route.send_table(pl.DataFrame([x for x in part if x.name not in ENDS]))
        tables[place] = pl.DataFrame([*map(pl.Series, ENDS, ends), *properties])


def _replace(
    runs: list[Array], change: Callable[[Array], Array], is_threaded: bool = False
) -> None:
    """Run by run, so that the old ones are freed meanwhile."""

    def replace(place: int) -> None:
        runs[place] = change(runs[place])

    if is_threaded:
        for place in range(len(runs)):
            replace(place)
    else:
        threads.each(replace, range(len(runs)))


def _slices(column: pl.Series) -> Callable[[slice], Array]:
    return lambda rows: column[rows].to_numpy()


def _sorted(sort: CountingSort, column: pl.Series) -> pl.Series:
    if shuffle.is_plain(column):
        return pl.Series(column.name, sort.sorted(_slices(column)))
    return shuffle.gathered(column.rechunk(), sort.order())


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
        numbering = _numbering(comm, every)
        slots = [numbering.add(slot_keys) for slot_keys in every]
        degrees, listed = np.zeros(len(numbering), np.int64), []
        for numbers, view in zip(slots, views, strict=True):
            listed.append(numbers[: view.plan.vertices])
            _add(arrays.count(view.targets, len(numbers)), numbers, degrees)
            _add(view.degrees, listed[-1], degrees)
        keys, renumbered, plan = _number_slots(comm, placement, numbering, degrees, listed)
        slots = [arrays.take(renumbered, numbers) for numbers in slots]
        targets = [arrays.take(x, view.targets) for x, view in zip(slots, views, strict=True)]
    rows = [numbers[: view.plan.vertices] for numbers, view in zip(slots, views, strict=True)]
    _require_room(comm, sum(map(len, targets)))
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


def _require_room(comm: Comm, edges: int) -> None:
    if comm.total(edges > MOST_EDGES):
        raise InputError(f"one rank would hold over {MOST_EDGES:,} edges: use more ranks")


def _number_slots(
    comm: Comm,
    placement: Placement,
    numbering: Numbering | KeysAsNumbers,
    degrees: Offsets,
    listed: list[Locals],
) -> tuple[Keys, Locals, Plan]:
    """Number own vertices by falling degree and then by key, and agree on slots for the ghosts.

    `degrees` counts the edge ends seen here. A number without any is a vertex only if `listed`.
    Returns the own keys, each number's slot, and the plan.
    """
    asked, incoming = np.empty(0, np.uint32), np.zeros(1, np.int64)
    if comm.size > 1:
        homes = placement.owners(numbering.keys(), comm.size)
        ghosts = arrays.where(
            parallel.elementwise(lambda x, n: (x != comm.rank) & (n > 0), homes, degrees)
        )
        route = shuffle.Route(comm, arrays.take(homes, ghosts))
        asked, incoming = (
            numbering.add(route.send(arrays.take(numbering.keys(), ghosts))),
            route.incoming,
        )
        theirs = route.send(arrays.take(degrees, ghosts))
        arrays.fill(degrees, ghosts, 0, distinct=True)
        if new := len(numbering) - len(degrees):
            degrees = parallel.concatenate([degrees, np.zeros(new, np.int64)])
        shuffle.merge_runs(theirs, asked, incoming, Combiner.SUM, degrees)

    is_own = parallel.elementwise(lambda counts: counts > 0, degrees)
    for numbers in listed:
        arrays.fill(is_own, numbers, True, distinct=True)
    own = arrays.where(is_own)
    if isinstance(numbering, Numbering):
        own = arrays.take(own, sort_order([pl.Series(arrays.take(numbering.keys(), own))]))
    most = min(max(arrays.bounds(degrees), default=0), HUB_DEGREE)
    classes = parallel.generated(
        lambda at: most - np.minimum(arrays.take(degrees, own[at]), most), len(own), np.uint32
    )
    own = CountingSort(classes, most + 1).sorted(own)
    slots = parallel.empty(len(numbering), np.uint32)
    arrays.put(arrays.positions(len(own)), own, slots, distinct=True)

    asked, runs = arrays.take(slots, asked), pairwise(arrays.starts_of(incoming))
    shared = [arrays.unique([asked[start:stop]], len(own)) for start, stop in runs]
    plan = Plan(comm, len(own), parallel.concatenate(shared), incoming)
    keys = arrays.take(numbering.keys(), own)
    ghosts = numbering.add(plan.distribute(arrays.take(keys, plan.shared)))
    arrays.put(np.arange(plan.vertices, plan.slots, dtype=np.uint32), ghosts, slots, distinct=True)
    return keys, slots, plan
