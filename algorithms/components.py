"""Weakly connected components.

Result: the smallest id in each vertex's component.
First each rank unites the ends of its own edges. What is left are *links* between those local
sets. In each further superstep every set hooks onto its smallest linked one, and pointer jumping
flattens the trees; every two such rounds halve the sets. Once the links are fewer than one rank's
share of the graph, one rank unites them all.
Source: Shiloach and Vishkin (1982), after a local union-find.
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.owners import smallest_members
from bsp.engine.primitives.reductions import folded
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.graph.data import GraphData, HasData
from bsp.kernels.primitives import arrays, indexing, messages, unions
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route

CHUNK_EDGES = 1 << 16
GATHERED_SHARE = 1.0  # of an average rank's vertices and edges: so many links go to one rank


@built_in
def components(graph: HasData, **job: Unpack[JobOptions]) -> Result:
    """Label each vertex with the smallest id that it is connected to, whatever the direction.

    Returns:
        The columns `id` and `component`.
    """
    return run(Components(), graph, **job)


class Components(Program):
    """A *node* is a vertex's place among all ranks' vertices. `parents` and `links` hold nodes.

    The edges are those of `view`, by default all.
    """

    name = "components"

    def __init__(self, view: View | None = None) -> None:
        self.view = view
        self.links: list[Keys] = [np.empty(0, np.int64)] * 2

    def prepare(self, graph: GraphData) -> None:
        self.graph, self.comm = graph, graph.comm
        self.firsts = arrays.starts_of(np.array(graph.comm.gather(len(graph.keys))))
        self.first = int(self.firsts[graph.comm.rank])

    def initial_state(self) -> State:
        return State()

    def start(self, state: State) -> None:
        self.parents = np.arange(self.first, self.first + len(self.graph.keys))
        if state.arrays:
            named = state.arrays["parent"], *(column.to_numpy() for column in state.tables["links"])
            self.parents, *self.links = [self.graph.fetch(keys, self.parents)[0] for keys in named]

    def step(self, superstep: int) -> int:
        graph = self.graph
        if superstep == 0:
            self._unite_own_edges()
        elif (
            self.comm.total(len(self.links[0]))
            <= GATHERED_SHARE * (graph.num_vertices + graph.num_edges) / self.comm.size
        ):
            self._unite_on_one_rank()
        else:
            self._hook()
        return min(self.comm.total(len(self.links[0])), graph.num_vertices)

    def _unite_own_edges(self) -> None:
        view = self.graph.stored if self.view is None else self.view
        roots = arrays.positions(view.plan.slots)
        for start in range(0, len(view.targets), CHUNK_EDGES):
            edges = slice(start, start + CHUNK_EDGES)
            unions.join(view.sources(edges), view.targets[edges], roots)
        unions.flatten(roots)
        # Own vertices have the smallest slots, so a remote root has no edge here.
        theirs = view.plan.collect(np.where(roots < view.plan.vertices, roots, MISSING))
        self.parents = roots[: view.plan.vertices] + np.int64(self.first)
        mine, starts = arrays.take(roots, view.plan.shared), view.plan.shared_starts
        keep = _differs(mine, theirs)
        keep[starts[starts < len(keep)]] = True
        kept = np.flatnonzero(keep & (theirs != MISSING))
        their_firsts = np.repeat(self.firsts[:-1], np.diff(np.searchsorted(kept, starts)))
        self.links = [mine[kept] + np.int64(self.first), theirs[kept] + their_firsts]

    def _route(self, nodes: Keys) -> tuple[Route, Locals]:
        route = Route(self.comm, indexing.locate(self.firsts[:-1], nodes))
        return route, (route.send(nodes) - self.first).astype(np.uint32)

    def _look_up(self, nodes: Keys, values: Array) -> Keys:
        numbering, places = arrays.numbered(nodes)  # so that a large set's root is asked once
        route, asked = self._route(numbering.keys())
        return arrays.take(route.reply(arrays.take(values, asked)), places)

    def _flatten(self, climbers: Locals) -> None:
        while self.comm.total(len(climbers)):
            parents = arrays.take(self.parents, climbers)
            further = self._look_up(parents, self.parents)
            arrays.put(further, climbers, self.parents)
            climbers = climbers[further != parents]

    def _hook(self) -> None:
        numbering, places = arrays.numbered(np.maximum(*self.links))
        least = folded(np.minimum(*self.links), places, len(numbering), Combiner.MIN)
        route, hooked = self._route(numbering.keys())
        messages.combine(route.send(least), hooked, Combiner.MIN, self.parents)
        self._flatten(hooked)
        a, b = (self._look_up(nodes, self.parents) for nodes in self.links)
        keep = (a != b) & _differs(a, b)
        self.links = [a[keep], b[keep]]

    def _unite_on_one_rank(self) -> None:
        route = Route(self.comm, np.zeros(len(self.links[0]), np.uint32))
        numbering, ends = arrays.numbered(np.concatenate([route.send(x) for x in self.links]))
        roots, nodes = arrays.positions(len(numbering)), numbering.keys()
        unions.join(ends[: len(ends) // 2], ends[len(ends) // 2 :], roots)
        unions.flatten(roots)
        route, vertices = self._route(nodes)
        arrays.put(route.send(arrays.take(nodes, roots)), vertices, self.parents)
        self.links = [nodes[:0]] * 2

    def state(self) -> State:
        parents, *links = (self._look_up(x, self.graph.keys) for x in (self.parents, *self.links))
        return State(
            {"parent": parents}, tables={"links": pl.DataFrame(dict(zip("ab", links, strict=True)))}
        )

    def output(self) -> Output:
        # Most parents are on this rank, and can be followed without asking.
        own = self.parents - self.first
        is_own = own.view(np.uint64) < len(own)
        self.parents[is_own] = arrays.take(self.parents, own[is_own].astype(np.uint32))
        numbering, places = arrays.numbered(self.parents)
        roots = numbering.keys()
        while True:
            further = self._look_up(roots, self.parents)
            if not self.comm.total(not np.array_equal(further, roots)):
                break
            roots = further
        labels = smallest_members(self.graph, arrays.take(roots, places))
        return Output([pl.Series("component", labels)], ("component",))


def _differs(a: Array, b: Array) -> Array:
    """Flags for the pairs that are not the one before. Most links of a large set are the same."""
    differs = np.ones(len(a), bool)
    differs[1:] = (a[1:] != a[:-1]) | (b[1:] != b[:-1])
    return differs
