"""The compiled twins of the methods of `Lookups`."""

from typing import Any

from bsp.vertex.compiled.keys import key_of
from bsp.vertex.compiled.merging import prefetch
from bsp.vertex.compiled.primitives import append, span
from bsp.vertex.lookups import NO_EDGE, NOT_ASKED

AHEAD = 40  # requests, whose answer is fetched from memory meanwhile


def _key(self: Any, id: Any) -> Any:
    self._run.sought = id  # which checks that it is an id
    return key_of(self._run.sought)


def first_from(ids: Any, key: int) -> int:
    """The place of the first id whose key is not below this one."""
    low, high = 0, len(ids)
    while low < high:
        middle = (low + high) >> 1
        if key_of(ids[middle]) < key:
            low = middle + 1
        else:
            high = middle
    return low


def _place_of(self: Any, id: Any) -> int:
    """That of the first out-edge to the id, or -1."""
    key, neighbors = _key(self, id), self._neighbors
    place = first_from(neighbors, key)
    return place if place < len(neighbors) and key_of(neighbors[place]) == key else -1


def has_edge(self: Any, id: Any) -> bool:
    return _place_of(self, id) >= 0


def edge_to(self: Any, id: Any) -> Any:
    place = _place_of(self, id)
    if place < 0:
        raise LookupError(NO_EDGE)
    return self.edges[place]


def request(self: Any, id: Any) -> None:
    run, key = self._run, _key(self, id)
    append(run.asks, 0, 0, run.grow)[0].key = key
    run.vertices._asks[run.vertex] += 1


def response(self: Any, id: Any) -> Any:
    run, key = self._run, _key(self, id)
    start, stop = run.vertices._asked_from[run.vertex], run.vertices._asked_to[run.vertex]
    found = run.next_answer  # most vertices read in the order of their edges
    if not (start <= found < stop and run.asked[found] == key):
        found = start + first_from(span(run.asked, start, stop - start), key)
        if found == stop or run.asked[found] != key:
            raise LookupError(NOT_ASKED)
    run.next_answer = found + 1
    prefetch(run.answers, run.places[min(found + AHEAD, run.last_answer)])
    return run.answers[run.places[found]]


METHODS: dict[str, Any] = {f.__name__: f for f in (has_edge, edge_to, request, response)}
