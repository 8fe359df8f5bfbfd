"""A NetworkX graph as a graph of bsp, in which a node's id is its place in NetworkX's order.

So ties that bsp breaks by id go to the node that was added first.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, compress, repeat
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
import polars as pl

from bsp.api.graph import Graph
from bsp.engine.table import Table
from bsp.graph.build import ENDS, from_keys
from bsp.graph.data import Schema
from bsp.kernels.primitives import arrays
from bsp.kernels.text import dicts
from bsp.kernels.types import Array
from bsp.networkx.handback import HandBack
from bsp.partition.runtime.comm import Aside
from bsp.partition.runtime.memory import making_objects
from bsp.tables.ids import IdSpace

EXACT = 2**53  # floats hold every whole number below this
Node = Hashable
NUMBERS = int, float, np.integer, np.float64


def converted(network: Any) -> "Converted":
    """NetworkX empties a graph's cache when its nodes or edges change, but not that of a view,
    and not when an attribute is assigned. So views are not kept, and weights are always read."""
    cache = getattr(network, "__networkx_cache__", None)
    if cache is None:
        return Converted(network)
    cache.get("backends", {}).pop("bsp", None)  # or NetworkX would warn of stale weights
    if hasattr(network, "_graph"):
        return Converted(network)
    if getattr(cache.get("bsp"), "network", None) is not network:
        cache["bsp"] = Converted(network)
    return cache["bsp"]  # type: ignore[no-any-return]


class Converted:
    """`sources` and `targets` are in the order of `network.edges`."""

    def __init__(self, network: Any) -> None:
        self.network, self.directed = network, network.is_directed()
        with making_objects():
            self.nodes: list[Node] = list(map(itemgetter(0), network.adjacency()))
            self._rows = list(map(itemgetter(1), network.adjacency()))
            if set(map(type, self._rows)) != {dict}:  # a view's rows may miscount themselves
                self._rows = list(map(dict, self._rows))
        self.count = len(self.nodes)
        lengths = np.fromiter(map(len, self._rows), np.int64, self.count)
        sources = np.arange(self.count, dtype=np.int32).repeat(lengths)
        targets = self._neighbors(len(sources)).view(np.int32)
        self._is_listed = None if self.directed else sources <= targets
        if self._is_listed is not None:
            sources, targets = (arrays.compress(x, self._is_listed) for x in (sources, targets))
        if network.is_multigraph():
            copies = np.fromiter(map(len, self._entries()), np.int64, len(sources))
            sources, targets = sources.repeat(copies), targets.repeat(copies)
        self.sources, self.targets = sources, targets
        self._weighted: tuple[Array, Graph] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy of the NetworkX graph has None in this one's place."""
        return type(None), ()

    def _neighbors(self, count: int) -> Array:
        """If no two nodes have one hash, that tells them apart without a comparison."""
        numbering, numbers = arrays.numbered(np.fromiter(map(hash, self.nodes), np.int64))
        if not np.array_equal(numbers, np.arange(self.count)):
            nodes = chain.from_iterable(self._rows)
            return np.fromiter(map(self._numbers.__getitem__, nodes), np.uint32, count)
        return numbering.find(dicts.key_hashes(self._rows, count))

    @cached_property
    def _numbers(self) -> dict[Node, int]:
        return dict(zip(self.nodes, range(self.count), strict=True))

    def _entries(self) -> Iterator[Any]:
        entries = chain.from_iterable(map(methodcaller("values"), self._rows))
        return entries if self._is_listed is None else compress(entries, self._is_listed.tobytes())

    def attributes(self) -> Iterator[dict[Any, Any]]:
        """Of each edge."""
        if self.network.is_multigraph():
            return chain.from_iterable(map(methodcaller("values"), self._entries()))
        return self._entries()

    def edges(self, chosen: Array | slice = slice(None)) -> list[tuple[Node, Node]]:
        ends = self.named(self.sources[chosen]), self.named(self.targets[chosen])
        return list(zip(*ends, strict=True))

    def edge_numbers(self, table: pl.DataFrame) -> Array:
        """For each `source` and `target` as the graph lists them, the first edge that has them."""
        ends = self.sources, self.targets, *(table[x].to_numpy() for x in ENDS)
        own, wanted = (ends[at].astype(np.int64) * self.count + ends[at + 1] for at in (0, 2))
        order = np.argsort(own, kind="stable")
        return arrays.take(order, np.searchsorted(own, wanted, sorter=order).astype(np.uint32))

    def build(self, sources: Array, targets: Array, **properties: Array) -> Graph:
        """A graph of these nodes with other edges."""
        edges = pl.DataFrame({"source": sources, "target": targets} | properties)
        vertices = pl.DataFrame({"id": np.arange(self.count)})
        schema = Schema(self.directed).with_columns((), edges.columns)
        return Graph(from_keys(Aside(), IdSpace(), schema, [edges], vertices))

    @cached_property
    def plain(self) -> Graph:
        return self.build(self.sources, self.targets)

    @cached_property
    def has_loops(self) -> bool:
        return bool((self.sources == self.targets).any())

    def weights(self, name: Any, least: float = 0) -> Array:
        """Each edge's attribute, or 1. They are integers if NetworkX's sums would be."""
        if name is None:
            return np.ones(len(self.sources), np.int64)
        try:
            values = list(map(dict.get, self.attributes(), repeat(name), repeat(1)))
        except TypeError:
            raise NotImplementedError("bsp takes an edge's attributes from a dict") from None
        weights = numbers_of(values)
        if (weights < least).any():
            raise NotImplementedError(f"bsp takes no {name} below {least} here")
        return weights

    def weighted(self, weights: Array) -> Graph:
        """With the property `weight`, unless all are 1."""
        if (weights == 1).all():
            return self.plain
        if self._weighted is None or not np.array_equal(self._weighted[0], weights):
            self._weighted = weights, self.build(self.sources, self.targets, weight=weights)
        return self._weighted[1]

    def weighed(self, name: Any, least: float = 0) -> tuple[Graph, Any]:
        """A graph, and what to give an algorithm as its `weight`."""
        graph = self.weighted(self.weights(name, least))
        return graph, False if graph is self.plain else "weight"

    def with_values(self, graph: Graph, **columns: Array) -> Graph:
        """With properties of the vertices, given in the order of the nodes."""
        table = pl.DataFrame({name: x[graph.data.keys] for name, x in columns.items()})
        return Graph(graph.data.with_properties(table))

    def values(self, given: Mapping[Node, Any], default: float | None = 0) -> Array:
        return numbers_of(list(map(given.get, self.nodes, repeat(default)))).astype(np.float64)

    def number(self, node: Node) -> int:
        return self.numbers([node])[0]

    def numbers(self, nodes: Iterable[Node]) -> list[int]:
        try:
            return list(map(self._numbers.__getitem__, nodes))
        except (KeyError, TypeError):
            raise HandBack from None

    def named(self, numbers: Array) -> list[Node]:
        return list(map(self.nodes.__getitem__, numbers.tolist()))

    def column(self, result: Table, name: str | None = None) -> Array:
        """In the order of the nodes. By default it is the first after the id."""
        return result[name or result.columns[1]].to_numpy()

    def by_node(self, values: Array, numbers: Array | None = None) -> dict[Node, Any]:
        if numbers is None:
            return dict(zip(self.nodes, values.tolist(), strict=True))
        return dict(zip(self.named(numbers), values[numbers].tolist(), strict=True))

    def groups(self, labels: Array) -> Iterator[list[Node]]:
        """The nodes of each label, from the least label up."""
        order = np.argsort(labels, kind="stable")
        stops = [*(np.flatnonzero(np.diff(labels[order])) + 1).tolist(), self.count]
        cuts = map(slice, [0, *stops], stops if self.count else ())
        return map(self.named(order).__getitem__, cuts)


def numbers_of(values: list[Any]) -> Array:
    """Declines what floats would not hold as NetworkX does, such as fractions and `None`."""
    types = set(map(type, values))
    if not all(issubclass(kind, NUMBERS) for kind in types):
        raise NotImplementedError("bsp takes integers and floats as weights")
    try:
        numbers = np.array(values, np.float64)
    except OverflowError:
        numbers = np.array([np.inf])
    is_whole = not any(issubclass(kind, float) for kind in types)
    with np.errstate(over="ignore"):
        if not np.abs(numbers).sum() < (EXACT if is_whole else np.inf):
            raise NotImplementedError("the weights are not finite, or too large for exact sums")
    return numbers.astype(np.int64) if is_whole else numbers
