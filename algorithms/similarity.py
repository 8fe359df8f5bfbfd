"""The vertices that are most like each vertex, by the neighbours that they share.

Result: pairs and their scores, exact, in the simple graph. Of equal scores the smaller id wins.
Source of the measures: Liben-Nowell and Kleinberg, "The link prediction problem" (2003).
"""

from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._matches import Matching, measure_called, most_matches
from bsp.algorithms.landmarks import pair_keys
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.shared_neighbors import BestMatches, PairScores, next_round
from bsp.engine.primitives.simple import simple_view
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import InputError, require
from bsp.graph.data import Direction, GraphData, GraphLike
from bsp.graph.select import Vertices, as_list, select
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.ids import hashed
from bsp.partition.exchange.shuffle import as_array, shuffle
from bsp.tables.frame import Field
from bsp.words import option


@built_in
def similarity(
    graph: GraphLike,
    *,
    measure: str = "jaccard",
    top: int | None = 10,
    source: Vertices | None = None,
    pairs: str | Any | None = None,
    direction: Literal["both", "out", "in"] = "both",
    **job: Unpack[JobOptions],
) -> Result:
    """Find the vertices that share the most neighbours with each vertex, or score given pairs.

    Args:
        graph: Its loops and parallel edges are ignored.
        measure: `jaccard`, `overlap`, `cosine`, `common`, `adamic-adar` or `resource-allocation`.
        top: How many matches each vertex gets. None gives all with which it shares a neighbour.
        source: Find only the matches of these vertices: ids, or `"column=value"`.
        pairs: Score these pairs instead: a file, or rows or a table as for `bsp.from_edges`.
        direction: On a directed graph, whether to compare the vertices' `out`-neighbours, their
            `in`-neighbours or `both`.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `source`, `target` and `score`. A source's best match comes first. Given
        `pairs` are sorted by their ids.

    Example:
        >>> graph = bsp.from_edges([("ann", "tea"), ("ann", "jam"), ("bo", "tea"), ("cy", "jam")])
        >>> bsp.algorithms.similarity(graph, source="ann").to_dict()
        {('ann', 'bo'): 0.5, ('ann', 'cy'): 0.5}
        >>> bsp.algorithms.similarity(graph, measure="common", pairs=[("bo", "cy")]).to_dict()
        {('bo', 'cy'): 0.0}
    """
    measure = measure_called(measure)
    require(direction in ("both", "out", "in"), "direction", "both, out or in", direction)
    if pairs is not None:
        if source is not None:
            raise InputError(f"give {option('pairs')} or {option('source')}, not both")
        return run(GivenPairs(graph.data, measure, direction, pairs), graph, **job)
    named = None if source is None else as_list(source)
    result = run(Similarity(measure, direction, most_matches(top), named), graph, **job)
    first, second, score = result.frame.order
    falling = Field(score.dtype, lambda: -score.values())
    result.frame = replace(result.frame, order=(first, falling, second))
    return result


def _pairs(table: pl.DataFrame) -> Output:
    return Output([table["score"]], pairs=(as_array(table["source"]), as_array(table["target"])))


class Similarity(Matching):
    name = "similarity"

    def __init__(
        self, measure: str, direction: Direction, top: int, source: Vertices | None
    ) -> None:
        self.measure, self.direction, self.top, self.source = measure, direction, top, source
        self.mend = f"give a smaller {option('top')}, or use more hosts"

    def prepare(self, graph: GraphData) -> None:
        self.chosen = None if self.source is None else select(graph, self.source)
        view = simple_view(graph, self.direction)
        self.matches = BestMatches(graph, view, self.measure, self.top, 0, once=False)

    def begin(self) -> None:
        self.waiting = (
            arrays.positions(len(self.graph.keys)) if self.chosen is None else self.chosen
        )

    def output(self) -> Output:
        return _pairs(self.found)


class GivenPairs(Program):
    """A pair lies with its `host`. Its score is NaN until it is known."""

    name = "similarity"

    def __init__(self, graph: GraphData, measure: str, direction: Direction, pairs: object) -> None:
        self.graph, self.measure, self.direction = graph, measure, direction
        self.ends = pair_keys(graph, pairs)

    def parameters(self) -> dict[str, Any]:
        digest = hashed(hashed(self.ends[0], 0).view(np.int64) ^ self.ends[1], 1).sum()
        pairs = sum(self.graph.comm.gather(int(digest))) % 2**64
        return {"measure": self.measure, "direction": self.direction, "pairs": pairs}

    def prepare(self, graph: GraphData) -> None:
        self.rows = PairScores(graph, simple_view(graph, self.direction), self.measure)

    def initial_state(self) -> State:
        (hosts, costs), (sources, targets) = self.rows.hosts(*self.ends), self.ends
        table = pl.DataFrame({"host": hosts, "source": sources, "target": targets, "cost": costs})
        table = shuffle(self.graph.comm, table, self.graph.owners(hosts))
        return State(tables={"pairs": table.with_columns(score=np.nan)})

    def start(self, state: State) -> None:
        self.pairs = state.tables["pairs"].rechunk()
        self.scores = self.pairs["score"].to_numpy().copy()
        self.waiting = arrays.where(np.isnan(self.scores))
        self.costs = arrays.starts_of(arrays.take(as_array(self.pairs["cost"]), self.waiting))

    def step(self, superstep: int) -> int:
        taken = next_round(self.costs)
        rows, self.waiting, self.costs = (
            self.waiting[:taken],
            self.waiting[taken:],
            self.costs[taken:],
        )
        ends = [arrays.take(as_array(column), rows) for column in self.pairs[:, :3]]
        others = parallel.elementwise(lambda host, a, b: host ^ a ^ b, *ends)
        arrays.put(self.rows.scores(ends[0], others), rows, self.scores)
        return min(self.graph.comm.total(len(self.waiting)), self.graph.num_vertices)

    def state(self) -> State:
        return State(
            tables={"pairs": pl.DataFrame([*self.pairs[:, :-1], pl.Series("score", self.scores)])}
        )

    def output(self) -> Output:
        return _pairs(self.state().tables["pairs"])
