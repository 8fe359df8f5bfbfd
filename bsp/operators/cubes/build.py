"""Making a cube from a graph, from a table, or from other cubes. Every function is collective.

Sources: Zhao and others, "Graph Cube" (2011); GridMiner's sparse cubes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import frames
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Keys
from bsp.operators.cubes.cells import ENDS, Choice, groups_of, reduced
from bsp.operators.cubes.store import CubeData, CubeSchema
from bsp.operators.summarize import Columns, edge_groups
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.shuffle import gathered
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables import columns
from bsp.tables.evaluate import passing
from bsp.tables.expressions import Expression
from bsp.tables.frame import Frame
from bsp.tables.grouping import Groups
from bsp.tables.measures import Aggregates, Measures, summable

MOST_DIMENSIONS = 64
MOST_CUBOIDS = 4096
SPARSE = 8  # possible cells for each that a roll-up starts from, beyond which few will merge


def choices(names: Sequence[str], cuboids: Iterable[Columns] | None) -> list[Choice]:
    """The cuboids to compute: the finest, and all others or the named ones. Not collective."""
    if not 0 < len(names) <= MOST_DIMENSIONS:
        raise InputError(f"a cube takes from 1 to {MOST_DIMENSIONS} dimensions, not {len(names)}")
    given = None if cuboids is None else columns.listed(cuboids)  # type: ignore[arg-type]
    if (count := 1 << len(names) if given is None else len(given)) > MOST_CUBOIDS:
        raise InputError(
            f"that makes {count:,} cuboids, and the limit is {MOST_CUBOIDS:,}. Take fewer "
            "dimensions, or name the cuboids to compute; any other is then made when asked for"
        )
    chosen = range(count) if given is None else [choice_of(names, cuboid) for cuboid in given]
    return sorted({(1 << len(names)) - 1, *chosen}, key=lambda x: (-x.bit_count(), x))


def choice_of(names: Sequence[str], given: Columns) -> Choice:
    """Not collective."""
    found = {columns.find(name, names, "dimension") for name in columns.listed(given)}
    return sum(1 << names.index(name) for name in found)


def build(
    rows: GraphData | Frame,
    by: Columns,
    aggregates: dict[str, Aggregates],
    cuboids: Iterable[Columns] | None,
    counted: Expression | bool = True,
) -> CubeData:
    """The cube of a graph, or of a plain table. `aggregates` are by `vertices` and `edges`."""
    frame = rows if isinstance(rows, Frame) else frames.vertices(rows)
    names = list(dict.fromkeys(map(frame.find, columns.listed(by))))
    comm, wanted = frame.comm, choices(names, cuboids)
    dictionaries, codes = zip(*(_coded(comm, frame.column(name)) for name in names), strict=True)
    shape = CubeSchema(
        names, [*map(len, dictionaries)], {}, isinstance(rows, Frame) or rows.schema.directed
    )
    words = shape.packing.pack(codes, "s")
    del codes

    own = words
    if counted is not True:
        kept = arrays.where(passing(frame, counted))  # type: ignore[arg-type]
        frame, own = frame.taken(kept), [gathered(word, kept) for word in words]
    measures, groups = Measures.parsed(comm, aggregates["vertices"], frame.column), groups_of(own)
    finest = {"vertices": pl.DataFrame([*groups.keys(own), *measures.parts(groups)])}
    shape.measures["vertices"] = list(measures.wanted)
    if isinstance(rows, GraphData):
        measures = Measures.parsed(comm, aggregates["edges"], rows.partial.edge_column)
        finest["edges"] = _edge_cells(rows.partial, words, measures)
        shape.measures["edges"] = list(measures.wanted)
    elif columns.listed(aggregates["edges"]):
        raise InputError("a plain table has no edges to aggregate")
    return _rolled_up(CubeData(comm, shape, dictionaries), finest, wanted)


def _coded(comm: Comm, column: pl.Series) -> tuple[Dictionary, Keys]:
    if column.dtype.is_nested():
        raise InputError(f"{column.name!r} cannot be a dimension: it holds {column.dtype}")
    dictionary, codes = Dictionary.build(comm, column)
    return dictionary, np.where(codes < 0, len(dictionary), codes) if column.has_nulls() else codes


def _edge_cells(graph: GraphData, words: list[pl.Series], measures: Measures) -> pl.DataFrame:
    slots = [graph.stored.extended_column(word) for word in words]
    cells: Groups = groups_of(slots)
    groups, used, _, ends = edge_groups(graph, cells.of_row, cells.size, [])
    keys = [
        gathered(gathered(word, cells.members), numbers).alias(f"{end}{place}")
        for end, numbers in zip(ENDS["edges"], ends, strict=True)
        for place, word in enumerate(slots)
    ]
    return pl.DataFrame([*keys, *(gathered(part, used) for part in measures.parts(groups))])


def rolled(
    store: CubeData, kind: str, cells: pl.DataFrame, choice: Choice, count: int
) -> pl.DataFrame:
    """A cuboid, from finer cells, of which the ranks have about `count`."""
    packing, ends = store.shape.packing, ENDS[kind]
    if packing.possible(choice) > count ** (1 / len(ends)):  # else few cells result
        _require_room(store.comm, cells, 2.5)
    cells = packing.masked(cells, dict.fromkeys(ends, choice))
    if kind == "edges" and not store.shape.directed:
        cells = packing.from_the_smaller(cells)
    is_sparse = packing.possible(choice) > (SPARSE * count) ** (1 / len(ends))
    return reduced(store.comm, cells, packing.names(*ends), is_sparse)


def _require_room(comm: Comm, cells: pl.DataFrame, copies: float) -> None:
    mend = "take fewer dimensions or cuboids, or use more hosts"
    memory.require(comm, int(copies * cells.estimated_size()), "grouping a cube's cells", mend)


def _rolled_up(store: CubeData, finest: dict[str, pl.DataFrame], wanted: list[Choice]) -> CubeData:
    """Each cuboid comes from the smallest finer one."""
    dimensions = range(len(store.shape.dimensions))
    for kind in list(finest):
        store.add((kind, wanted[0]), rolled(store, kind, finest.pop(kind), wanted[0], 0))
        for choice in wanted[1:]:
            finer = [x for n in dimensions if (x := (kind, choice | 1 << n)) in store.counts]
            finer = finer or [x for x in store.counts if x[0] == kind and x[1] & choice == choice]
            source = min(finer, key=store.counts.__getitem__)
            cells = rolled(store, kind, store.cells(source, {}), choice, store.counts[source])
            store.add((kind, choice), cells)
    return store


def merge(stores: Sequence[CubeData]) -> CubeData:
    """The cube of all their data, with the first one's cuboids. Cells meet by value."""
    comm, first = stores[0].comm, stores[0].shape
    for other in (store.shape for store in stores[1:]):
        _require_alike(first, other)
    dictionaries, recodings = [], []
    for name in first.dimensions:
        known = [store.dictionary(store.shape.dimensions.index(name)) for store in stores]
        dtype = columns.common_type(name, [x.shard.dtype for x in known if len(x)])
        dictionary, codes = Dictionary.build(comm, pl.concat([x.shard.cast(dtype) for x in known]))
        mine = np.split(codes, np.cumsum([len(x.shard) for x in known])[:-1])
        recodings.append([np.r_[*comm.gather(some), len(dictionary)] for some in mine])
        dictionaries.append(dictionary)
    shape = replace(first, sizes=[*map(len, dictionaries)])

    def recoded(number: int, store: CubeData, kind: str) -> pl.DataFrame:
        old, cells = store.shape, store.cells((kind, store.shape.finest), {})
        _require_room(comm, cells, 1.5)
        places = [old.dimensions.index(name) for name in first.dimensions]
        keys = []
        for end in ENDS[kind]:
            codes = (old.packing.codes(cells, end, place) for place in places)
            new = [recoding[number][x] for recoding, x in zip(recodings, codes, strict=True)]
            keys += shape.packing.pack(new, end)
        return pl.DataFrame([*keys, *cells[:, len(old.packing.names(*ENDS[kind])) :]])

    finest = {}
    for kind in first.measures:
        cells = columns.stacked([recoded(n, store, kind) for n, store in enumerate(stores)])
        sums = [summable(comm, column, "sum") for column in cells if column.name[:4] == "sum:"]
        finest[kind] = columns.updated(cells, sums)
    wanted = [choice for kind, choice in stores[0].counts if kind == "vertices"]
    return _rolled_up(CubeData(comm, shape, dictionaries), finest, wanted)


def _require_alike(first: CubeSchema, other: CubeSchema) -> None:
    def described(shape: CubeSchema) -> dict[str, str]:
        facts = {"dimensions": ", ".join(sorted(shape.dimensions))}
        facts["edges"] = (
            ("undirected", "directed")[shape.directed] if "edges" in shape.measures else "none"
        )
        for kind, measures in shape.measures.items():
            facts[f"measures of {kind}"] = ", ".join(sorted(map(":".join, measures))) or "count"
        return facts

    for fact, value in described(first).items():
        if (theirs := described(other).get(fact)) != value:
            raise InputError(
                f"the cubes differ in their {fact}: {value} in one, {theirs} in another"
            )
