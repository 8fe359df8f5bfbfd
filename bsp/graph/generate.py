"""Synthetic graphs: simple, undirected, with integer weights from 1 to 255.

Every random choice is a hash of the seed and a counter, so any rank count makes the same graph.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from bsp.errors import InputError, unknown
from bsp.graph import build
from bsp.graph.data import GraphData, Schema
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, parallel
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import hashed, salt_for
from bsp.kernels.types import Array, Keys
from bsp.partition.adjacency.build import least_bytes
from bsp.partition.exchange.shuffle import Route, rounds
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm
from bsp.tables.ids import IdSpace

MOST_SCALE = 31  # an edge's two ends are packed into one key
RANGE_BITS = 10
COMMUNITY_BITS = 6
INSIDE_SHARE = 0.7
ROADS_KEPT = 0.75
QUADRANTS = (0.57, 0.19, 0.19)  # Graph500's A, B and C

Dice = Callable[[Keys, int], Array]  # 64 random bits for each counter, in the numbered stream


def _kron(draws: Keys, scale: int, dice: Dice) -> tuple[Keys, Keys]:
    a, ab, abc = (np.cumsum(QUADRANTS) * 2**16).astype(np.uint16)
    sources, targets = np.zeros((2, len(draws)), np.uint32)
    for level in range(scale):
        if level % 4 == 0:
            rolls = dice(draws, level).view(np.uint16).reshape(-1, 4).T.copy()
        roll = rolls[level % 4]
        lower = roll >= ab
        sources += sources + lower
        targets += targets + ((roll >= a) ^ lower ^ (roll >= abc))
    return sources.astype(np.int64), targets.astype(np.int64)


def _social(draws: Keys, scale: int, dice: Dice) -> tuple[Keys, Keys]:
    sources = draws % 2**scale
    anywhere = (dice(draws, 0) % 2**scale).view(np.int64)
    nearby = sources ^ anywhere % 2**COMMUNITY_BITS
    return sources, np.where(dice(draws, 1) < INSIDE_SHARE * 2**64, nearby, anywhere)


def _road(draws: Keys, scale: int, dice: Dice) -> tuple[Keys, Keys]:
    width = 2 ** (scale // 2)
    sources, eastward = draws >> 1, draws & 1 == 0
    targets = sources + np.where(eastward, 1, width)
    on_grid = np.where(eastward, targets % width != 0, targets < 2**scale)
    kept = on_grid & (dice(draws, 0) < ROADS_KEPT * 2**64)
    return sources[kept], targets[kept]


SHAPES = {"kron": (_kron, 16), "social": (_social, 10), "road": (_road, 2)}  # draws a vertex


def generate(
    comm: Comm, shape: str, scale: int, seed: int, weighted: bool, shuffle: bool
) -> GraphData:
    """Collective. A graph on up to 2^scale vertices."""
    if shape not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    if not 1 <= scale <= MOST_SCALE:
        raise InputError(f"the scale must be from 1 to {MOST_SCALE}, not {scale}")
    draw, per_vertex = SHAPES[shape]

    def dice(counters: Keys, stream: int) -> Array:
        return hashed(counters, salt_for(seed, stream))

    def named(numbers: Keys) -> Keys:
        return _shuffled(numbers, scale, dice) if shuffle else numbers

    draws = comm.share(per_vertex << scale)
    size = least_bytes(len(draws), 0, 8 * len(draws) * weighted)
    memory.require(comm, int(ROADS_KEPT * size), f"{shape} of scale {scale}")  # none keeps fewer

    def drawn(run: range) -> Keys:
        sources, targets = map(named, draw(_numbers(run), scale, dice))
        pairs = np.minimum(sources, targets) << 32 | np.maximum(sources, targets)
        return pairs[sources != targets]  # type: ignore[no-any-return]

    def edges_of(pairs: Keys) -> pl.DataFrame:
        pairs.sort()
        pairs = pairs[arrays.run_starts(pairs)]
        edges = {"source": (pairs >> 32).astype(np.int32), "target": pairs.astype(np.int32)}
        if weighted:
            edges["weight"] = (dice(pairs, 63) % 255 + 1).view(np.int64)
        return pl.DataFrame(edges)

    parts = []
    for run in (draws[rows] for rows in rounds(comm, len(draws))):
        pairs = parallel.joined(drawn, [run[at] for at in threads.cut(len(run), 2)])
        parts.append(Route.by_hash(comm, pairs >> 32).send(pairs) if comm.size > 1 else pairs)
    tables = threads.each(edges_of, _in_ranges(parts, scale))
    vertices = pl.DataFrame(schema={"id": pl.Int64})
    if shape == "social":
        members = _numbers(comm.share(2**scale))
        vertices = pl.DataFrame({"id": named(members), "community": members >> COMMUNITY_BITS})
    schema = Schema(
        False, edge_columns=tuple(tables[0].columns), vertex_columns=tuple(vertices.columns)
    )
    return build.from_keys(comm, IdSpace(), schema, tables, vertices)


def _in_ranges(parts: list[Keys], scale: int) -> list[Keys]:
    """The pairs, in ascending ranges of their smaller ends. Empties `parts`."""
    pairs, bits = parallel.concatenate(parts), min(scale, RANGE_BITS)
    parts.clear()
    ranges = parallel.generated(lambda at: pairs[at] >> 32 + scale - bits, len(pairs), np.uint32)
    sort = CountingSort(ranges, 1 << bits)
    pairs, starts = sort.sorted(pairs), sort.starts
    return [pairs[starts[some.start] : starts[some.stop]] for some in threads.cut_rows(starts)]


def _numbers(run: range) -> Keys:
    return np.arange(run.start, run.stop)


def _shuffled(numbers: Keys, scale: int, dice: Dice) -> Keys:
    """A permutation of 0 to 2^scale - 1: each step can be undone."""
    shuffled = numbers.astype(np.uint32)
    for constant in dice(np.arange(4), 62).tolist():
        shuffled *= constant % 2**32 | 1
        shuffled += constant >> 32
        shuffled &= 2**scale - 1
        shuffled ^= shuffled >> (scale + 1) // 2
    return shuffled.astype(np.int64)
