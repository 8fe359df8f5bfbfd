"""Which calls of NetworkX bsp answers, and which of them repay the conversion."""

import inspect
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from operator import length_hint
from typing import Any, TypeVar

import networkx as nx

from bsp.networkx.handback import HandBack

F = TypeVar("F", bound=Callable[..., Any])
Node = Hashable
Arguments = Mapping[str, Any]

# A *step* is a bare loop's visit to one entry of the adjacency, and a *pass* visits them all.
CONVERSION_PASSES = 4  # with the building of the result
LEAST_STEPS = 2_000_000  # that a call must save, about 0.1 s, since bsp takes some time to load
EACH_NODE = 0  # as `passes`: NetworkX searches from every node
PROBED_SHARE = 20  # a search that ends within so small a part of the nodes is NetworkX's

ANSWERS: dict[str, "Answer"] = {}
_turn = threading.RLock()  # a job takes all the cores, and jobs share a graph's indexes


@dataclass
class Answer:
    """`ours` takes the converted graph, and then those of NetworkX's parameters that it honours.

    `passes` is about what NetworkX needs. Any parameter in `shortcuts` lets it end early. With
    `per_item`, it makes those passes only if that parameter has an item for each edge.
    """

    theirs: Any
    ours: Callable[..., Any]
    passes: float
    refuses: tuple[str, ...]
    shortcuts: tuple[str, ...]
    per_item: str

    def __post_init__(self) -> None:
        self.signature = inspect.signature(self.theirs)
        ours = inspect.getfullargspec(self.ours)
        theirs = list(self.signature.parameters)[1:-2]  # but the graph, and those for backends
        self.honoured = [name for name in theirs if ours.varkw or name in ours.args]

    def _bound(self, args: tuple[Any, ...], kwargs: Arguments) -> tuple[Any, dict[str, Any]]:
        bound = self.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        network, *names = bound.arguments
        return bound.arguments[network], {name: bound.arguments[name] for name in names}

    def can_run(self, args: tuple[Any, ...], kwargs: Arguments) -> bool | str:
        network, given = self._bound(args, kwargs)
        if not isinstance(network, nx.Graph):
            return "it takes a NetworkX graph"
        for kind in self.refuses:
            if getattr(network, f"is_{kind}")():
                return f"its answer differs on a {kind.removesuffix('graph')} graph"
        for name, value in given.items():
            if name in self.honoured:
                if name in ("weight", "distance") and callable(value):
                    return "it takes no function as a weight"
            elif not _is_default(value, self.signature.parameters[name]):
                return f"it has no parameter {name}"
        return True

    def should_run(self, args: tuple[Any, ...], kwargs: Arguments) -> bool | str:
        """Only the graph and the arguments decide, so that equal calls get equal answers."""
        network, given = self._bound(args, kwargs)
        if any(given.get(name) is not None for name in self.shortcuts):
            return "NetworkX visits only a part of the graph"
        if 0 < self.passes <= CONVERSION_PASSES:
            return "NetworkX needs no longer than the conversion"
        if (start := given.get("source")) is not None and not _reaches_far(network, start):
            return "the search reaches little of the graph"
        steps = len(network) + sum(len(row) for _, row in network.adjacency())
        passes = self.passes or 2 * (given.get("k") or len(network))
        if self.per_item:
            passes *= length_hint(given[self.per_item]) / max(steps, 1)
        return (passes - CONVERSION_PASSES) * steps >= LEAST_STEPS or "the job is too small"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from bsp.networkx.converted import converted

        network, given = self._bound(args, kwargs)
        try:
            if not network and "networkx" in self.theirs.backends:
                raise HandBack  # or each function has its own convention
            with _turn:
                return self.ours(converted(network), **{x: given[x] for x in self.honoured})
        except HandBack:
            pass
        return self.theirs(*args, **kwargs, backend="networkx")


def _is_default(value: object, parameter: inspect.Parameter) -> bool:
    if parameter.kind is parameter.VAR_KEYWORD:
        return not value
    return isinstance(value, str | int | float | None) and value == parameter.default


def _reaches_far(network: Any, start: Node) -> bool:
    if start not in network:
        return False
    enough = len(network) // PROBED_SHARE
    return len(list(islice(nx.bfs_edges(network, start, backend="networkx"), enough))) == enough


def answers(
    theirs: Any, passes: float, refuses: str = "", shortcuts: str = "", per_item: str = ""
) -> Callable[[F], F]:
    """Register a function. `refuses` may name "directed" and "multigraph"."""

    def register(ours: F) -> F:
        ANSWERS[theirs.name] = Answer(
            theirs, ours, passes, tuple(refuses.split()), tuple(shortcuts.split()), per_item
        )
        return ours

    return register


def one_at_a_time(work: Callable[[Node], Any], nodes: list[Node]) -> Iterator[tuple[Node, Any]]:
    """For NetworkX's iterators of pairs, which work only when they are asked."""
    for node in nodes:
        with _turn:
            found = work(node)
        yield node, found
