"""Louvain's votes: vertices move to the neighbouring community that raises the modularity most."""

import numpy as np

from bsp.engine.primitives import rules
from bsp.engine.primitives.checks import Primitive, checked, optional, per_vertex
from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.reductions import sums_by_source
from bsp.engine.primitives.votes import Votes, columns_of, on_rows
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, messages, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.primitives.ids import hashed
from bsp.kernels.primitives.modularity import LabelledRows
from bsp.kernels.types import Floats, Keys, Locals
from bsp.partition.adjacency.views import View

# Moves that are made at once can spoil each other's gains. Many edges can afford more turns.
TURNS, DENSE_TURNS, DENSE_DEGREE = 8, 16, 32
MOVE_COST = 4  # for an edge, in items moved


def _is_symmetric(view: View, keys: Keys) -> bool:
    """Collective. By a hash of each edge, which its reverse cancels."""
    first, second = (hashed(view.plan.extended(keys), salt) for salt in (1, 2))
    near, far = view.sources(), view.targets
    own = (first[near] * second[far] - first[far] * second[near]).sum()
    return sum(view.plan.comm.gather(int(own))) % 2**64 == 0


class Communities(Primitive):
    """A division of the vertices, whose modularity `move` raises. Collective.

    Args:
        view: Each edge from both its ends, as in `graph.view("both")`.
        graph: The program's graph.
        labels: For each own vertex, the key of any vertex. By default each is alone.
        weights: One for each edge of the view; by default 1.
        resolution: Above 1 favours smaller communities.
    """

    @checked(
        graph=rules.graph_of_view,
        labels=optional(per_vertex(np.int64)),
        weights=rules.edge_amounts,
        resolution=rules.amount,
    )
    def __init__(
        self,
        view: View,
        graph: GraphData,
        labels: Keys | None = None,
        weights: Floats | None = None,
        resolution: float = 1.0,
    ) -> None:
        self._view, self._graph, self._weights, self._resolution = view, graph, weights, resolution
        plan, self._votes = view.plan, Votes(view)
        if self._facts is not None and not _is_symmetric(view, graph.keys):
            raise InputError(
                'Communities: view must have each edge from both its ends, as "both" has'
            )
        self._strengths = sums_by_source(view, weights)
        if not graph.schema.directed and view.has_loops:  # its view has a loop once
            to_others = sums_by_source(view, weights, arrays.positions(plan.slots))
            self._strengths += self._strengths - to_others
        self._volume = graph.comm.total(float(self._strengths.sum())) or 1.0
        # A community's number is the slot of the vertex that names it, or if there is none a later
        # one. Only the owner of that vertex changes the community's total strength.
        labels, self._totals = graph.keys if labels is None else labels, np.zeros(plan.slots)
        owners = Owners(graph, labels)
        owners.reduce(self._strengths, Combiner.SUM, self._totals[: plan.vertices])
        self._numbers, self._names = owners.vertices, graph.keys
        if plan.comm.size > 1:
            self._numbering = arrays.numbering_for(*graph.comm.bounds([graph.keys]), plan.slots)
            self._numbering.add(plan.extended(graph.keys))
            self._labels = plan.extended(labels)
            self._numbers = self._numbering.add(self._labels)
            self._share_totals(labels[:0], self._totals[:0])
            plan.broadcast(self._totals[: plan.slots])

    @property
    def labels(self) -> Keys:
        """Of the own vertices. Not collective."""
        return arrays.take(self._names, self._numbers[: self.plan.vertices])

    @checked()
    def modularity(self) -> float:
        comm, volume = self.plan.comm, self._volume
        cut = comm.total(float(sums_by_source(self._view, self._weights, self._numbers).sum()))
        squares = parallel.sliced(  # as integers, which add up alike in any order
            lambda totals: int(((totals / volume * 2**31) ** 2).astype(np.int64).sum()),
            self._totals[: self.plan.vertices],
        )
        expected = comm.total(sum(squares)) / 2**62
        return 1 - cut / volume - self._resolution * expected if expected else 0.0

    @checked(voters=rules.vertex_set, salt=rules.salt)
    def move(self, voters: Locals, salt: int = 0) -> tuple[Locals, Locals]:
        """Let each voter move once. Return those that did, and the own vertices to vote next.

        They take turns, by a hash of the salt and the key. Those of one turn all decide on the same
        state, so the moves are the same on any ranks and threads.
        """
        graph = self._graph
        edges = self._view.total_edges * graph.comm.total(len(voters)) // max(graph.num_vertices, 1)
        turns = DENSE_TURNS if edges > DENSE_DEGREE * graph.num_vertices else TURNS

        def turn_of(some: Locals) -> Locals:
            return hashed(arrays.take(graph.keys, some), salt).astype(np.uint32) % turns

        sort = CountingSort(parallel.elementwise(turn_of, voters), turns)
        shares = np.split(sort.sorted(voters), sort.starts[1:-1])
        movers = parallel.concatenate([self._turn(share, salt) for share in shares])
        return movers, self._votes.wake(self._numbers, movers)

    def _turn(self, voters: Locals, salt: int) -> Locals:
        view, plan, numbers, names = self._view, self.plan, self._numbers, self._names
        rows = LabelledRows(view.offsets, view.targets, self._weights, numbers, len(names))
        given = self._strengths, self._totals, names, self._resolution / self._volume, salt
        parts = on_rows(view, lambda some: rows.best_moves(some, *given), voters, MOVE_COST)
        movers, choices = columns_of(parts)
        changed = np.concatenate([arrays.take(numbers, movers), choices])
        amounts = arrays.take(self._strengths, movers)
        amounts = np.concatenate([-amounts, amounts])
        arrays.put(choices, movers, numbers, distinct=True)
        if plan.comm.size == 1:
            messages.combine(amounts, changed, Combiner.SUM, self._totals)
            return movers
        arrays.put(arrays.take(names, choices), movers, self._labels, distinct=True)
        ghosts = plan.broadcast(self._labels, movers)
        assert ghosts is not None
        arrays.put(self._numbering.add(arrays.take(self._labels, ghosts)), ghosts, numbers, True)
        self._share_totals(arrays.take(names, changed), amounts)
        return movers

    def _share_totals(self, changed: Keys, amounts: Floats) -> None:
        """Add to some communities' totals on their owners, and renew the copies on other ranks."""
        plan, self._names = self.plan, self._numbering.keys()
        if (count := len(self._names)) > len(self._totals):
            self._totals = np.resize(self._totals, count * 9 // 8)
        owners = Owners(self._graph, np.concatenate([self._names[plan.slots :], changed]))
        amounts = np.concatenate([np.zeros(count - plan.slots), amounts])
        owners.reduce(amounts, Combiner.SUM, self._totals[: plan.vertices])
        plan.broadcast(self._totals[: plan.slots], owners.vertices)
        self._totals[plan.slots : count] = owners.fetch(self._totals)[: count - plan.slots]
