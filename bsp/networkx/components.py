"""Components, and what a node reaches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

import bsp
from bsp.kernels.types import Array
from bsp.networkx.dispatch import Node, answers

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted


def weak_labels(graph: "Converted") -> Array:
    return graph.column(bsp.algorithms.components(graph.plain))


def strong_labels(graph: "Converted") -> Array:
    return graph.column(bsp.algorithms.strong_components(graph.plain))


def _count(labels: Array) -> int:
    return int(np.count_nonzero(labels == np.arange(len(labels))))


@answers(nx.connected_components, 2)
@answers(nx.weakly_connected_components, 4)
def components(graph: "Converted") -> Iterator[set[Node]]:
    return map(set, graph.groups(weak_labels(graph)))


@answers(nx.number_connected_components, 2)
@answers(nx.number_weakly_connected_components, 4)
def number_of_components(graph: "Converted") -> int:
    return _count(weak_labels(graph))


@answers(nx.is_connected, 2)
@answers(nx.is_weakly_connected, 4)
def is_connected(graph: "Converted") -> bool:
    return not weak_labels(graph).any()


@answers(nx.node_connected_component, 2)
def component_of(graph: "Converted", n: Node) -> set[Node]:
    number, labels = graph.number(n), weak_labels(graph)
    return set(graph.named(np.flatnonzero(labels == labels[number])))


@answers(nx.strongly_connected_components, 12)
def strong_components(graph: "Converted") -> Iterator[set[Node]]:
    """Like NetworkX's, each comes before those that reach it. Programs rely on that."""
    labels = strong_labels(graph)
    sources, targets = labels[graph.sources], labels[graph.targets]
    crosses = sources != targets
    backwards = graph.build(targets[crosses], sources[crosses])
    levels = graph.column(bsp.algorithms.topological_order(backwards)).astype(np.int64)
    return map(set, graph.groups(levels[labels] * graph.count + labels))


@answers(nx.number_strongly_connected_components, 12)
def number_of_strong_components(graph: "Converted") -> int:
    return _count(strong_labels(graph))


@answers(nx.is_strongly_connected, 12)
def is_strongly_connected(graph: "Converted") -> bool:
    return not strong_labels(graph).any()


@answers(nx.attracting_components, 20)
def attracting_components(graph: "Converted") -> Iterator[set[Node]]:
    labels = strong_labels(graph)
    sources = labels[graph.sources]
    is_left = np.zeros(graph.count, bool)
    is_left[sources[sources != labels[graph.targets]]] = True
    groups = zip(np.unique(labels).tolist(), graph.groups(labels), strict=True)
    return (set(nodes) for label, nodes in groups if not is_left[label])


@answers(nx.is_forest, 40)
def is_forest(graph: "Converted") -> bool:
    return len(graph.sources) == graph.count - number_of_components(graph)


@answers(nx.is_tree, 2)
def is_tree(graph: "Converted") -> bool:
    return len(graph.sources) == graph.count - 1 and is_connected(graph)
