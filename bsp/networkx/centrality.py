"""Centralities. Those that iterate take NetworkX's own rounds, and so end where it would."""

from collections.abc import Mapping
from random import Random
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

import bsp
from bsp.errors import InputError
from bsp.kernels.types import Array
from bsp.networkx.dispatch import EACH_NODE, Node, answers
from bsp.networkx.handback import HandBack

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted

Scores = dict[Node, float]
PRECISE = 1e-12  # where NetworkX calls a solver of SciPy, whose rounds cannot be followed


def _converged(graph: "Converted", result: Any, max_iter: int) -> Scores:
    if not result.converged:
        raise nx.PowerIterationFailedConvergence(max_iter)
    return graph.by_node(graph.column(result))


def _with_vectors(
    graph: "Converted", weight: Any, **vectors: Mapping[Node, float] | None
) -> tuple[Any, dict[str, Any]]:
    """A graph with the vectors that are given as properties, and the arguments that name them."""
    edges, column = graph.weighed(weight)
    given = {name: graph.values(x) for name, x in vectors.items() if x is not None}
    if not all(x.any() for x in given.values()):
        raise HandBack
    if any(x.min() < 0 for x in given.values()):
        raise NotImplementedError("bsp takes no negative value for a node")
    edges = graph.with_values(edges, **given) if given else edges
    return edges, {"weight": column} | {name: name for name in given}


def _require_rounds(max_iter: int, tol: float) -> None:
    if max_iter <= 0 or not tol > 0:
        raise HandBack


@answers(nx.pagerank, 25)
def pagerank(
    graph: "Converted", alpha: float, personalization: Any, max_iter: int, tol: float, weight: Any
) -> Scores:
    from bsp.algorithms.pagerank import PageRank
    from bsp.coordinator.job import run

    _require_rounds(max_iter, tol)
    edges, named = _with_vectors(graph, weight, jumps=personalization)
    unaccelerated = PageRank(alpha, named["weight"], None, named.get("jumps"), graph.count * tol)
    return _converged(graph, run(unaccelerated, edges, max_iterations=max_iter), max_iter)


@answers(nx.eigenvector_centrality, 100)
def eigenvector(graph: "Converted", max_iter: int, tol: float, nstart: Any, weight: Any) -> Scores:
    _require_rounds(max_iter, tol)
    edges, named = _with_vectors(graph, weight or None, initial=_whole(graph, nstart))
    result = bsp.algorithms.eigenvector(
        edges, **named, accelerate=False, tolerance=graph.count * tol, max_iterations=max_iter
    )
    return _converged(graph, result, max_iter)


def _whole(graph: "Converted", vector: Any) -> Any:
    if vector is not None and (not isinstance(vector, Mapping) or vector.keys() != {*graph.nodes}):
        raise HandBack
    return vector


@answers(nx.katz_centrality, 100)
def katz(
    graph: "Converted",
    alpha: float,
    beta: Any,
    max_iter: int,
    tol: float,
    nstart: Any,
    normalized: bool,
    weight: Any,
) -> Scores:
    _require_rounds(max_iter, tol)
    beta, bases = (beta, None) if isinstance(beta, int | float) else (1, _whole(graph, beta))
    edges, named = _with_vectors(
        graph, weight, personalization=bases, initial=_whole(graph, nstart)
    )
    named |= {"alpha": alpha, "beta": beta, "normalized": normalized, "accelerate": False}
    try:
        result = bsp.algorithms.katz(
            edges, **named, tolerance=graph.count * tol, max_iterations=max_iter
        )
    except InputError:  # it diverges
        raise HandBack from None
    return _converged(graph, result, max_iter)


@answers(nx.hits, 25)
def hits(graph: "Converted", max_iter: int, tol: float) -> tuple[Scores, Scores]:
    edges, weight = graph.weighed("weight")
    if max_iter <= 0 or graph.count < 2 or not len(graph.sources):
        raise HandBack
    result = bsp.algorithms.hits(edges, weight=weight, tolerance=PRECISE)
    if not result.converged:
        raise NotImplementedError("the two largest singular values are too close")
    hubs, authorities = (graph.column(result, name) for name in ("hub", "authority"))
    return graph.by_node(hubs), graph.by_node(authorities)


@answers(nx.closeness_centrality, EACH_NODE, shortcuts="u")
def closeness(graph: "Converted", u: Node, distance: Any, wf_improved: bool) -> Any:
    edges, weight = graph.weighed(distance)
    number = None if u is None else graph.number(u)
    result = bsp.algorithms.closeness(edges, weight=weight, wf_improved=wf_improved, exact=True)
    scores = graph.column(result)
    return graph.by_node(scores) if number is None else scores[number].item()


@answers(nx.harmonic_centrality, EACH_NODE, shortcuts="nbunch")
def harmonic(graph: "Converted", nbunch: Any, distance: Any, sources: Any) -> Scores:
    edges, weight = graph.weighed(distance)
    wanted, starts = (graph.numbers(graph.network.nbunch_iter(x)) for x in (nbunch, sources))
    scores = np.zeros(graph.count)
    if starts:
        source = None if sources is None else starts
        result = bsp.algorithms.harmonic(edges, weight=weight, source=source, exact=True)
        scores = graph.column(result)
    return graph.by_node(scores, np.array(wanted, int))


def _counted_paths(
    graph: "Converted", algorithm: Any, k: int | None, weight: Any, seed: Random
) -> tuple[Any, list[int]]:
    """The result for the sources that NetworkX would draw, and those."""
    if k is not None and not 0 < k <= graph.count:
        raise HandBack
    edges, column = graph.weighed(weight)
    is_exact = k is None or k == graph.count
    sources = [] if k is None or is_exact else seed.sample(range(graph.count), k)
    chosen = {"samples": graph.count} if is_exact else {"source": sources}
    try:
        return algorithm(edges, weight=column, **chosen), sources
    except InputError as error:  # such as a length of 0
        raise NotImplementedError(str(error)) from None


def _scale(graph: "Converted", ends: int, sources: Any, normalized: bool) -> Any:
    """For sums over pairs of `ends`, of which so many served as sources."""
    both_ways = 1 if graph.directed else 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(both_ways / (ends - 1) if normalized else ends, sources)


@answers(nx.betweenness_centrality, EACH_NODE)
def betweenness(
    graph: "Converted", k: int | None, normalized: bool, weight: Any, seed: Random
) -> Scores:
    if graph.count < 3:
        raise HandBack
    result, drawn = _counted_paths(graph, bsp.algorithms.betweenness, k, weight, seed)
    sources = np.full(graph.count, len(drawn) or graph.count - 1)
    sources[drawn] -= 1  # no node lies between itself and another
    with np.errstate(invalid="ignore"):
        scores = graph.column(result) * _scale(graph, graph.count - 1, sources, normalized)
    return graph.by_node(scores)


@answers(nx.edge_betweenness_centrality, EACH_NODE, "multigraph")
def edge_betweenness(
    graph: "Converted", k: int | None, normalized: bool, weight: Any, seed: Random
) -> dict[tuple[Node, Node], float]:
    if graph.count < 2:
        raise HandBack
    result, drawn = _counted_paths(graph, bsp.algorithms.edge_betweenness, k, weight, seed)
    table, scores = result.gather(), np.zeros(len(graph.sources))
    scores[graph.edge_numbers(table)] = table["betweenness"].to_numpy()
    scores *= _scale(graph, graph.count, len(drawn) or graph.count, normalized)
    return dict(zip(graph.edges(), scores.tolist(), strict=True))


def _degree_shares(graph: "Converted", *ends: Array) -> Scores:
    if graph.count == 1:
        raise HandBack
    degrees = sum(np.bincount(some, minlength=graph.count) for some in ends)
    return graph.by_node(np.multiply(degrees, 1 / (graph.count - 1)))


@answers(nx.degree_centrality, 1)
def degree(graph: "Converted") -> Scores:
    return _degree_shares(graph, graph.sources, graph.targets)


@answers(nx.in_degree_centrality, 1)
def in_degree(graph: "Converted") -> Scores:
    return _degree_shares(graph, graph.targets)


@answers(nx.out_degree_centrality, 1)
def out_degree(graph: "Converted") -> Scores:
    return _degree_shares(graph, graph.sources)
