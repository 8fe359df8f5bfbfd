"""Triangles and cores. On a directed graph NetworkX counts both in ways of its own."""

from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

import bsp
from bsp.kernels.types import Array
from bsp.networkx.dispatch import Node, answers
from bsp.networkx.handback import HandBack

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted

NOT_SIMPLE = "directed multigraph"


def _triangles(graph: "Converted") -> Array:
    return graph.column(bsp.algorithms.triangles(graph.plain))


def _clustering(graph: "Converted") -> Array:
    return graph.column(bsp.algorithms.clustering(graph.plain))


def _of_some(graph: "Converted", values: Array, nodes: Any) -> Any:
    if nodes is None:
        return graph.by_node(values)
    if nodes in graph.network:
        return values[graph.number(nodes)].item()
    return graph.by_node(values, np.array(graph.numbers(graph.network.nbunch_iter(nodes)), int))


@answers(nx.triangles, 15, "multigraph", shortcuts="nodes")
def triangles(graph: "Converted", nodes: Any) -> Any:
    return _of_some(graph, _triangles(graph), nodes)


@answers(nx.clustering, 60, NOT_SIMPLE, shortcuts="nodes")
def clustering(graph: "Converted", nodes: Any) -> Any:
    return _of_some(graph, _clustering(graph), nodes)


@answers(nx.average_clustering, 60, NOT_SIMPLE, shortcuts="nodes")
def average_clustering(graph: "Converted", nodes: Any, count_zeros: bool) -> float:
    values = clustering(graph, nodes).values()
    counted = values if count_zeros else list(filter(None, values))
    return sum(counted) / len(counted)


@answers(nx.transitivity, 60, NOT_SIMPLE)
def transitivity(graph: "Converted") -> float:
    ends = np.r_[graph.sources, graph.targets][np.tile(graph.sources != graph.targets, 2)]
    degrees, closed = np.bincount(ends), 2 * int(_triangles(graph).sum())
    return closed and closed / int((degrees * (degrees - 1)).sum())


def _cores(graph: "Converted") -> Array:
    if graph.has_loops:
        raise HandBack
    if graph.directed and graph.plain.data.view("both").repeats[0]:
        raise NotImplementedError("NetworkX counts an edge each way as two neighbours")
    return graph.column(bsp.algorithms.k_core(graph.plain))


def _subgraph(graph: "Converted", is_kept: Array) -> Any:
    return graph.network.subgraph(graph.named(np.flatnonzero(is_kept))).copy()


@answers(nx.core_number, 20)
def core_number(graph: "Converted") -> dict[Node, int]:
    return graph.by_node(_cores(graph))


@answers(nx.k_core, 20)
def k_core(graph: "Converted", k: int | None) -> Any:
    cores = _cores(graph)
    return _subgraph(graph, cores >= (cores.max() if k is None else k))


@answers(nx.k_shell, 20)
def k_shell(graph: "Converted", k: int | None) -> Any:
    cores = _cores(graph)
    return _subgraph(graph, cores == (cores.max() if k is None else k))


@answers(nx.k_crust, 20)
def k_crust(graph: "Converted", k: int | None) -> Any:
    cores = _cores(graph)
    return _subgraph(graph, cores <= (cores.max() - 1 if k is None else k))


@answers(nx.k_corona, 20, "directed")
def k_corona(graph: "Converted", k: int) -> Any:
    cores, ends = _cores(graph), np.array([graph.sources, graph.targets])
    inside = ends[:, (cores[ends] >= k).all(axis=0)]
    return _subgraph(graph, (cores == k) & (np.bincount(inside.ravel(), None, graph.count) == k))
