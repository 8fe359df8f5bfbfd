"""Ids as a program sees them, and the keys that the engine routes by."""

from typing import Any, Literal

import numpy as np
import polars as pl

from bsp.graph.data import GraphData
from bsp.kernels.types import Keys
from bsp.partition.adjacency.growing import CODES, GrowingDictionary
from bsp.tables.ids import TOP_BIT, IdSpace

Flavor = Literal["signed", "unsigned", "string"]


class Id:
    """The declared type of a value, a field or a message that holds a vertex's id.

    It stands for whatever type the graph's ids have, and is the only type that holds a string id.

    Example:
        >>> class Root(bsp.Vertex):
        ...     value_type = bsp.Id
        ...     def compute(self, messages):
        ...         self.vote_to_halt()
        >>> bsp.run(Root, bsp.from_edges([("ann", "bo")]), interpret=True).to_dict()
        {'ann': 'ann', 'bo': 'bo'}
    """

    __module__ = "bsp"  # for pickles


class Ids:
    """Strings that the graph lacks get the keys after its own, alike on every rank."""

    def __init__(self, graph: GraphData) -> None:
        self.comm, self._graph = graph.comm, graph
        self.flavor: Flavor = "unsigned" if graph.ids.unsigned else "signed"
        if graph.ids.names is not None:
            self.flavor = "string"
        self.new_names: list[str] = []
        is_growing = isinstance(graph.ids.names, GrowingDictionary)
        self._first_new = CODES if is_growing else len(graph.ids.names or ())
        self._name_of: dict[int, str] = {}
        self._key_of: dict[str, int] = {}

    @property
    def space(self) -> IdSpace:
        return self._graph.ids

    def forget_new_names(self) -> None:
        """Before a stream's graph gains ids, which may be among them."""
        for key, name in enumerate(self.new_names, self._first_new):
            del self._name_of[key], self._key_of[name]
        self.new_names = []

    def checked(self, value: Any) -> int | str:
        if self.flavor == "string":
            if isinstance(value, str):
                return str(value)
        elif isinstance(value, int | np.integer):
            low = 0 if self.flavor == "unsigned" else -(2**63)
            if low <= int(value) < low + 2**64:
                return int(value)
        wanted = "strings" if self.flavor == "string" else f"{self.flavor} 64-bit integers"
        raise TypeError(f"{value!r} is not an id: this graph's ids are {wanted}")

    def to_keys(self, ids: list[Any]) -> Keys:
        """Collective. The keys of checked ids."""
        if self.flavor != "string":
            return self.space.integer_keys(pl.Series(ids, dtype=self.space.dtype))
        new_ids = sorted(set(ids).difference(self._key_of))
        if self.comm.total(len(new_ids)):
            keys, known = self.space.to_keys(pl.Series(new_ids, dtype=pl.String))
            names = np.array(new_ids, object)
            self._remember(keys[known].tolist(), names[known].tolist())
            self.add_names(sorted(set().union(*self.comm.gather(names[~known].tolist()))))
        return np.fromiter(map(self._key_of.__getitem__, ids), np.int64, len(ids))

    def known_key(self, value: Any) -> int | None:
        """The key of an id. That of a string is known if `to_list` can give the string."""
        id = self.checked(value)
        if isinstance(id, str):
            return self._key_of.get(id)
        return id - 2**63 if self.flavor == "unsigned" else id

    def adopt(self, strings: list[str]) -> dict[str, int]:
        """Collective. The keys of the strings, if ids are such."""
        if self.flavor != "string":
            return {}
        return dict(zip(strings, self.to_keys(strings).tolist(), strict=True))

    def places_of_new_names(self) -> dict[int, int]:
        """Collective. By each new name's key, how many of the graph's ids sort before it."""
        if self.space.names is None or not self.new_names:
            return {}
        before = self.space.names.shard.search_sorted(pl.Series(self.new_names))
        return dict(enumerate(self.comm.totals(before.to_list()), self._first_new))

    def add_names(self, names: list[str]) -> None:
        first = self._first_new + len(self.new_names)
        self._remember(list(range(first, first + len(names))), names)
        self.new_names += names

    def to_series(self, keys: Keys) -> pl.Series:
        """Collective."""
        if not self.new_names:
            return self.space.to_ids(pl.Series(keys, dtype=pl.Int64))
        is_new = keys >= self._first_new
        names = self.space.to_ids(pl.Series(np.where(is_new, -1, keys)))
        added = pl.Series(self.new_names).gather(keys[is_new] - self._first_new)
        return names.scatter(np.flatnonzero(is_new), added)

    def learn(self, keys: Keys) -> None:
        """Collective. Make these keys known to `to_list`."""
        if self.flavor == "string":
            keys = np.unique(keys)
            self._remember(keys.tolist(), self.to_series(keys).to_list())

    def to_list(self, keys: Keys) -> list[Any]:
        if self.flavor == "string":
            return list(map(self._name_of.__getitem__, keys.tolist()))
        numbers = keys.view(np.uint64) ^ TOP_BIT if self.flavor == "unsigned" else keys
        return numbers.tolist()  # type: ignore[no-any-return]

    def _remember(self, keys: list[int], names: list[str]) -> None:
        self._name_of.update(zip(keys, names, strict=True))
        self._key_of.update(zip(names, keys, strict=True))
