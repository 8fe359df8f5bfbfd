"""Measures of the distances between all pairs, none of which holds the distances themselves."""

import math
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

import bsp
from bsp.kernels.types import Array
from bsp.networkx.components import is_connected, is_strongly_connected
from bsp.networkx.dispatch import EACH_NODE, Node, answers
from bsp.networkx.handback import HandBack

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted


def _is_whole(graph: "Converted") -> bool:
    return is_strongly_connected(graph) if graph.directed else is_connected(graph)


def _from_each(graph: "Converted", weight: Any, column: str = "eccentricity") -> Array:
    weights = graph.weights(weight)
    if not _is_whole(graph):
        raise HandBack
    edges = graph.weighted(weights)
    result = bsp.algorithms.eccentricity(edges, weight=edges is not graph.plain and "weight")
    return graph.column(result, column).astype(weights.dtype)


def _nodes_at(graph: "Converted", values: Array, value: Any) -> list[Node]:
    return graph.named(np.flatnonzero(values == value))


@answers(nx.eccentricity, EACH_NODE)
def eccentricity(graph: "Converted", weight: Any) -> dict[Node, float]:
    return graph.by_node(_from_each(graph, weight))


@answers(nx.diameter, EACH_NODE)
def diameter(graph: "Converted", weight: Any) -> Any:
    return _from_each(graph, weight).max().item()


@answers(nx.radius, EACH_NODE)
def radius(graph: "Converted", weight: Any) -> Any:
    return _from_each(graph, weight).min().item()


@answers(nx.periphery, EACH_NODE)
def periphery(graph: "Converted", weight: Any) -> list[Node]:
    return _nodes_at(graph, farthest := _from_each(graph, weight), farthest.max())


@answers(nx.center, EACH_NODE)
def center(graph: "Converted", weight: Any) -> list[Node]:
    if weight is None and not graph.directed and len(graph.sources) < graph.count:
        raise NotImplementedError("NetworkX finds the center of a tree without searches")
    return _nodes_at(graph, farthest := _from_each(graph, weight), farthest.min())


def _total(graph: "Converted", weight: Any) -> float:
    return sum(_from_each(graph, weight, "total_distance").tolist())


@answers(nx.wiener_index, EACH_NODE)
def wiener_index(graph: "Converted", weight: Any) -> float:
    if not _is_whole(graph):
        return math.inf
    return _total(graph, weight) if graph.directed else _total(graph, weight) / 2


@answers(nx.average_shortest_path_length, EACH_NODE)
def average_length(graph: "Converted", weight: Any, method: str | None) -> float:
    methods = None, "unweighted", "dijkstra", "bellman-ford", "floyd-warshall"
    if graph.count == 1 or method not in methods:
        raise HandBack
    pairs = graph.count * (graph.count - 1)
    return _total(graph, None if method == "unweighted" else weight) / pairs


@answers(nx.global_efficiency, EACH_NODE)
def efficiency(graph: "Converted", weight: Any = None) -> float:
    if graph.count == 1:
        raise HandBack
    edges, column = graph.weighed(weight)
    scores = graph.column(bsp.algorithms.harmonic(edges, weight=column, exact=True))
    return float(scores.sum()) / (graph.count * (graph.count - 1))


@answers(nx.harmonic_diameter, EACH_NODE)
def harmonic_diameter(graph: "Converted", weight: Any) -> float:
    return 1 / mean if (mean := efficiency(graph, weight)) else math.inf
