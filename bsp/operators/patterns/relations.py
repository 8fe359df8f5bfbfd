"""The vertices and edges that each variable of a query may take. All is collective.

An address numbers the vertices, or the edges, of all ranks in the order of the ranks.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial, reduce

import numpy as np
import polars as pl

from bsp.graph import frames
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, csr, edges, indexing, parallel
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.operators.parallel_edges import not_loops
from bsp.operators.patterns import conditions
from bsp.operators.patterns.query import FixedPattern, Link, Query, Tree, variables
from bsp.partition.exchange.shuffle import Route, gathered, rounds
from bsp.tables.evaluate import passing
from bsp.tables.frame import Field, Frame

Bindings = dict[str, Keys]  # an address for each variable, in each row
Test = Callable[[Bindings, int], Array]  # flags for so many rows


class Addresses:
    def __init__(self, frame: Frame) -> None:
        self.comm, self.frame = frame.comm, frame
        self.starts = arrays.starts_of(np.array(frame.comm.gather(frame.height)))
        self.first = int(self.starts[frame.comm.rank])

    def route(self, addresses: Keys) -> Route:
        return Route(self.comm, indexing.locate(self.starts[:-1], addresses))

    def local(self, addresses: Keys) -> Locals:
        return parallel.generated(lambda x: addresses[x] - self.first, len(addresses), np.uint32)

    def of(self, rows: Locals) -> Keys:
        """The reverse of `local`."""
        return parallel.elementwise(lambda some: some + np.int64(self.first), rows)

    def field(self, name: str, addresses: Keys) -> Field:
        """A column at any addresses, fetched when first read, and once for each address."""
        source = self.frame.fields[name]

        def fetch(as_keys: bool) -> pl.Series:
            distinct, places = arrays.numbered(addresses)
            route = self.route(distinct.keys())
            own = gathered(source.read(as_keys=as_keys), self.local(route.send(distinct.keys())))
            return gathered(route.reply_table(own.alias("x").to_frame()).to_series(), places)

        if source.keys:
            return Field.of_keys(self.frame.ids, partial(fetch, True))
        return Field(source.dtype, cache(partial(fetch, False)))


class Relation:
    """Edges by their near ends, which are this rank's vertices, in CSR form."""

    def __init__(self, vertices: int, nears: Locals, fars: Keys, edges: Keys | None) -> None:
        by_near = CountingSort(nears, vertices)
        self.fars, self.offsets = by_near.sorted(fars), by_near.starts
        self.edges = None if edges is None else by_near.sorted(edges)

    def rows(self, nears: Locals) -> tuple[Offsets, Offsets]:
        """The start and the length of each one's edges. Not collective, nor is `between`."""
        starts = arrays.take(self.offsets, nears)
        return starts, parallel.elementwise(
            lambda x, y: arrays.take(self.offsets[1:], x) - y, nears, starts
        )

    @cached_property
    def _sorted(self) -> tuple[Numbering, Locals, Locals]:
        numbering, numbers = arrays.numbered(self.fars)
        order, _ = csr.order_rows(self.offsets, numbers, arrays.positions(len(numbering)))
        return numbering, arrays.take(numbers, order), order

    def between(self, nears: Locals, fars: Keys) -> tuple[Offsets, Offsets, Locals]:
        """Like `rows`, for the edges to one vertex each, in an order that is returned too."""
        numbering, numbers, order = self._sorted
        return *edges.equal_ranges(self.offsets, numbers, nears, numbering.find(fars)), order


class Candidates:
    """What passes the conditions that name one variable alone. `others` are the rest."""

    def __init__(self, graph: GraphData, query: Query, tests: Mapping[str, Test]) -> None:
        """There is a test for each of the query's `predicates`."""
        self.graph, self.comm, self.query, self.tests = graph, graph.comm, query, tests
        self.vertices, self.edges = map(Addresses, (frames.vertices(graph), frames.edges(graph)))
        single: dict[str, list[Tree]] = {name: [] for name in (*query.vertices, *query.edges)}
        self.others: list[Tree] = []
        for tree in query.conditions:
            is_single = len(named := variables(tree)) == 1 and not named & query.paths.keys()
            (single[named.pop()] if is_single else self.others).append(tree)
        self.flags = {name: self._passing(name, trees) for name, trees in single.items()}

    def _passing(self, name: str, trees: list[Tree]) -> Array | None:
        is_vertex = name in self.query.vertices
        frame = (self.vertices if is_vertex else self.edges).frame
        elements = self.query.vertices[name] if is_vertex else self.query.edges[name][:1]
        asked = [(frame, x) for element in elements for x in conditions.of_element(frame, element)]
        fields = {f"{name}.{column}": frame.fields[column] for column in frame.names}
        fields |= {name: frame.fields["id"]} if is_vertex else {}
        if self.tests:  # none of them names an edge
            every = self.vertices.of(arrays.positions(frame.height))
            fields |= self._tested({name: every}, frame.height)
        named = replace(frame, fields=fields, kind="property")
        asked += [(named, conditions.compiled(named, tree)) for tree in trees]
        return np.logical_and.reduce([passing(*pair) for pair in asked]) if asked else None

    def vertex_flags(self, shape: FixedPattern, vertex: str) -> Array:
        every = [self.flags.get(name) for name, same in shape.same.items() if same == vertex]
        everyone = np.ones(len(self.graph.keys), bool)
        return reduce(np.logical_and, (flags for flags in every if flags is not None), everyone)

    def edge_flags(self, link: Link, source: Array, target: Array) -> list[Array]:
        """Given flags for the slots that each end may take, those for the stored edges that fit
        as they run; and if direction is ignored, for those that fit when turned round."""
        view, own = self.graph.stored, self.flags[link.variable]
        is_loop, sides = link.source == link.target, [view.between(source, target)]
        if not (link.is_directed and self.graph.schema.directed) and not is_loop:
            sides.append(view.between(target, source))
            if view.has_loops:
                sides[1] &= not_loops(view)
        if is_loop:
            sides[0] &= ~not_loops(view)
        return sides if own is None else [side & own for side in sides]

    def relation(self, sides: list[Array], forward: bool, with_edges: bool) -> Relation:
        """The flagged edges, from the source of their link or else from its target."""
        view, parts = self.graph.stored, []
        for is_turned, flags in enumerate(sides):
            part = view.masked(flags)
            sources, targets = part.sources(), arrays.take(self._slots, part.targets)
            rest = [self.edges.of(arrays.where(flags))] if with_edges else []
            if forward != bool(is_turned):
                parts.append([sources, targets, *rest])
                continue
            for rows in rounds(self.comm, len(sources)):
                route = self.vertices.route(targets[rows])
                sent = [targets[rows], self.vertices.of(sources[rows]), *(x[rows] for x in rest)]
                nears, *arrived = map(route.send, sent)
                parts.append([self.vertices.local(nears), *arrived])
        nears, fars, *rest = map(parallel.concatenate, zip(*parts, strict=True))
        return Relation(len(self.graph.keys), nears, fars, rest[0] if rest else None)

    @cached_property
    def _slots(self) -> Keys:
        own = self.vertices.of(arrays.positions(len(self.graph.keys)))
        return self.graph.stored.plan.extended(own)

    def frame(self, bindings: Bindings, height: int, lengths: dict[str, Keys]) -> Frame:
        """For each variable of the query that is bound: a vertex's id, and the properties."""
        ids: dict[str, Field] = {}
        properties: dict[str, Field] = {}
        for name in (x for x in (*self.query.vertices, *self.query.edges) if x in bindings):
            source = self.vertices if name in self.query.vertices else self.edges
            fields = {x: source.field(x, bindings[name]) for x in source.frame.names}
            ids |= {name: fields["id"]} if source is self.vertices else {}
            properties |= {f"{name}.{column}": field for column, field in fields.items()}
            properties[conditions.address(name)] = Field.of(pl.Series(bindings[name]))
        properties |= {f"{x}.length": Field.of(pl.Series(y)) for x, y in lengths.items()}
        properties |= self._tested(bindings, height)
        total = self.comm.total(height)
        return Frame(self.comm, self.graph.ids, height, total, ids | properties, (), "property")

    def _tested(self, bindings: Bindings, height: int) -> dict[str, Field]:
        """A column for each pattern in a condition whose variables are bound."""

        def holds(name: str) -> pl.Series:
            given = {x: bindings[x] for x in self.query.predicates[name].named}
            return pl.Series(self.tests[name](given, height))

        return {
            name: Field(pl.Boolean(), cache(partial(holds, name)))
            for name, inner in self.query.predicates.items()
            if bindings.keys() >= set(inner.named)
        }
