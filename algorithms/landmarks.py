"""Distances to and from a few landmarks, which bound the distance between any two vertices.

Result: d(v, L) and d(L, v) for each landmark L. The least d(s, L) + d(L, t) estimates d(s, t).
All the searches share their supersteps and exchanges. Message: a distance, and its search.
Source: Cheng and others, "Kineograph" (2012).
"""

import itertools
import os
from typing import Any, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._distances import Roads, Search
from bsp.algorithms.tunkrank import tunkrank
from bsp.coordinator.job import JobOptions, run
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.engine.table import Table
from bsp.errors import InputError, require
from bsp.graph import build, weights
from bsp.graph.data import GraphData, HasData, Length
from bsp.graph.select import Vertices, select
from bsp.io import in_memory, read
from bsp.io.options import ReadOptions
from bsp.io.output.write import Target
from bsp.kernels.primitives import arrays, paths
from bsp.kernels.types import Keys
from bsp.partition.exchange.shuffle import rounds
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.storage.paths import PathLike
from bsp.tables.frame import Frame
from bsp.words import counted

MOST_LANDMARKS = 1000
TAGGED = np.dtype([("route", paths.ROUTE), ("search", np.uint32)])


class Landmarks(Result):
    """`landmarks` lists their ids."""

    def __init__(self, result: Result, landmarks: list[Any]) -> None:
        vars(self).update(vars(result))
        self.landmarks = landmarks

    def write(self, path: PathLike) -> None:
        if Target.parse(self._graph.comm, path).suffix == ".txt":
            raise InputError("a .txt result is `id value` only: write the landmarks as .csv")
        super().write(path)

    def estimate(self, pairs: Any) -> Table:
        """Collective. `source`, `target` and `estimate` for each pair, sorted.

        `pairs` is a file, or rows or a table as for `bsp.from_edges`. An estimate is never too
        small, is inf if no landmark lies between the two, and is 0 from a vertex to itself.
        """
        return self._estimate(*pair_keys(self._graph, pairs))

    def _estimate(self, sources: Keys, targets: Keys) -> Table:
        graph, columns = self._graph, [column.to_numpy() for column in self._output.columns]
        estimates = np.where(sources == targets, 0, np.inf)
        for rows in rounds(graph.comm, len(sources)):
            ways = (
                graph.fetch(sources[rows], *columns[::2]),
                graph.fetch(targets[rows], *columns[1::2]),
            )
            for there, back in zip(*ways, strict=True):
                with np.errstate(over="ignore"):  # inf is not too small either
                    np.minimum(estimates[rows], there + back, out=estimates[rows])
        table = pl.DataFrame({"source": sources, "target": targets, "estimate": estimates})
        return Table(Frame.of(graph.comm, graph.ids, table, build.ENDS, 2))


def pair_keys(graph: GraphData, pairs: Any) -> tuple[Keys, Keys]:
    """Collective. The keys of this rank's share of the pairs."""
    comm, is_file = graph.comm, isinstance(pairs, str | os.PathLike)
    if is_file:
        asked = read.read(comm, [pairs], [], ReadOptions())
    else:
        asked = in_memory.from_tables(comm, pairs, None, ReadOptions(), each_rank=False)
    ids = asked.vertex_column("id")
    keys, known = graph.ids.to_keys(ids)[0], graph.rows_of(ids, pl.DataFrame())[1]
    if strangers := comm.gather_items(ids.filter(~known).sort()[:1]):
        raise InputError(
            f"{pairs if is_file else 'the pairs'}: no vertex has the id {min(strangers)!r}"
        )
    view = asked.stored
    return arrays.take(keys, view.sources()), arrays.take(view.plan.extended(keys), view.targets)


@built_in
def landmarks(
    graph: HasData,
    *,
    k: int = 8,
    source: Vertices | None = None,
    weight: Length = None,
    pairs: str | Any | None = None,
    **job: Unpack[JobOptions],
) -> Any:
    """Find every vertex's distance to and from each landmark, and estimate distances from those.

    Args:
        k: Take so many vertices of the highest TunkRank as the landmarks.
        source: Take these vertices instead: ids, or `column=value`.
        weight: The column of lengths, as for `bellman_ford`. None may be negative.
        pairs: Return the estimates for these pairs, as `result.estimate(pairs)` does.

    Returns:
        The columns `id`, then `to_L` and `from_L` for each landmark L.
    """
    data = graph.data
    require(isinstance(k, int) and 0 < k <= MOST_LANDMARKS, "k", f"from 1 to {MOST_LANDMARKS:,}", k)
    asked = None if pairs is None else pair_keys(data, pairs)
    name = weights.choose(data, weight, guess=True)
    keys = _most_followed(graph, k, job) if source is None else _named(data, source)
    program = LandmarkSearches(keys, name)
    result = Landmarks(run(program, graph, **job), program.ids)
    if asked is None:
        return result
    estimates = result._estimate(*asked)
    estimates.stats = result.stats | {"estimate": True}  # type: ignore[attr-defined]
    return estimates


def _most_followed(graph: HasData, k: int, job: JobOptions) -> list[int]:
    scores = tunkrank(graph, weight=False, **job)._output.columns[0]
    return highest(graph.data.comm, pl.Series(graph.data.keys), scores, k).to_list()


def highest(comm: Comm, ids: pl.Series, scores: pl.Series, k: int) -> pl.Series:
    """Collective. The scores are rounded, so that ties go by id and not by the order of a sum."""

    def best(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.lazy().sort("score", "id", descending=[True, False]).head(k).collect()

    table = pl.DataFrame({"id": ids, "score": scores.round_sig_figs(10)})
    return best(pl.concat(comm.gather(best(table))))["id"]


def _named(graph: GraphData, source: Vertices) -> list[int]:
    keys = graph.keys[select(graph, source)]
    if (count := graph.comm.total(len(keys))) > MOST_LANDMARKS:
        raise InputError(f"that names {count:,} landmarks; the limit is {MOST_LANDMARKS:,}")
    return sorted(np.concatenate(graph.comm.gather(keys)).tolist())


def _under(prefix: str, named: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): x for name, x in named.items() if name.startswith(prefix)}


class LandmarkSearches(Program):
    """`searches` has a list for each direction. On an undirected graph one serves for both."""

    name = "landmarks"

    def __init__(self, landmarks: list[int], weight: str | None) -> None:
        self.keys, self.weight = landmarks, weight

    def prepare(self, graph: GraphData) -> None:
        self.graph, self.ids = (
            graph,
            graph.ids.to_ids(pl.Series(self.keys, dtype=pl.Int64)).to_list(),
        )
        self.roads = [Roads(graph, self.weight, "out", signed=False)]
        if graph.schema.directed:
            self.roads.insert(0, Roads(graph, self.weight, "in", signed=False))

    def initial_state(self) -> State:
        return State()

    def start(self, state: State) -> None:
        size = (
            len(self.keys) * sum(x.view.plan.slots for x in self.roads) * (paths.ROUTE.itemsize + 1)
        )
        memory.require(
            self.graph.comm, size, f"a search from {counted(len(self.keys), 'landmark')}"
        )
        self.searches: list[list[Search]] = [[] for _ in self.roads]
        for way, roads in enumerate(self.roads):
            for number, key in enumerate(self.keys):
                if state.arrays:
                    prefix = f"{way} {number} "
                    own = State(_under(prefix, state.arrays), _under(prefix, state.scalars))
                else:
                    own = roads.initial_state(arrays.where(self.graph.keys == key))
                self.searches[way].append(Search(roads, own))

    def step(self, superstep: int) -> int:
        for roads, searches in zip(self.roads, self.searches, strict=True):
            slots = [search.expand() for search in searches]
            starts = arrays.starts_of(np.array([len(some) for some in slots]))
            sent = np.empty(starts[-1], TAGGED)
            sent["search"] = np.repeat(np.arange(len(slots)), np.diff(starts))
            sent["route"] = np.concatenate(
                [s.routes.take(some) for s, some in zip(searches, slots, strict=True)]
            )
            vertices, arrived = roads.view.plan.forward(np.concatenate(slots), sent)
            tags = arrived["search"].copy()
            starts = arrays.starts_of(arrays.count(tags, len(searches)))
            order = arrays.group(arrays.positions(len(tags)), tags, starts)
            vertices, routes = vertices[order], arrived["route"].take(order)
            for search, start, stop in zip(searches, starts, starts[1:], strict=False):
                search.relaxer.receive(vertices[start:stop], routes[start:stop].view(np.uint8))
        every = [search for searches in self.searches for search in searches]
        closings = self.graph.comm.gather_numbers(
            *(x for search in every for x in search.relaxer.close())
        )
        waiting = sum(search.adapt(closings[4 * n : 4 * n + 4]) for n, search in enumerate(every))
        return min(waiting, self.graph.num_vertices)

    def state(self) -> State:
        whole = State()
        for way, searches in enumerate(self.searches):
            for number, search in enumerate(searches):
                part = search.state()
                whole.arrays |= {f"{way} {number} {name}": x for name, x in part.arrays.items()}
                whole.scalars |= {f"{way} {number} {name}": x for name, x in part.scalars.items()}
        return whole

    def output(self) -> Output:
        for search in itertools.chain(*self.searches):
            search.refuse_overflow()
        ways = {"to": self.searches[0], "from": self.searches[-1]}
        return Output(
            [
                pl.Series(f"{way}_{name}", searches[n].distances)
                for n, name in enumerate(self.ids)
                for way, searches in ways.items()
            ]
        )
