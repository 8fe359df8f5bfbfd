"""Distances to and from a few landmarks, which bound the distance between any two vertices.

Result: d(v, L) and d(L, v) for each landmark L. The least d(s, L) + d(L, t) estimates d(s, t).
All the searches share their supersteps and exchanges. Message: a distance, and its search.
Source: Cheng and others, "Kineograph" (2012).
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Unpack, overload

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._paths import distances_of, searches_along, start_at, stream_ids
from bsp.algorithms.tunkrank import IncrementalTunkRank, tunkrank
from bsp.coordinator.job import JobOptions, run
from bsp.engine.incremental import Incremental, IncrementalRun
from bsp.engine.primitives.delta_stepping import SLOT_BYTES
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import InputError, require
from bsp.graph import weights
from bsp.graph.data import Direction, GraphData, GraphLike, Length, Weight
from bsp.graph.dynamic import Change, DynamicGraph
from bsp.graph.select import Vertices, select
from bsp.io import in_memory, read
from bsp.io.options import ReadOptions
from bsp.io.output.write import Target
from bsp.io.schema.guess import HEADER_DOUBT
from bsp.kernels.primitives import arrays
from bsp.kernels.types import Keys
from bsp.partition.exchange.shuffle import rounds
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.storage.paths import PathLike
from bsp.words import counted

MOST_LANDMARKS = 1000
RANKING_TOLERANCE = 1e-13  # so that a stream has the landmarks that a batch run would choose
WAYS: list[Direction] = ["in", "out"]


class Landmarks(Result):
    """What `bsp.algorithms.landmarks` returns.

    Attributes:
        landmarks: The ids of the landmarks.
    """

    def __init__(self, result: Result, landmarks: list[Any]) -> None:
        vars(self).update(vars(result))
        self.landmarks = landmarks

    def write(self, path: PathLike) -> None:
        """:meta private:"""
        if Target.parse(self._graph.comm, path).suffix == ".txt":
            raise InputError("a .txt result is `id value` only: write the landmarks as .csv")
        super().write(path)

    def estimate(self, pairs: Any) -> Result:
        """Estimate the distances between pairs of vertices, without a new search.

        Every rank must make this call. An estimate is never too small. It is `inf` if no path
        through a landmark joins the two, and 0 from a vertex to itself.

        Args:
            pairs: A file, or rows or a table as for `bsp.from_edges`.

        Returns:
            The columns `source`, `target` and `estimate`, sorted.

        Example:
            >>> graph = bsp.from_edges([(1, 2, 4.0), (2, 3, 1.5)])
            >>> bsp.algorithms.landmarks(graph, source=2).estimate([(1, 3), (3, 1)]).to_dict()
            {(1, 3): 5.5, (3, 1): inf}
        """
        return self._estimate(*pair_keys(self._graph, pairs))

    def _estimate(self, sources: Keys, targets: Keys) -> Result:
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
        output = Output([pl.Series("estimate", estimates)], pairs=(sources, targets))
        return Result(graph, output, self.stats | {"estimate": True})


def pair_keys(graph: GraphData, pairs: Any) -> tuple[Keys, Keys]:
    """Collective. The keys of this rank's share of the pairs.

    No option says whether their file has a header. If in doubt, it has unless it names vertices.
    """
    try:
        return _pair_keys(graph, pairs, None)
    except InputError as error:
        if HEADER_DOUBT not in str(error):
            raise
    with suppress(InputError):
        return _pair_keys(graph, pairs, False)
    return _pair_keys(graph, pairs, True)


def _pair_keys(graph: GraphData, pairs: Any, header: bool | None) -> tuple[Keys, Keys]:
    comm, is_file = graph.comm, isinstance(pairs, str | os.PathLike)
    if is_file:
        asked = read.read(comm, [pairs], [], ReadOptions(header=header))
    else:
        asked = in_memory.from_tables(comm, pairs, None, ReadOptions(), each_rank=False)
    ids = asked.vertex_column("id")
    keys, known = graph.ids.to_keys(ids)[0], graph.rows_of(ids, pl.DataFrame())[1]
    if strangers := comm.gather_items(ids.filter(~known).sort()[:1]):
        raise InputError(
            f"{pairs if is_file else 'the pairs'}: no vertex has the id {min(strangers)!r}"
        )
    view = asked.partial.stored
    return view.at_ends(view.extended(keys))


@overload
def landmarks(
    graph: GraphLike,
    *,
    k: int = 8,
    source: Vertices | None = None,
    weight: Length = None,
    pairs: None = None,
    **job: Unpack[JobOptions],
) -> Landmarks: ...
@overload
def landmarks(
    graph: GraphLike,
    *,
    k: int = 8,
    source: Vertices | None = None,
    weight: Length = None,
    pairs: object,
    **job: Unpack[JobOptions],
) -> Result: ...
@built_in
def landmarks(
    graph: GraphLike,
    *,
    k: int = 8,
    source: Vertices | None = None,
    weight: Length = None,
    pairs: str | Any | None = None,
    **job: Unpack[JobOptions],
) -> Result:
    """Find every vertex's distance to and from each landmark, and estimate distances from those.

    Args:
        graph: Paths follow the direction of its edges.
        k: The number of landmarks, at most 1,000. They are the vertices of the highest TunkRank.
        source: Take these vertices as the landmarks instead: ids, or `"column=value"`.
        weight: The edge column of lengths, chosen as for `bellman_ford`. No length may be negative.
        pairs: Return the estimates for these pairs, as `result.estimate(pairs)` does.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        A `bsp.Landmarks`, with the columns `id`, then `to_L` and `from_L` for each landmark L.

    Example:
        >>> graph = bsp.from_edges([("a", "b", 2.0), ("b", "c", 3.0), ("a", "c", 9.0)])
        >>> result = bsp.algorithms.landmarks(graph, source="b")
        >>> result.columns
        ['id', 'to_b', 'from_b']
        >>> result.estimate([("a", "c")]).to_dict()
        {('a', 'c'): 5.0}
    """
    data = graph.data
    _require_count(k)
    asked = None if pairs is None else pair_keys(data, pairs)
    name = weights.choose(data, weight, guess=True)
    keys = _most_followed(graph, k, job) if source is None else _named(data, source)
    program = LandmarkSearches(keys, name)
    result = Landmarks(run(program, graph, **job), program.ids.to_list())
    return result if asked is None else result._estimate(*asked)


def _require_count(k: int) -> None:
    require(isinstance(k, int) and 0 < k <= MOST_LANDMARKS, "k", f"from 1 to {MOST_LANDMARKS:,}", k)


def _require_few(named: int) -> None:
    if named > MOST_LANDMARKS:
        raise InputError(f"that names {named:,} landmarks; the limit is {MOST_LANDMARKS:,}")


def _most_followed(graph: GraphLike, k: int, job: JobOptions) -> list[int]:
    scores = tunkrank(graph, weight=False, **job)._output.columns[0]
    return _highest(graph.data.comm, graph.data.keys, scores, k).to_list()


def _highest(comm: Comm, keys: Keys, scores: pl.Series, k: int) -> pl.Series:
    """Collective. The scores are rounded, so that ties go by id and not by the order of a sum."""

    def best(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.lazy().sort("score", "id", descending=[True, False]).head(k).collect()

    table = pl.DataFrame({"id": keys, "score": scores.round_sig_figs(10)})
    return best(pl.concat(comm.gather(best(table))))["id"]


def _named(graph: GraphData, source: Vertices) -> list[int]:
    keys = graph.keys[select(graph, source)]
    _require_few(graph.comm.total(len(keys)))
    return sorted(np.concatenate(graph.comm.gather(keys)).tolist())


class LandmarkSearches(Program):
    """`ways` has the searches to the landmarks, and those from them. Undirected, they are one."""

    name = "landmarks"
    ways: Sequence[Any] = None, None
    _takes_partial_rows = True

    def __init__(self, landmarks: list[int], weight: str | None) -> None:
        self.keys, self.weight = landmarks, weight

    def prepare(self, graph: GraphData) -> None:
        ways = zip(WAYS[not graph.schema.directed :], self.ways, strict=False)
        self.ways = [searches_along(graph, way, self.weight, before) for way, before in ways]

    def initial_state(self) -> State:
        return State()

    def start(self, state: State) -> None:
        graph = self.graph
        size = len(self.keys) * sum(paths.plan.slots for paths in self.ways) * SLOT_BYTES
        memory.require(graph.comm, size, f"a search from {counted(len(self.keys), 'landmark')}")
        self.ids = graph.ids.to_ids(pl.Series(self.keys, dtype=pl.Int64))
        for number, key in enumerate(self.keys):
            for way, paths in enumerate(self.ways):
                paths.start(arrays.where(graph.keys == key), f"{way} {number}", state)

    def step(self, superstep: int) -> int:
        return min(sum([paths.step() for paths in self.ways]), self.graph.num_vertices)

    def state(self) -> State:
        to, back = self.ways[0].state(), self.ways[-1].state()
        return State(to.arrays | back.arrays, to.scalars | back.scalars)

    def output(self) -> Output:
        found = [list(distances_of(paths)) for paths in self.ways]
        return Output(
            [
                pl.Series(f"{word}_{name}", found[way][number])
                for number, name in enumerate(self.ids)
                for word, way in (("to", 0), ("from", -1))
            ]
        )


class IncrementalLandmarks(LandmarkSearches, Incremental):
    """On a stream. A landmark keeps its searches for as long as it stays among the top k."""

    name, weighs_by_default = "landmarks", True

    def __init__(self, *, k: int = 8, source: Any = None, weight: Weight = None) -> None:
        _require_count(k)
        self.k, self.source, self.asked_weight = k, source, weight

    def prepare(self, graph: GraphData) -> None:
        self.weight = weights.choose(graph, self.asked_weight, guess=True)
        super().prepare(graph)
        if self.source is not None:
            self.ids = stream_ids(graph, self.source)
            _require_few(len(self.ids))
        elif isinstance(graph, DynamicGraph) and not graph.version:
            self.ranking = IncrementalRun(
                IncrementalTunkRank(tolerance=RANKING_TOLERANCE, weight=False), graph
            )

    def follow(self, change: Change) -> int:
        graph = self.ways[0].graph
        if self.source is None:
            self.ranking.update(change)
            living, scores = graph.living(), self.ranking.program.output().columns[0]
            keys = _highest(graph.comm, graph.keys[living], scores.gather(living), self.k)
            self.ids = graph.ids.to_ids(keys)
        starts = {str(x): start_at(graph, self.ids[n : n + 1]) for n, x in enumerate(self.ids)}
        return sum(paths.follow(change, starts) for paths in self.ways)
