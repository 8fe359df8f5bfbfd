"""Louvain's votes: vertices move to the neighbouring community that raises the modularity most."""

import copy

import numpy as np

from bsp.engine.primitives import rules
from bsp.engine.primitives.checks import Primitive, checked, optional, per_vertex
from bsp.engine.primitives.connected import ConnectedSets
from bsp.engine.primitives.owners import Owners
from bsp.engine.primitives.reductions import sums_by_source
from bsp.engine.primitives.votes import Votes, columns_of, cut_list
from bsp.errors import InputError
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.primitives import arrays, messages, modularity, parallel
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import hashed
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.views import View

# Moves that are made at once can spoil each other's gains. Long rows can afford more turns, so
# there are about as many as the voters have edges for each vertex, within these bounds.
FEWEST_TURNS, MOST_TURNS = 8, 32
GAIN_UNITS = 2**50  # in the weight of all edges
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

    Attributes:
        gain: The modularity that the last `move` gained, had each mover moved alone.

    Example:
        >>> class OneLevel(bsp.Program):
        ...     label = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         groups = bsp.Communities(self.graph.view("both"), self.graph)
        ...         for salt in range(5):
        ...             groups.move(np.arange(len(self.label)), salt)
        ...         groups.split()
        ...         self.label = groups.labels
        ...         print(groups.modularity())
        ...         return 0
        >>> bsp.run(OneLevel(), bsp.from_edges([(1, 2), (3, 4)])).to_dict()
        0.5
        {1: 1, 2: 1, 3: 3, 4: 3}
    """

    gain = 0.0
    _refines = False  # then a vertex moves only while it is alone, and never to one that may leave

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
        weights: Array | None = None,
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
        self._divide(labels)

    def _divide(self, labels: Keys | None) -> None:
        # A community's number is the slot of the vertex that names it, or if there is none a later
        # one. The owner of that vertex keeps the community's total strength, and others copy it.
        view, graph, plan = self._view, self._graph, self.plan
        self._names, self._totals = graph.keys, np.zeros(plan.slots)
        self._cut: float | None = None  # the weight between communities, while it is known
        if labels is None:
            self._numbers = arrays.positions(plan.vertices)
            parallel.sliced(np.copyto, self._totals[: plan.vertices], self._strengths)
        else:
            owners = Owners(graph, labels)
            owners.reduce(self._strengths, Combiner.SUM, self._totals[: plan.vertices])
            self._numbers = owners.vertices
        if plan.comm.size > 1:
            self._numbering = arrays.numbering_for(*graph.comm.bounds([graph.keys]), plan.slots)
            self._labels = plan.extended(graph.keys)
            self._numbers = self._numbering.add(self._labels)
            if labels is not None:
                self._labels = plan.extended(labels)
                self._numbers = self._numbering.add(self._labels)
            self._fetch_totals()
            plan.broadcast(self._totals[: plan.slots])
        edges = view.offsets, view.targets, self._weights, self._numbers
        self._rows = threads.Scratch(lambda: modularity.LabelledRows(*edges))

    @property
    def labels(self) -> Keys:
        """Of the own vertices. Not collective."""
        return arrays.take(self._names, self._numbers[: self.plan.vertices])

    def owners(self) -> Owners:
        """Of the vertices that the labels name.

        :meta private:
        """
        if self.plan.comm.size == 1:
            return Owners.of_own(self._numbers)
        return Owners(self._graph, self.labels)

    @checked()
    def modularity(self) -> float:
        """Return the modularity of the present division."""
        comm, volume, cut = self.plan.comm, self._volume, self._cut
        if cut is None:
            cut = comm.total(float(sums_by_source(self._view, self._weights, self._numbers).sum()))
        squares = parallel.sliced(  # as integers, which add up alike in any order
            lambda totals: int(((totals / volume * 2**31) ** 2).astype(np.int64).sum()),
            self._totals[: self.plan.vertices],
        )
        expected = comm.total(sum(squares)) / 2**62
        return 1 - cut / volume - self._resolution * expected if expected else 0.0

    @checked()
    def split(self) -> None:
        """Make each connected piece of a community one of its own, whose label is its smallest key.

        That never lowers the modularity. An edge of weight 0 connects nothing.
        """
        view, _, cut = self._inside(whole=False)
        self._divide(ConnectedSets(view).smallest(self._graph.keys))
        self._cut = self.plan.comm.total(cut)

    def _inside(self, whole: bool) -> tuple[View, Array | None, float]:
        """The edges within the communities, as `LabelledRows.inside` gives them."""
        rows, pieces = self._rows.own, threads.cut_rows(self._view.offsets)
        parts = threads.each(lambda at: rows.inside(at, whole), pieces)
        lengths, targets, *weights = columns_of([columns for columns, _ in parts])
        view = View(arrays.starts_of(lengths), targets, self.plan)
        return view, next(iter(weights), None), sum(cut for _, cut in parts)

    def refined(self, salt: int) -> "tuple[Communities, int]":
        """Leiden's refinement: connected parts of the communities, and how many vertices moved.

        All start alone. Each that still is in its turn joins the part of its community that gains
        most. The parts serve only for a `Contraction`.

        :meta private:
        """
        parts = copy.copy(self)
        parts._view, parts._weights, _ = self._inside(whole=True)
        parts._refines = True
        parts._divide(None)
        movers = parts._sweep(arrays.where(parts._view.degrees), salt)
        del parts._view, parts._weights, parts._rows
        return parts, self.plan.comm.total(len(movers))

    @checked(voters=rules.vertex_set, salt=rules.salt)
    def move(self, voters: Locals, salt: int = 0) -> tuple[Locals, Locals]:
        """Let each voter move once, to the neighbouring community that gains most.

        They take turns, by a hash of the salt and the key. Those of one turn all decide on the same
        state, so the moves are the same on any ranks and threads.

        Args:
            voters: Own vertices.
            salt: Chooses the turns, and breaks ties. Pass another each time.

        Returns:
            The voters that moved, and the own vertices to vote next.
        """
        moved = self._sweep(voters, salt)
        return moved, self._votes.wake(self._numbers, moved)

    def _sweep(self, voters: Locals, salt: int) -> Locals:
        view, graph, self._cut, self._gain = self._view, self._graph, None, 0
        edges = view.total_edges * graph.comm.total(len(voters)) // max(graph.num_vertices, 1) ** 2
        turns = min(max(edges, FEWEST_TURNS), MOST_TURNS)
        dealt = threads.each(
            lambda at: modularity.in_turns(voters[at], graph.keys, salt, turns),
            cut_list(view, voters, MOVE_COST / turns),
        )
        movers = [x for turn in zip(*dealt, strict=True) for x in self._turn(turn, salt, turns)]
        self.gain = 2 * graph.comm.total(self._gain) / GAIN_UNITS
        return parallel.concatenate(movers)

    def _turn(self, pieces: tuple[Locals, ...], salt: int, turns: int) -> list[Locals]:
        plan, numbers, names = self.plan, self._numbers, self._names
        penalty, unit = self._resolution / self._volume, self._volume / GAIN_UNITS
        given = self._strengths, self._totals, names, penalty, unit, salt, turns * self._refines

        def choose(voters: Locals) -> tuple[Locals, Locals, int]:
            voters = modularity.alone(voters, *given[:2]) if self._refines else voters
            return self._rows.own.best_moves(voters, *given)

        found = threads.each(choose, pieces)
        self._gain += sum(gain for *_, gain in found)
        if plan.comm.size == 1:
            for movers, choices, _ in found:
                modularity.make_moves(movers, choices, self._strengths, numbers, self._totals)
        else:
            self._move_on_all_ranks(*columns_of([part[:2] for part in found]))
        return [movers for movers, *_ in found]

    def _move_on_all_ranks(self, movers: Locals, choices: Locals) -> None:
        plan, numbers = self.plan, self._numbers
        if not plan.comm.total(len(movers)):
            return
        changed = arrays.unique([arrays.take(numbers, movers), choices], len(self._names))
        own, remote = np.split(changed, [changed.searchsorted(np.uint32(plan.vertices))])
        before = arrays.take(self._totals, remote)
        modularity.make_moves(movers, choices, self._strengths, numbers, self._totals)
        # The owners hear of the changes, and tell their ghosts.
        route = self._graph.route(keys := arrays.take(self._names, remote))
        told = self._graph.local_numbers(route.send(keys))
        changes = route.send(arrays.take(self._totals, remote) - before)
        messages.combine(changes, told, Combiner.SUM, self._totals)
        plan.broadcast(self._totals[: plan.slots], np.concatenate([own, told]))
        arrays.put(arrays.take(self._names, choices), movers, self._labels, distinct=True)
        ghosts = plan.broadcast(self._labels, movers)
        assert ghosts is not None
        arrays.put(self._numbering.add(arrays.take(self._labels, ghosts)), ghosts, numbers, True)
        self._fetch_totals()

    def _fetch_totals(self) -> None:
        """Of the communities whose naming vertex has no slot here."""
        slots, self._names = self.plan.slots, self._numbering.keys()
        if (count := len(self._names)) > len(self._totals):
            self._totals = np.resize(self._totals, count * 9 // 8)
        (self._totals[slots:count],) = self._graph.fetch(self._names[slots:], self._totals)
