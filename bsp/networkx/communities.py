"""Communities. A seed repeats bsp's answer, which is another than NetworkX draws with that seed."""

from collections.abc import Iterable, Iterator
from itertools import chain
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np
from networkx import community

import bsp
from bsp.networkx.dispatch import Node, answers
from bsp.networkx.handback import HandBack

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted

Partition = list[set[Node]]


def _run(graph: "Converted", algorithm: Any, weight: Any, seed: Random, **settings: Any) -> Any:
    edges, column = graph.weighed(weight)
    return algorithm(edges, weight=column, seed=seed.getrandbits(32), **settings)


def _partition(graph: "Converted", result: Any, column: str = "label") -> Partition:
    return list(map(set, graph.groups(graph.column(result, column))))


def _require_resolution(resolution: float) -> None:
    if not resolution > 0:
        raise NotImplementedError("bsp takes a resolution above 0")


@answers(community.louvain_communities, 300, "directed")
def louvain(graph: "Converted", weight: Any, resolution: float, seed: Random) -> Partition:
    _require_resolution(resolution)
    result = _run(graph, bsp.algorithms.louvain, weight, seed, resolution=resolution)
    return _partition(graph, result)


@answers(community.leiden_partitions, 300)
def leiden_levels(
    graph: "Converted", weight: Any, resolution: float, seed: Random
) -> Iterator[Partition]:
    _require_resolution(resolution)
    result = _run(graph, bsp.algorithms.leiden, weight, seed, resolution=resolution, levels=True)
    return (_partition(graph, result, name) for name in result.columns[2:] or ["label"])


@answers(community.leiden_communities, 300)
def leiden(
    graph: "Converted", weight: Any, resolution: float, max_level: int | None, seed: Random
) -> Partition:
    if max_level is not None and max_level <= 0:
        raise ValueError("max_level argument must be a positive integer or None")
    return list(leiden_levels(graph, weight, resolution, seed))[:max_level][-1]


@answers(community.asyn_lpa_communities, 100, "directed multigraph")
def label_propagation(graph: "Converted", weight: Any, seed: Random) -> Iterator[set[Node]]:
    if graph.has_loops:
        raise NotImplementedError("in NetworkX a loop lets a node vote for itself")
    return iter(_partition(graph, _run(graph, bsp.algorithms.label_propagation, weight, seed)))


@answers(community.modularity, 25)
def modularity(
    graph: "Converted", communities: Iterable[Iterable[Node]], weight: Any, resolution: float
) -> float:
    _require_resolution(resolution)
    weights = graph.weights(weight)
    if not weights.any():
        raise HandBack
    groups = [list(nodes) for nodes in communities]  # they may come from an iterator
    members = list(chain.from_iterable(groups))
    if len(members) != graph.count or {*members} != {*graph.nodes}:
        raise community.quality.NotAPartition(graph.network, groups)
    labels = np.empty(graph.count, np.int64)
    labels[graph.numbers(members)] = np.arange(len(groups)).repeat(list(map(len, groups)))
    edges = graph.weighted(weights)
    column = edges is not graph.plain and "weight"
    labelled = graph.with_values(edges, label=labels)
    return bsp.algorithms.modularity(labelled, "label", weight=column, resolution=resolution)
