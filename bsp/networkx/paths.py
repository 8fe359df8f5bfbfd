"""Shortest paths. Of several that are equally short, NetworkX and bsp may give different ones."""

from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

import bsp
from bsp.errors import NegativeCycleError
from bsp.networkx.dispatch import Node, answers, one_at_a_time
from bsp.networkx.handback import HandBack

if TYPE_CHECKING:
    from bsp.networkx.converted import Converted

LENGTHS, PATHS, BOTH = "lengths", "paths", "both"


class Searches:
    """By hops if `weight` is None. Only Bellman-Ford is `signed`."""

    def __init__(
        self, graph: "Converted", weight: Any, signed: bool = False, backwards: bool = False
    ) -> None:
        weights = graph.weights(weight, -np.inf if signed else 0)
        self.graph, self.dtype, self.edges = graph, weights.dtype, graph.weighted(weights)
        self.is_plain = self.edges is graph.plain
        if backwards and graph.directed:
            self.edges = self.edges.reverse()

    def run(self, sources: Collection[Node]) -> Any:
        if not (numbers := self.graph.numbers(sources)):
            raise HandBack
        if self.is_plain:
            return bsp.algorithms.bfs(self.edges, numbers)
        return bsp.algorithms.bellman_ford(self.edges, numbers, weight="weight")

    def find(
        self, wanted: str, sources: Collection[Node], target: Node = None, cutoff: Any = None
    ) -> Any:
        graph, end = self.graph, None if target is None else self.graph.number(target)
        try:
            table = self.run(sources).gather()
        except NegativeCycleError:
            raise nx.NetworkXUnbounded("Negative cycle detected.") from None
        distances, parents = table["distance"].to_numpy(), table["parent"].fill_null(-1).to_numpy()
        is_near = np.isfinite(distances)
        if cutoff is not None:
            is_near &= distances <= max(cutoff, 0)
        distances = np.where(is_near, distances, 0).astype(self.dtype)
        if end is None:
            near = np.flatnonzero(is_near)
            near = near[np.argsort(distances[near], kind="stable")]
            lengths = graph.by_node(distances, near)
            paths = wanted != LENGTHS and _all_paths(graph.nodes, parents.tolist(), near.tolist())
        elif is_near[end]:
            lengths, stops = distances[end].item(), [end]
            while parents[stops[-1]] >= 0:
                stops.append(parents[stops[-1]])
            paths = graph.named(np.array(stops[::-1]))  # type: ignore[assignment]
        else:
            raise nx.NetworkXNoPath(f"No path to {target}.")
        return {LENGTHS: lengths, PATHS: paths, BOTH: (lengths, paths)}[wanted]

    def from_each(self, wanted: str, cutoff: Any = None) -> Iterator[tuple[Node, Any]]:
        return one_at_a_time(lambda node: self.find(wanted, [node], None, cutoff), self.graph.nodes)


def _all_paths(nodes: list[Node], parents: list[int], near: list[int]) -> dict[Node, list[Node]]:
    paths: dict[int, list[Node]] = {-1: []}
    for end in near:
        waiting = [end]  # a parent comes later than its child over a length of 0 or less
        while parents[waiting[-1]] not in paths:
            waiting.append(parents[waiting[-1]])
        for number in reversed(waiting):
            paths[number] = [*paths[parents[number]], nodes[number]]
    return {nodes[number]: paths[number] for number in near}


def _hops(cutoff: Any) -> Any:
    """NetworkX takes another hop while it is below the cutoff."""
    return None if cutoff is None else np.ceil(cutoff)


def _turned(paths: Any) -> dict[Node, list[Node]]:
    return {node: path[::-1] for node, path in paths.items()}


def _by_hops(
    wanted: str, single_source: Any, single_target: Any, all_pairs: Any, any_: Any
) -> None:
    turn: Callable[[Any], Any] = _turned if wanted == PATHS else lambda lengths: lengths

    @answers(single_source, 3, shortcuts="cutoff")
    def from_one(graph: "Converted", source: Node, cutoff: Any) -> Any:
        return Searches(graph, None).find(wanted, [source], None, _hops(cutoff))

    @answers(single_target, 3)
    def to_one(graph: "Converted", target: Node, cutoff: Any) -> Any:
        searches = Searches(graph, None, backwards=True)
        return turn(searches.find(wanted, [target], None, _hops(cutoff)))

    @answers(all_pairs, 3)  # each of its searches must repay a call of its own
    def from_each(graph: "Converted", cutoff: Any) -> Any:
        return Searches(graph, None).from_each(wanted, _hops(cutoff))

    @answers(any_, 1)  # NetworkX's passes the call on, and that one is weighed
    def between(graph: "Converted", source: Node, target: Node, weight: Any, method: str) -> Any:
        if method not in ("dijkstra", "bellman-ford"):
            raise HandBack
        backwards = source is None and target is not None
        searches = Searches(graph, weight, method == "bellman-ford", backwards)
        if backwards:
            return turn(searches.find(wanted, [target]))
        if source is None:
            return searches.from_each(wanted)
        return searches.find(wanted, [source], target)


def _by_weight(name: str, signed: bool, passes: int) -> None:
    """NetworkX names these by a rule, and each has some of the same parameters."""

    def answer(theirs: Any, wanted: str) -> None:
        def ours(graph: "Converted", **given: Any) -> Any:
            searches, cutoff = Searches(graph, given["weight"], signed), given.get("cutoff")
            if "all_pairs" in theirs.name:
                return searches.from_each(wanted, cutoff)
            sources = given["sources"] if "sources" in given else [given["source"]]
            if not isinstance(sources, Collection):
                raise HandBack
            if given.get("target") in [*sources]:
                raise HandBack  # no search is needed, even beside a negative cycle
            return searches.find(wanted, sources, given.get("target"), cutoff)

        answers(theirs, passes, shortcuts="" if signed else "cutoff target")(ours)

    for start in ("", "single_source_", "multi_source_", "all_pairs_"):
        for end, wanted in (("", BOTH), ("_path", PATHS), ("_path_length", LENGTHS)):
            if theirs := getattr(nx, f"{start}{name}{end}", None):
                answer(theirs, wanted)


_by_hops(
    LENGTHS,
    nx.single_source_shortest_path_length,
    nx.single_target_shortest_path_length,
    nx.all_pairs_shortest_path_length,
    nx.shortest_path_length,
)
_by_hops(
    PATHS,
    nx.single_source_shortest_path,
    nx.single_target_shortest_path,
    nx.all_pairs_shortest_path,
    nx.shortest_path,
)
_by_weight("dijkstra", False, 12)
_by_weight("bellman_ford", True, 30)


@answers(nx.negative_edge_cycle, 30)
def has_negative_cycle(graph: "Converted", weight: Any, heuristic: bool) -> bool:
    try:
        Searches(graph, weight, signed=True).run(graph.nodes)
    except NegativeCycleError:
        return True
    return False


def _hops_from(graph: "Converted", source: Node, backwards: bool = False) -> Any:
    return graph.column(Searches(graph, None, backwards=backwards).run([source]))


@answers(nx.descendants, 3)
def descendants(graph: "Converted", source: Node, backwards: bool = False) -> set[Node]:
    hops = _hops_from(graph, source, backwards)
    return set(graph.named(np.flatnonzero(np.isfinite(hops) & (hops > 0))))


@answers(nx.ancestors, 3)
def ancestors(graph: "Converted", source: Node) -> set[Node]:
    return descendants(graph, source, backwards=True)


@answers(nx.descendants_at_distance, 1)
def at_distance(graph: "Converted", source: Node, distance: int) -> set[Node]:
    hops = _hops_from(graph, source)
    return set(graph.named(np.flatnonzero(np.isfinite(hops) & (hops == distance))))


@answers(nx.has_path, 1)
def has_path(graph: "Converted", source: Node, target: Node) -> bool:
    return bool(np.isfinite(_hops_from(graph, source)[graph.number(target)]))
