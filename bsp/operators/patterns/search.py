"""Finding the matches of a pattern, one join after another, in batches of bounded size.

Partial matches travel to the owner of the vertex that they are to grow from. All ranks go through
the batches in step, depth first, so only one batch a join is held. All is collective.
"""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import combinations

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, indexing, parallel
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.operators.patterns import conditions
from bsp.operators.patterns.query import FixedPattern, Link, Tree, variables
from bsp.operators.patterns.relations import Bindings, Candidates, Relation
from bsp.tables.evaluate import passing

BATCH_ROWS = 1 << 20

Batch = tuple[Bindings, int]  # and the number of rows
Choices = dict[
    str, tuple[Array, Locals | None]
]  # addresses for new variables, and any order of them


@dataclass
class Join:
    """Binds `far` to each of its candidates; or with a link, follows that from `near` to `far`.

    One that `closes` without a link only checks that `far` is a candidate.
    """

    far: str
    near: str = ""
    link: Link | None = None
    closes: bool = False  # whether `far` is bound already
    unequal: list[tuple[str, str]] = field(default_factory=list)
    conditions: list[Tree] = field(default_factory=list)
    needed: set[str] = field(default_factory=set)  # for its own checks, or afterwards
    kept: set[str] = field(default_factory=set)  # afterwards
    relation: Relation | None = None


class Matcher:
    """Yields bindings of the `wanted` variables, or of all if that is None.

    The vertices `given` are bound by the rows that it starts from.
    """

    def __init__(
        self,
        candidates: Candidates,
        shape: FixedPattern,
        distinct: tuple[bool, bool],
        wanted: set[str] | None,
        given: Set[str] = frozenset(),
    ) -> None:
        self.candidates, self.shape, self.comm = candidates, shape, candidates.comm
        self.given = given
        plan = candidates.graph.stored.plan
        self.vertices = {name: candidates.vertex_flags(shape, name) for name in shape.vertices}
        slots = {name: plan.extended(flags) for name, flags in self.vertices.items()}
        edges = {x: candidates.edge_flags(x, slots[x.source], slots[x.target]) for x in shape.links}
        self.joins = self._ordered(edges)
        unequal = self._overlapping(self.vertices) if distinct[0] else []
        if distinct[1]:
            unequal += self._overlapping(
                {x.name: np.logical_or.reduce(y) for x, y in edges.items()}
            )
        self._place_checks(unequal, wanted)
        for join in self.joins:
            if link := join.link:
                sides, forward = edges.pop(link), join.near == link.source
                join.relation = candidates.relation(sides, forward, link.name in join.needed)

    def _overlapping(self, flags: dict[str, Array]) -> list[tuple[str, str]]:
        """The pairs of variables that could take the same element."""
        pairs = list(combinations(flags, 2))
        shared = self.comm.totals([bool((flags[a] & flags[b]).any()) for a, b in pairs])
        return [pair for pair, count in zip(pairs, shared, strict=True) if count]

    def _ordered(self, edges: dict[Link, list[Array]]) -> list[Join]:
        """Start at the rarest link. Then close a cycle if one can be, else grow the least."""
        counts = [int(np.count_nonzero(flags)) for flags in self.vertices.values()]
        counts += [sum(map(np.count_nonzero, sides)) for sides in edges.values()]
        sizes = dict[object, int](
            zip([*self.vertices, *edges], self.comm.totals(counts), strict=True)
        )
        bound, left = set(self.given), list(edges)
        linked = {end for link in left for end in (link.source, link.target)}
        joins = [Join(name, name, closes=True) for name in sorted(bound - linked)]
        while left or len(bound) < len(self.vertices):
            ways = [
                Join(far, near, link, far in bound)
                for link in left
                for near, far in ((link.source, link.target), (link.target, link.source))
                if near in bound
            ]
            if ways:
                ways.sort(key=lambda x: (not x.closes, sizes[x.link] / max(sizes[x.near], 1)))
                joins.append(join := ways[0])
                left.remove(join.link)  # type: ignore[arg-type]
            elif left:
                joins.append(Join(min(left, key=sizes.__getitem__).source))
            else:
                unbound = (name for name in self.vertices if name not in bound)
                joins.append(Join(min(unbound, key=sizes.__getitem__)))
            bound.add(joins[-1].far)
        return joins

    def _place_checks(self, unequal: list[tuple[str, str]], wanted: set[str] | None) -> None:
        """Each check comes as soon as its variables are bound, and they go once they are spent."""
        bound = set(self.given)
        trees = list(self.candidates.others)
        for join in self.joins:
            bound |= {join.far, join.link.name} if join.link else {join.far}
            join.unequal = [pair for pair in unequal if bound.issuperset(pair)]
            join.conditions = [tree for tree in trees if self._named(tree) <= bound]
            unequal = [pair for pair in unequal if pair not in join.unequal]
            trees = [tree for tree in trees if not self._named(tree) <= bound]
        kept = bound if wanted is None else {self.shape.same.get(name, name) for name in wanted}
        for join in reversed(self.joins):
            join.kept = kept
            join.needed = kept.union(*join.unequal, *map(self._named, join.conditions))
            kept = join.needed | {join.near, join.far}

    def _named(self, tree: Tree) -> set[str]:
        return {self.shape.same.get(x, x) for x in variables(tree) if x not in self.shape.lengths}

    def count(self) -> int:
        """On this rank. Where the last join has no checks, its rows are not even made."""
        last = self.joins[-1]
        if last.unequal or last.conditions:
            return sum(height for _, height in self.batches())
        return sum(int(self._ranges(last, *x)[2].sum()) for x in self.batches(len(self.joins) - 1))

    def completed(self, seed: Batch, name: str) -> Iterator[Keys]:
        """A column of those rows of the seed that grow into a match, perhaps with repeats."""
        last = self.joins[-1]
        if last.unequal or last.conditions:
            yield from (rows[name] for rows, _ in self.batches(seed=seed))
            return
        for batch in self.batches(len(self.joins) - 1, seed):
            rows, _, lengths, _ = self._ranges(last, *batch)
            yield rows[name][lengths > 0]

    def batches(self, depth: int | None = None, seed: Batch = ({}, 1)) -> Iterator[Batch]:
        """The rows after so many joins. Each rank gets as many batches."""
        if (depth := len(self.joins) if depth is None else depth) == 0:
            yield seed
            return
        join = self.joins[depth - 1]
        for batch in self.batches(depth - 1, seed):
            yield from self._grown(join, *self._ranges(join, *batch))

    def _grown(
        self, join: Join, rows: Bindings, starts: Offsets, lengths: Offsets, new: Choices
    ) -> Iterator[Batch]:
        """Each row with each of its choices, as far as those pass the join's checks."""
        ends = arrays.starts_of(lengths)
        shifts = parallel.elementwise(np.subtract, starts, ends[:-1])
        wanted = join.needed if join.conditions else join.kept

        def grow(low: int, piece: slice) -> Batch:
            start, stop = low + piece.start, low + piece.stop
            parents = indexing.expand(ends, start, stop)
            places = (arrays.take(shifts, parents) + np.arange(start, stop)).astype(np.uint32)
            grown = {x: arrays.take(y, parents) for x, y in rows.items() if x in join.needed}
            for name, (values, order) in new.items():
                chosen = places if order is None else arrays.take(order, places)
                grown[name] = arrays.take(values, chosen)
            kept = {name: addresses for name, addresses in grown.items() if name in wanted}
            differ = [grown[a] != grown[b] for a, b in join.unequal]
            return _where(kept, reduce(np.logical_and, differ)) if differ else (kept, stop - start)

        for low in range(0, max(self.comm.gather(total := int(ends[-1]))), BATCH_ROWS):
            low = min(low, total)
            parts = threads.each(partial(grow, low), threads.cut(min(BATCH_ROWS, total - low)))
            batch = {
                name: parallel.concatenate([x[name] for x, _ in parts]) for name in parts[0][0]
            }
            height = sum(count for _, count in parts)
            del parts
            for tree in join.conditions:
                frame = self.candidates.frame(self.by_variable(batch), height, self.lengths(height))
                batch, height = _where(batch, passing(frame, conditions.compiled(frame, tree)))
            yield (
                {name: addresses for name, addresses in batch.items() if name in join.kept},
                height,
            )

    def _ranges(
        self, join: Join, rows: Bindings, height: int
    ) -> tuple[Bindings, Offsets, Offsets, Choices]:
        """The rows where they can grow, each one's range of choices, and the choices' addresses."""
        vertices, relation, order = self.candidates.vertices, join.relation, None
        if not join.near:
            if rows or join is not self.joins[0]:  # a part that nothing joins to the rest
                every = self.comm.gather_large((rows, height))
                rows = {name: np.concatenate([some[name] for some, _ in every]) for name in rows}
                height = sum(count for _, count in every)
            own = vertices.of(arrays.where(self.vertices[join.far]))
            starts = np.zeros(height, np.int64)
            return rows, starts, starts + len(own), {join.far: (own, None)}
        if self.comm.size > 1:
            route = vertices.route(rows[join.near])
            if self.comm.total(int(route.counts[self.comm.rank] < height)):
                rows = {name: route.send(addresses) for name, addresses in rows.items()}
        nears = vertices.local(rows[join.near])
        if relation is None or join.link is None:
            return rows, np.zeros(len(nears), np.int64), self.vertices[join.far][nears] * 1, {}
        if join.closes:
            starts, lengths, order = relation.between(nears, rows[join.far])
        else:
            starts, lengths = relation.rows(nears)
        new = {join.link.name: relation.edges, join.far: None if join.closes else relation.fars}
        needed = {x: (y, order) for x, y in new.items() if y is not None and x in join.needed}
        return rows, starts, lengths, needed

    def by_variable(self, rows: Bindings) -> Bindings:
        return rows | {name: rows[same] for name, same in self.shape.same.items() if same in rows}

    def lengths(self, height: int) -> Bindings:
        return {name: np.full(height, length) for name, length in self.shape.lengths.items()}


def _where(rows: Bindings, flags: Array) -> Batch:
    if (count := int(np.count_nonzero(flags))) < len(flags):
        rows = {name: arrays.compress(addresses, flags) for name, addresses in rows.items()}
    return rows, count
