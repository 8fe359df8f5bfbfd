"""The operators that follow paths of any length. All is collective."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING, Numbering
from bsp.kernels.types import Array, Keys, Locals
from bsp.query import rows as batching
from bsp.query import values
from bsp.query.access import Csr, numbers_of, ranks_of
from bsp.query.adjacency import Adjacency, Hop, entries, steps
from bsp.query.expressions import shown
from bsp.query.plan import Batches, Operator
from bsp.query.properties import Once
from bsp.query.rows import Pace, Rows, Run
from bsp.query.values import EDGE, VERTEX, Elements

DIRECT_STATES = 1 << 25  # so many pairs of a search and a vertex have a table without hashing
Step = tuple[Locals, Keys, Keys]  # for each edge: which vertex it is from, its far end, and itself


@dataclass(frozen=True)
class Paths(Operator):
    """Each row with each path from its vertex `near` of `least` to `most` edges, all of which pass.

    If it `closes`, `far` is bound already. The lists of the `edges` and of all the `vertices` are
    made if they have names, and run from `far` to `near` if it `is_backwards`.
    """

    near: str
    hop: Hop
    far: str
    least: int = 1
    most: int | None = None
    passes: Once | None = None
    edges: str | None = None
    vertices: str | None = None
    closes: bool = False
    is_backwards: bool = False

    def _steps(self, pace: Pace, nears: Keys, with_edges: bool) -> Iterator[Step]:
        adjacency = Adjacency(pace.run, self.hop, with_edges or self.passes is not None)
        for parents, fars, edges in steps(pace, adjacency, nears):
            found = parents, fars.addresses, (fars if edges is None else edges).addresses
            if self.passes is not None:
                flags = values.flags(
                    self.passes.evaluate(pace.run, Rows({self.passes.name: edges}, len(fars)))
                )
                found = found[0][flags], found[1][flags], found[2][flags]
            yield found

    def _with_paths(self, rows: Rows, vertices: Array, edges: Array) -> Rows:
        """Given a row of each matrix for each row."""
        new: dict[str, object] = {self.far: Elements(VERTEX, vertices[:, -1].copy())}
        for name, of, matrix in ((self.vertices, VERTEX, vertices), (self.edges, EDGE, edges)):
            if name is not None:
                flat = Elements(of, (matrix[:, ::-1] if self.is_backwards else matrix).ravel())
                new[name] = values.lists(flat, np.full(len(matrix), matrix.shape[1]))
        return rows.plus(new)

    def _drawn(self) -> str:
        lengths = (
            f"{self.least} to {self.most}" if self.most is not None else f"{self.least} or more"
        )
        where = f" where {self.passes.value}" if self.passes else ""
        return shown(
            f"({self.near}){self.hop.drawn(self.edges)}({self.far}) of {lengths} edges{where}"
        )


@dataclass(frozen=True)
class AllPaths(Paths):
    """Depth first. No element of the `unique` kinds comes twice, but for a cycle's start."""

    unique: tuple[str, ...] = (EDGE,)

    def rows(self, run: Run, batches: Batches) -> Batches:
        pace, growth = Pace(run), run.growth("following the paths")
        for rows in batches:
            nears = rows.vertices(self.near)[:, None]
            stack = [iter([(arrays.positions(rows.height), nears, nears[:, :0])])]
            held: list[int] = []
            while stack:
                if (found := next(stack[-1], None)) is None:
                    stack.pop()
                    continue
                (origins, vertices, edges), depth = found, len(stack) - 1
                if depth == 0 or depth >= self.least:
                    ends = np.full(
                        len(origins),
                        depth >= self.least and (self.most is None or self.least <= self.most),
                    )
                    if self.closes:
                        ends &= vertices[:, -1] == rows.vertices(self.far)[origins]
                    yield self._with_paths(rows.take(origins[ends]), vertices[ends], edges[ends])
                if depth != self.most and run.most(len(origins)):
                    held[depth:] = [vertices.nbytes + edges.nbytes]
                    growth.add(sum(held) - growth.size)
                    stack.append(self._longer(pace, *found))

    def _longer(
        self, pace: Pace, origins: Locals, vertices: Array, edges: Array
    ) -> Iterator[tuple[Locals, Array, Array]]:
        keeps_edges = EDGE in self.unique or self.edges is not None
        keeps_vertices = VERTEX in self.unique or self.vertices is not None
        pace.size = min(
            pace.size, max(batching.BATCH_ROWS // (edges.shape[1] + vertices.shape[1]), 1)
        )
        for parents, fars, found in self._steps(pace, vertices[:, -1].copy(), keeps_edges):
            if edges.shape[1] + vertices.shape[1] > 1:
                is_new = np.ones(len(parents), bool)
                if EDGE in self.unique:
                    is_new &= (edges[parents] != found[:, None]).all(axis=1)
                if VERTEX in self.unique:
                    is_new &= (vertices[parents, 1:] != fars[:, None]).all(axis=1)
                    is_new &= vertices[parents, -1] != vertices[parents, 0]
                parents, fars, found = parents[is_new], fars[is_new], found[is_new]
            passed = np.column_stack([vertices[parents], fars]) if keeps_vertices else fars[:, None]
            yield (
                origins[parents],
                passed,
                np.column_stack([edges[parents], found]) if keeps_edges else edges[parents],
            )

    def __str__(self) -> str:
        return f"All paths {self._drawn()}"


@dataclass(frozen=True)
class Search(Paths):
    """Breadth first, with `least` at most 1. For each vertex that it reaches, it gives `one`
    shortest path, `all` of them, or only the `end`. An end may be `near` itself, on a cycle."""

    gives: str = "end"

    def rows(self, run: Run, batches: Batches) -> Batches:
        pace, count = Pace(run), 1  # of the rows that are searched from at once
        for rows in batches:
            nears = rows.vertices(self.near)
            order, start = nears.argsort(kind="stable").astype(np.uint32), 0
            firsts = np.r_[np.flatnonzero(arrays.run_starts(nears[order])), rows.height]
            while True:
                stop = min(start + count, len(firsts) - 1)
                some = rows.take(order[firsts[start] : firsts[stop]])
                tree = _Tree(self, pace, some)
                yield from tree.rows()
                count = max(
                    1, min(4 * count, count * batching.BATCH_ROWS // (len(tree.seen) + 1), 1 << 16)
                )
                if not run.most(len(firsts) - 1 - (start := stop)):
                    break

    def __str__(self) -> str:
        what = {
            "one": "A shortest path",
            "all": "All shortest paths",
            "end": "Search for the ends of",
        }
        return f"{what[self.gives]} {self._drawn()}"


class _Tree:
    """Several searches at once. A *state* is a search at a vertex. States are numbered as they are
    reached, so each search has its own number at its start, and each level is a range."""

    def __init__(self, search: Search, pace: Pace, rows: Rows) -> None:
        self.search, self.pace, self.run, self.given = search, pace, pace.run, rows
        access = self.run.access
        self._firsts = access.kept(
            "firsts", lambda: arrays.starts_of(np.array(self.run.comm.gather(access.size(VERTEX))))
        )
        self._span = max(int(self._firsts[-1]), 1)
        starts, self._searches = arrays.numbered(rows.vertices(search.near))
        self.count, span = len(starts), len(starts) * self._span
        self.seen = Numbering(0, span if span <= DIRECT_STATES else 0)
        self.seen.add(self._states(arrays.positions(self.count), starts.keys()))
        self._wanted = (
            self._states(self._searches, rows.vertices(search.far)) if search.closes else None
        )
        self.levels, self.returns = [0, self.count], np.zeros(self.count, bool)
        none = arrays.positions(0)
        self._arcs = [(none, none, np.zeros(0, np.int64))]  # to a state, from a state, by an edge
        self._branches = np.full(self.count, -1)  # for each state, the edge that left the start
        growth = self.run.growth("the search")
        while len(self.levels) - 2 != search.most and self.run.most(
            len(frontier := self._frontier())
        ):
            self._advance(frontier)
            growth.add(48 * len(self.seen) + 16 * sum(len(x[0]) for x in self._arcs) - growth.size)

    def _states(self, searches: Array, vertices: Keys) -> Keys:
        if self.run.comm.size > 1:
            vertices = self._firsts[ranks_of(vertices)] + numbers_of(vertices)
        return vertices if self.count == 1 else searches.astype(np.int64) * self._span + vertices

    def _vertices(self, states: Array) -> Keys:
        places = self.seen.keys()[states] % self._span
        ranks = self._firsts.searchsorted(places, "right") - 1
        return (ranks << 32) + places - self._firsts[ranks]

    def _is_open(self) -> Array:
        """For each search, whether it has yet to reach a vertex that a row wants."""
        if self._wanted is None:
            return np.ones(self.count, bool)
        found = self.seen.find(self._wanted)
        is_open = found == MISSING
        if self.search.gives == "end" and self.search.least:
            is_open |= (found < self.count) & ~self.returns[self._searches]
        return arrays.count(self._searches[is_open], self.count) > 0

    def _frontier(self) -> Locals:
        states = np.arange(*self.levels[-2:], dtype=np.uint32)
        states = states[self._is_open()[self.seen.keys()[states] // self._span]]
        if self.search.gives != "one":
            return states
        keys = self.run.access.keys(Elements(VERTEX, self._vertices(states)))
        return states[keys.to_numpy().argsort(kind="stable")]  # so that ties go by id

    def _advance(self, frontier: Locals) -> None:
        search, searches = self.search, self.seen.keys()[frontier] // self._span
        for parents, fars, edges in search._steps(
            self.pace, self._vertices(frontier), search.edges is not None
        ):
            known = len(self.seen)
            states = self.seen.add(
                self._states(searches[parents] if self.count > 1 else parents, fars)
            )
            new = arrays.where(states >= (self.levels[-1] if search.gives == "all" else known))
            if search.gives != "all":  # only the first edge to each
                new = new[arrays.run_starts(np.maximum.accumulate(states[new]))]
            if search.gives != "end":
                self._arcs.append((states[new], frontier[parents[new]], edges[new]))
            elif search.least:
                self._note_cycles(frontier[parents], states, new)
            if (
                search.closes
                and search.gives != "all"
                and not self.run.most(int(self._is_open().any()))
            ):
                break
        self.levels.append(len(self.seen))

    def _note_cycles(self, nears: Locals, states: Locals, new: Locals) -> None:
        """An edge to the start closes a cycle. But one without direction cannot be taken back
        there, so then it takes an edge between two branches of the search."""
        depth = len(self.levels) - 2
        if self.run.access.is_directed and self.search.hop.direction != "both":
            self.returns[states[states < self.count]] = True
            return
        branches = self._branches[nears] if depth else np.arange(len(nears)) + self._taken
        self._taken += len(nears)
        self._branches = np.append(self._branches, branches[new])
        meet = self._branches[states] != branches
        meet &= (states >= self.count) | (depth == 0)
        if (most := self.search.most) is not None and most - depth < len(self.levels):
            meet &= states < self.levels[most - depth]  # the cycle has depth + 1 + its level edges
        self.returns[self.seen.keys()[states[meet]] // self._span] = True

    _taken = 0

    def rows(self) -> Batches:
        search, keys = self.search, self.seen.keys()
        gives_start = self.returns | (search.least == 0)
        if self._wanted is not None:
            states = self.seen.find(self._wanted)
            is_found = (states != MISSING) & ((states >= self.count) | gives_start[self._searches])
            ends = Csr(np.arange(len(states)), np.arange(len(states)) + is_found, states)
        else:
            states = arrays.where(np.r_[gives_start, np.ones(len(keys) - self.count, bool)])
            searches = (keys[states] // self._span).astype(np.uint32)
            offsets = arrays.starts_of(arrays.count(searches, self.count))
            ends = Csr(offsets[:-1], offsets[1:], arrays.group(states, searches, offsets)).rows(
                self._searches
            )
        arcs = self._by_state() if search.gives != "end" else None
        for origins, _, reached in entries(self.pace, ends):
            if arcs is None:
                fars = Elements(VERTEX, self._vertices(reached))
                yield self.given.take(origins).plus({search.far: fars})
            else:
                yield from self._traced(arcs, origins, reached)

    def _by_state(self) -> Csr:
        states, nears, edges = map(np.concatenate, zip(*self._arcs, strict=True))
        offsets = arrays.starts_of(arrays.count(states, len(self.seen)))
        return Csr(
            offsets[:-1], offsets[1:], *(arrays.group(x, states, offsets) for x in (nears, edges))
        )

    def _traced(self, arcs: Csr, origins: Locals, states: Keys) -> Batches:
        """The paths to these states, from their ends backwards."""

        def longer(
            origins: Locals, states: Array, edges: Array
        ) -> Iterator[tuple[Locals, Array, Array]]:
            for rows, places, nears in entries(
                self.pace, arcs.rows(states[:, 0].astype(np.uint32))
            ):
                taken = arcs.edges_at(places).addresses
                yield (
                    origins[rows],
                    np.column_stack([nears, states[rows]]),
                    np.column_stack([taken, edges[rows]]),
                )

        stack = [iter([(origins, states[:, None], states[:, None][:, :0])])]
        while stack:
            if (found := next(stack[-1], None)) is None:
                stack.pop()
                continue
            is_whole = found[1][:, 0] < self.count
            origins, states, edges = found[0][is_whole], found[1][is_whole], found[2][is_whole]
            yield self.search._with_paths(self.given.take(origins), self._vertices(states), edges)
            if self.run.most(int((~is_whole).sum())):
                stack.append(longer(found[0][~is_whole], found[1][~is_whole], found[2][~is_whole]))
