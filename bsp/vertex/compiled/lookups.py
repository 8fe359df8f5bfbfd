"""The compiled twins of the methods of `Lookups`."""

from typing import Any

from bsp.vertex.compiled.keys import key_of
from bsp.vertex.lookups import NO_EDGE


def _key(self: Any, id: Any) -> Any:
    self._run.sought = id  # which checks that it is an id
    return key_of(self._run.sought)


def _first_from(neighbors: Any, key: int) -> int:
    """The place of the first neighbour whose key is not below this one."""
    low, high = 0, len(neighbors)
    while low < high:
        middle = (low + high) >> 1
        if key_of(neighbors[middle]) < key:
            low = middle + 1
        else:
            high = middle
    return low


def _place_of(self: Any, id: Any) -> int:
    """That of the first out-edge to the id, or -1."""
    key, neighbors = _key(self, id), self._neighbors
    place = _first_from(neighbors, key)
    return place if place < len(neighbors) and key_of(neighbors[place]) == key else -1


def has_edge(self: Any, id: Any) -> bool:
    return _place_of(self, id) >= 0


def edge_to(self: Any, id: Any) -> Any:
    place = _place_of(self, id)
    if place < 0:
        raise LookupError(NO_EDGE)
    return self.edges[place]


METHODS: dict[str, Any] = {f.__name__: f for f in (has_edge, edge_to)}
