"""Spanning forests, bridges, topological orders and colourings."""

from collections.abc import Iterator
from itertools import chain, compress
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

import bsp
from bsp.errors import CycleError
from bsp.kernels.types import Array
from bsp.networkx.components import weak_labels
from bsp.networkx.dispatch import Node, answers
from bsp.networkx.handback import HandBack

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted


def _kruskal(graph: "Converted", weight: Any, sign: int) -> list[tuple[Any, ...]]:
    """The edges that NetworkX takes, in its order: by weight, and then as the graph lists them."""
    order = np.argsort(sign * graph.weights(weight, -np.inf), kind="stable")
    ranked = graph.build(graph.sources[order], graph.targets[order], weight=np.arange(len(order)))
    ranks = bsp.algorithms.spanning_forest(ranked, weight="weight")["weight"].to_numpy()
    taken, is_taken = order[np.sort(ranks).astype(np.int64)], np.zeros(len(order), bool)
    is_taken[taken] = True
    attributes = list(compress(graph.attributes(), is_taken.tobytes()))
    places = (np.cumsum(is_taken) - 1)[taken].tolist()
    return [(*x, attributes[at]) for x, at in zip(graph.edges(taken), places, strict=True)]


def _spanning(edges: Any, tree: Any, sign: int) -> None:
    @answers(edges, 40, "multigraph")
    def spanning_edges(graph: "Converted", weight: Any, keys: bool, data: bool) -> Iterator[Any]:
        return (edge if data else edge[:2] for edge in _kruskal(graph, weight, sign))

    @answers(tree, 40, "directed multigraph")
    def spanning_tree(graph: "Converted", weight: Any) -> Any:
        forest = type(graph.network)()
        forest.graph.update(graph.network.graph)
        forest.add_nodes_from(graph.network.nodes.items())
        forest.add_edges_from(_kruskal(graph, weight, sign))
        return forest


_spanning(nx.minimum_spanning_edges, nx.minimum_spanning_tree, 1)
_spanning(nx.maximum_spanning_edges, nx.maximum_spanning_tree, -1)


@answers(nx.bridges, 100)
def bridges(graph: "Converted", root: Node) -> Iterator[tuple[Node, Node]]:
    found = np.sort(graph.edge_numbers(bsp.algorithms.bridges(graph.plain).gather()))
    if root is not None:
        number, labels = graph.number(root), weak_labels(graph)
        found = found[labels[graph.sources[found]] == labels[number]]
    return iter(graph.edges(found))


@answers(nx.has_bridges, 100)
def has_bridges(graph: "Converted", root: Node) -> bool:
    return any(bridges(graph, root))


def _levels(graph: "Converted") -> Array | None:
    try:
        return graph.column(bsp.algorithms.topological_order(graph.plain))
    except CycleError:
        return None


@answers(nx.is_directed_acyclic_graph, 8)
def is_acyclic(graph: "Converted") -> bool:
    return graph.directed and _levels(graph) is not None


@answers(nx.topological_generations, 8)
def generations(graph: "Converted") -> Iterator[list[Node]]:
    if not graph.directed or (levels := _levels(graph)) is None:
        raise HandBack
    return graph.groups(levels)


@answers(nx.topological_sort, 8)
def topological_sort(graph: "Converted") -> Iterator[Node]:
    return chain.from_iterable(generations(graph))


@answers(nx.greedy_color, 6, "directed")
def greedy_color(graph: "Converted") -> dict[Node, int]:
    return graph.by_node(graph.column(bsp.algorithms.coloring(graph.plain, by_id=True)))
