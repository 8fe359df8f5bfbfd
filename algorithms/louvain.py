"""Communities of high modularity, by the Louvain method. Direction is ignored.

Result: the smallest id in each vertex's community.
In each superstep a hashed share of the vertices moves, one after another on each rank, to the
neighbouring community that gains most. Message: a vertex's new community, broadcast to its slots.
When few still move, each community becomes one vertex of a smaller graph: the next level.
Once a level no longer raises the modularity, the original vertices may move once more, which frees
those that an early merge took along, and the levels go on from there. Stops: at that point again.
A vertex that moves away may leave its community in pieces, so at the end each connected piece
becomes a community of its own. That never lowers the modularity.
Source: Blondel, Guillaume, Lambiotte and Lefebvre (2008); Traag, Waltman and van Eck (2019).
"""

from typing import Unpack

import numpy as np
import polars as pl

from bsp.algorithms._built_in import built_in
from bsp.algorithms._weights import asked_weights, require_same_scale, rescaled
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.connected import ConnectedSets
from bsp.engine.primitives.reductions import flags_of, folded, sums_by_source
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import State
from bsp.errors import require
from bsp.graph import build, rekey
from bsp.graph.data import GraphData, HasData, Held, Schema, Weight
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import hashed, salt_for
from bsp.kernels.primitives.modularity import Links
from bsp.kernels.types import Floats, Keys, Locals
from bsp.partition.exchange.shuffle import shuffle
from bsp.tables.ids import IdSpace

MOST_SWEEPS = 24  # in one level
REFINING_SWEEPS = 3
STILL_SHARE = 200  # a level ends once a sweep moves under one vertex in so many
LEAST_GAIN = 1e-6  # of modularity, for a level to be followed by another
# Ranks do not see each other's moves, so they move in turns: in many, where those are cheap.
TURNS, MANY_TURNS, SMALL_EDGES = 2, 8, 1 << 21


@built_in
def louvain(
    graph: HasData,
    *,
    weight: Weight = None,
    resolution: float = 1.0,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Find connected communities of high modularity. The same number of ranks repeats them.

    Args:
        weight: A column of edge weights; by default 1.
        resolution: Above 1 gives smaller communities, and below 1 larger ones.
        seed: Another seed moves the vertices in another order.

    Returns:
        The columns `id` and `label`. `stats["modularity"]` is that of the result.
    """
    require(0 <= resolution < np.inf, "the resolution", "0 or more", resolution)
    # The moves depend on which vertices share a rank, so it is always the hash that decides.
    hashed_graph = Held(rekey.repartitioned(graph.data, "hash"))
    return run(Louvain(weight, resolution, seed), hashed_graph, **job)


class Louvain(Program):
    """A community is named by the key of a vertex of `level`, the graph that is being divided.
    `members` holds each original vertex's key in that graph."""

    name = "louvain"

    def __init__(self, weight: Weight, resolution: float, seed: int) -> None:
        self.weight, self.resolution, self.seed = weight, resolution, seed

    def prepare(self, graph: GraphData) -> None:
        self.graph = self.level = graph
        self.comm, self.view = graph.comm, graph.view("both")
        self.weights, self.is_rescaled = asked_weights(graph, self.weight, "both"), False
        if self.weights is not None:
            self.weights, self.is_rescaled = rescaled(self.comm, self.weights)
        self.strengths = sums_by_source(self.view, self.weights)
        if not graph.schema.directed:  # its view has a loop once
            self.strengths += self._loops()
        self.volume = self._total(self.strengths) or 1.0
        self.first_level = graph, self.view, self.weights, self.strengths

    def _loops(self) -> Floats:
        sources = self.view.sources()
        loops = np.flatnonzero(sources == self.view.targets)
        lengths = np.ones(len(loops)) if self.weights is None else self.weights[loops]
        return folded(lengths, sources[loops], len(self.level.keys), Combiner.SUM)

    def _total(self, values: Floats) -> float:
        return sum(self.comm.gather_numbers(values.sum())[0])

    def initial_state(self) -> State:
        scalars = {"turn": 0, "moved": 0, "modularity": None, "refines": False}
        return State({"member": self.graph.keys}, scalars | {"rescaled": self.is_rescaled})

    def start(self, state: State) -> None:
        require_same_scale(state.scalars.get("rescaled", False), self.is_rescaled)
        self.members, self.edges = state.arrays["member"], state.tables.get("edges")
        self._open_level()
        self.refines = state.scalars["refines"]
        self.turn, self.moved, self.modularity = (
            state.scalars[n] for n in ("turn", "moved", "modularity")
        )
        if (table := state.tables.get("vertices")) is not None:
            vertices = self.level.local_numbers(table["key"].to_numpy())
            self.labels[vertices], self.awake[vertices] = table["label"], table["awake"]
            self.view.plan.broadcast(self.labels)

    def _open_level(self) -> None:
        if self.edges is None:
            self.level, self.view, self.weights, self.strengths = self.first_level
        else:
            no_vertices = pl.DataFrame(schema={"id": pl.Int64})
            self.level = build.from_keys(self.comm, IdSpace(), Schema(), [self.edges], no_vertices)
            self.view, self.weights = (
                self.level.stored,
                self.level.edge_properties["weight"].to_numpy(),
            )
            self.strengths = sums_by_source(self.view, self.weights)
        self.labels, self.awake = (
            self.view.plan.extended(self.level.keys),
            np.ones(len(self.level.keys), bool),
        )
        self.turn = self.moved = 0
        self.turns = (
            1
            if self.comm.size == 1
            else MANY_TURNS
            if self.view.total_edges < SMALL_EDGES
            else TURNS
        )

    def step(self, superstep: int) -> int:
        self.moved += self._move(*divmod(self.turn, self.turns))
        self.turn += 1
        if self.turn % self.turns == 0:
            is_still = STILL_SHARE * self.moved <= self.level.num_vertices
            sweeps = REFINING_SWEEPS if self.refines else MOST_SWEEPS
            if is_still or self.turn >= sweeps * self.turns:
                return self._merge()
            self.moved = 0
        return self.level.num_vertices

    def _links(self) -> tuple[Links, Keys, Locals]:
        """The kernel, the communities that this rank sees, and each slot's place among them."""
        numbering, places = arrays.numbered(self.labels)
        links = Links(self.view.offsets, self.view.targets, self.weights, places, len(numbering))
        return links, numbering.keys(), places

    def _move(self, sweep: int, turn: int) -> int:
        (links, names, places), plan, keys = self._links(), self.view.plan, self.level.keys
        route = self.level.route(names)
        asked = self.level.local_numbers(route.send(names))
        own = folded(self.strengths, places[: len(keys)], len(names), Combiner.SUM)
        totals = route.reply(
            arrays.take(folded(route.send(own), asked, len(keys), Combiner.SUM), asked)
        )

        voters = arrays.where(self.awake)[
            ::-1
        ]  # from the smallest degree up, so that leaves join hubs
        draws = hashed(arrays.take(keys, voters.copy()), salt_for(self.seed, sweep))
        voters = voters[(draws >> np.uint64(32)) * np.uint64(self.turns) >> np.uint64(32) == turn]
        self.awake[voters], woken = False, np.zeros(plan.slots, np.uint8)
        ties, penalty = hashed(names, salt_for(self.seed, -1)), self.resolution / self.volume
        movers = links.move(voters, self.strengths, totals, ties, penalty, woken)
        arrays.put(arrays.take(names, arrays.take(places, movers)), movers, self.labels)
        plan.broadcast(self.labels)
        self.awake |= woken[: len(keys)].view(bool)
        self.awake |= flags_of(plan.shared[plan.collect(woken).view(bool)], len(keys))
        return self.comm.total(len(movers))

    def _merged_edges(self) -> pl.DataFrame:
        links, names, places = self._links()
        own = places[: len(self.level.keys)]
        starts = arrays.starts_of(arrays.count(own, len(names)))
        *ends, lengths = links.merge(
            arrays.group(arrays.positions(len(own)), own, starts), starts, self.strengths
        )
        low, high = self.comm.bounds([names])
        narrow = names.astype(np.int32) if low >= -(2**31) and high < 2**31 else names
        homes = arrays.take(self.level.owners(names), ends[0])
        edges = {name: arrays.take(narrow, end) for name, end in zip(build.ENDS, ends, strict=True)}
        del ends
        return shuffle(self.comm, pl.DataFrame(edges | {"weight": lengths}), homes)

    def _merge(self) -> int:
        numbering, groups = arrays.numbered(self.graph.keys if self.edges is None else self.members)
        members = arrays.take(self.level.fetch(numbering.keys(), self.labels)[0], groups)
        before, self.edges = self.level.num_vertices, None
        self.edges = self._merged_edges()
        del self.level, self.view, self.weights  # to make room for the next
        self._open_level()
        expected = self.resolution * self._total((self.strengths / self.volume) ** 2)
        modularity = self._total(self._loops()) / self.volume - expected
        gain = np.inf if self.modularity is None else modularity - self.modularity
        if gain > 0:
            self.members, self.modularity = members, modularity
        if gain > LEAST_GAIN and self.level.num_vertices < before:
            return self.level.num_vertices
        if self.refines:
            return 0
        self.refines, self.edges = True, None
        self._open_level()
        self.labels = self.view.plan.extended(self.members)
        return self.level.num_vertices

    def state(self) -> State:
        own = {
            "key": self.level.keys,
            "label": self.labels[: len(self.awake)].copy(),
            "awake": self.awake,
        }
        tables = {"vertices": pl.DataFrame(own)} | (
            {} if self.edges is None else {"edges": self.edges}
        )
        scalars = {"turn": self.turn, "moved": self.moved, "modularity": self.modularity}
        scalars |= {"refines": self.refines, "rescaled": self.is_rescaled}
        return State({"member": self.members}, scalars, tables)

    def _pieces(self) -> pl.Series:
        """For each vertex, the smallest key that it is connected to inside its community."""
        graph, view, weights, _ = self.first_level
        places = arrays.numbered(view.plan.extended(self.members))[1]
        inside = np.repeat(places[: len(graph.keys)], view.degrees) == arrays.take(
            places, view.targets
        )
        if weights is not None:
            inside &= weights > 0
        return pl.Series(ConnectedSets(view.masked(inside)).smallest(graph.keys))

    def _expected(self, labels: Keys) -> float:
        """The share of the weight that chance would put inside these communities."""
        graph, *_, strengths = self.first_level
        numbering, places = arrays.numbered(labels)
        route = graph.route(numbering.keys())
        own = folded(strengths / self.volume, places, len(numbering), Combiner.SUM)
        homes = graph.local_numbers(route.send(numbering.keys()))
        return self._total(folded(route.send(own), homes, len(graph.keys), Combiner.SUM) ** 2)

    def output(self) -> Output:
        labels = self._pieces().alias("label")
        gain = self._expected(self.members) - self._expected(labels.to_numpy())
        modularity = (self.modularity or 0.0) + self.resolution * gain
        return Output([labels], ("label",), figures={"modularity": modularity})
