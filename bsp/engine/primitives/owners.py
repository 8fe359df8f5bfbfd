"""Fetching from, and reducing to, the owners of any vertices."""

from typing import Any

import numpy as np

from bsp.engine.checked import calls
from bsp.engine.primitives import checks
from bsp.engine.primitives.checks import Primitive, checked, per_vertex
from bsp.engine.primitives.reductions import folded
from bsp.errors import InputError, require
from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays, messages
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.shuffle import Route


def _keys(_: Primitive, name: str, given: Any) -> Keys:
    return calls.integers(name, given, -(2**63), 2**63 - 1, "an int64").astype(np.int64)


def _per_key(self: "Owners", name: str, given: Any) -> Array:
    items = calls.array(name, given, len(self._places), "key")
    calls.combined_type(name, items.dtype)
    return items


class Owners(Primitive):
    """Reads and changes the values of any vertices, wherever those are. Collective.

    A rank asks once for each vertex, however often it names it.

    Args:
        graph: The program's graph.
        keys: The vertices that this rank names. They may repeat.

    Attributes:
        vertices: The own vertices that any rank names. They may repeat.

    Example:
        >>> class GroupSizes(bsp.Program):
        ...     value = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         leaders = bsp.Owners(self.graph, np.where(self.graph.keys < 4, 1, 4))
        ...         sizes = np.zeros_like(self.value)
        ...         leaders.reduce(np.ones_like(sizes), bsp.Combiner.SUM, sizes)
        ...         self.value = leaders.fetch(sizes)
        ...         return 0
        >>> graph = bsp.from_edges([(1, 2), (2, 3), (3, 1), (3, 4)])
        >>> bsp.run(GroupSizes(), graph).to_dict()
        {1: 3, 2: 3, 3: 3, 4: 1}
    """

    @checked(keys=_keys)
    def __init__(self, graph: GraphData, keys: Keys) -> None:
        self._route: Route | None = None
        if graph.comm.size == 1:
            self.vertices: Locals = graph.local_numbers(keys)
            self._places = self.vertices
        else:
            numbering, self._places = arrays.numbered(keys)
            self._route = graph.route(numbering.keys())
            keys = self._route.send(numbering.keys())
            self.vertices = graph.local_numbers(keys)
        if graph.comm.total(MISSING in arrays.bounds(self.vertices)):
            key = min(graph.comm.gather_items(keys[self.vertices == MISSING][:1]))
            raise InputError(f"no vertex has the key {key}")

    @classmethod
    def of_own(cls, vertices: Locals) -> "Owners":
        """On one rank, where a vertex's number saves looking its key up.

        :meta private:
        """
        owners = cls.__new__(cls)
        owners._route = None
        owners.vertices = owners._places = vertices
        return owners

    def renumbered(self, numbers: Locals) -> "Owners":
        """The same keys in another graph, in which the own vertices have these numbers.

        :meta private:
        """
        owners = Owners.of_own(arrays.take(numbers, self.vertices))
        if self._route is not None:
            owners._route, owners._places = self._route, self._places
        return owners

    @checked(values=per_vertex())
    def fetch(self, values: Array) -> Array:
        """Read the named vertices' values.

        Args:
            values: One for each own vertex.

        Returns:
            One for each key.
        """
        if self._route is not None:
            values = self._route.reply(arrays.take(values, self.vertices))
        return arrays.take(values, self._places)

    @checked(
        values=_per_key,
        combiner=checks.combiner,
        out=per_vertex(changed=True),
    )
    def reduce(self, values: Array, combiner: Combiner, out: Array) -> None:
        """Merge values into the named vertices' entries, on the ranks that own them.

        Args:
            values: A `float64` or an `int64` for each key.
            combiner: How two values merge.
            out: An entry for each own vertex. It changes in place.
        """
        require(out.dtype == values.dtype, "out", f"{values.dtype} like values", out.dtype.name)
        if (route := self._route) is not None:
            values = route.send(folded(values, self._places, len(route.ranks), combiner))
        elif np.may_share_memory(values, out):
            values = values.copy()
        messages.combine(values, self.vertices, combiner, out)


def smallest_members(graph: GraphData, tokens: Keys) -> Keys:
    """For each own vertex, the smallest key among all vertices that hold the same token."""
    own, groups = arrays.numbered(tokens)
    route = Route.by_hash(graph.comm, own.keys())
    asked, places = arrays.numbered(route.send(own.keys()))
    least = route.send(folded(graph.keys, groups, len(own), Combiner.MIN))
    least = arrays.take(folded(least, places, len(asked), Combiner.MIN), places)
    return arrays.take(route.reply(least), groups)
