"""The similarity of pairs, and projections of bipartite graphs."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from networkx import bipartite

import bsp
from bsp.networkx.dispatch import Node, answers
from bsp.networkx.handback import HandBack

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted

Pairs = Iterable[tuple[Node, Node]]


def _predicting(theirs: Any, measure: str) -> None:
    @answers(theirs, 50, per_item="ebunch")
    def predict(graph: "Converted", ebunch: Pairs | None) -> Iterator[tuple[Node, Node, float]]:
        if graph.has_loops:
            raise NotImplementedError("NetworkX counts a loop among the neighbours")
        if ebunch is None:
            raise NotImplementedError("NetworkX lists all the pairs without an edge as it goes")
        pairs = list(ebunch)
        try:
            ends = np.array(graph.numbers(chain.from_iterable(pairs)), np.int64).reshape(-1, 2)
        except HandBack:
            missing = next(x for x in chain.from_iterable(pairs) if x not in graph.network)
            raise nx.NodeNotFound(f"Node {missing} not in G.") from None
        scores = np.zeros(len(pairs))
        if pairs:
            result = bsp.algorithms.similarity(graph.plain, measure=measure, pairs=ends)
            scores[np.lexsort(ends.T[::-1])] = result["score"].to_numpy()
        return ((*pair, score) for pair, score in zip(pairs, scores.tolist(), strict=True))


_predicting(nx.jaccard_coefficient, "jaccard")
_predicting(nx.adamic_adar_index, "adamic-adar")
_predicting(nx.resource_allocation_index, "resource-allocation")


def _projected(graph: "Converted", nodes: Collection[Node], measure: str, scale: Any) -> Any:
    """`scale` divides the weights, or is False for none."""
    if not isinstance(nodes, Collection) or not 0 < len(nodes) < graph.count:
        raise HandBack
    sides = np.zeros(graph.count, np.int64)
    sides[graph.numbers(nodes)] = 1
    if (sides[graph.sources] == sides[graph.targets]).any():
        raise NotImplementedError("an edge lies within one side")
    labelled = graph.with_values(graph.plain, side=sides)
    table = bsp.algorithms.projection(labelled, onto="side=1", measure=measure).edges.gather()
    sources, targets, weights = (table[x].to_numpy() for x in ("source", "target", "weight"))
    result, ends = nx.Graph(), (graph.named(sources), graph.named(targets))
    result.graph.update(graph.network.graph)
    result.add_nodes_from(zip(nodes, map(graph.network.nodes.__getitem__, nodes), strict=True))
    if scale is False:
        result.add_edges_from(zip(*ends, strict=True))
    else:
        weights = weights if scale is None else weights / scale
        result.add_weighted_edges_from(zip(*ends, weights.tolist(), strict=True))
    return result


@answers(bipartite.projected_graph, 4, "directed multigraph")  # adding the edges takes the time
def projected(graph: "Converted", nodes: Collection[Node]) -> Any:
    return _projected(graph, nodes, "common", False)


@answers(bipartite.weighted_projected_graph, 100, "directed")
def weighted(graph: "Converted", nodes: Collection[Node], ratio: bool) -> Any:
    return _projected(graph, nodes, "common", graph.count - len(nodes) if ratio else None)


@answers(bipartite.overlap_weighted_projected_graph, 100, "directed")
def overlapping(graph: "Converted", nodes: Collection[Node], jaccard: bool) -> Any:
    return _projected(graph, nodes, "jaccard" if jaccard else "overlap", None)
