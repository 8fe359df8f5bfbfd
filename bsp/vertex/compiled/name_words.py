"""The 64 bits that `hash64` takes for each string id that a rank's vertices can meet.

A plain function has no frame, so it reaches them through a symbol of the process.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from llvmlite import binding

from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import hashed_runs
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.exchange.strings import Strings
from bsp.vertex import lists
from bsp.vertex.declared_types import Listed, Scalar, Struct
from bsp.vertex.ids import Ids
from bsp.vertex.topology import Fixed, Topology

SYMBOL = "bsp_name_words"
_addresses = np.zeros(2, np.int64)
binding.add_symbol(SYMBOL, _addresses.ctypes.data)


def ids_in(kind: Any, array: Array) -> Iterator[Keys]:
    """An array for each place in the type that holds ids."""
    if not kind.has_ids:
        return
    if isinstance(kind, Scalar):
        yield array
    elif isinstance(kind, Struct):
        for name, part in kind.fields:
            yield from ids_in(part, array[name])
    else:
        items = lists.items_of(array) if isinstance(kind, Listed) else array["items"].reshape(-1)
        yield from ids_in(kind.item, items)


class NameWords:
    """A table is a count, so many keys in rising order, and their words. Methods are collective.

    The lasting table has the ids in the code, and the slots of a fixed graph. The passing one has
    any others that one superstep meets, unless the first `is_whole`.
    """

    def __init__(self, topology: Topology, ids: Ids) -> None:
        self.topology, self.ids, self._is_fixed = topology, ids, isinstance(topology, Fixed)
        self.is_whole = self._is_fixed and ids.comm.size == 1
        keys = np.fromiter(ids.adopt(topology.declaration.strings()).values(), np.int64)
        if self.is_whole:
            keys = np.arange(len(ids.space.names or ()) + len(ids.new_names))
        elif self._is_fixed:
            keys = np.concatenate([keys, topology.keys])
        self._lasting = self._table_of(np.sort(keys))
        self.forget()

    def _table_of(self, keys: Keys) -> Keys:
        text = Strings.of(self.ids.to_series(keys))
        words = hashed_runs(text.text, text.lengths().astype(np.uint32))
        return np.concatenate([[len(keys)], keys, words], dtype=np.int64)

    def forget(self) -> None:
        self._passing = np.zeros(1, np.int64)

    def learn(self, found: Iterable[Keys]) -> None:
        """Add these ids, and point the compiled code to the tables."""
        if not self.is_whole and (parts := list(found)):
            keys = np.sort(arrays.numbered(np.concatenate(parts))[0].keys())
            keys = _absent(_absent(keys, self._lasting), self._passing)
            if self.ids.comm.total(len(keys)):
                old, new = (x[1:].reshape(2, -1) for x in (self._passing, self._table_of(keys)))
                merged = np.insert(old, old[0].searchsorted(keys), new, axis=1)
                self._passing = np.append(merged.shape[1], merged)
        _addresses[:] = self._lasting.ctypes.data, self._passing.ctypes.data

    def held_by(self, vertices: Locals) -> Iterator[Keys]:
        """The ids in the vertices and their edges."""
        topology, declared = self.topology, self.topology.declaration
        if not self._is_fixed:
            yield topology.keys[vertices]
        kinds: dict[str, Any] = {"value": declared.value} | declared.vertex_kinds
        yield from _of_columns(topology.columns, kinds, vertices)
        kinds = {"value": declared.edge_value} | declared.edge_kinds
        has_ids = not self._is_fixed or any(kind and kind.has_ids for kind in kinds.values())
        for edges in topology.edges.values() if declared.lists_edges and has_ids else ():
            entries, _ = edges.entries(vertices)
            yield topology.far_keys(edges, entries)
            yield from _of_columns(edges.columns, kinds, entries)


def _of_columns(columns: dict[str, Array], kinds: dict[str, Any], rows: Array) -> Iterator[Keys]:
    for name, kind in kinds.items():
        if name in columns and kind.has_ids:
            yield from ids_in(kind, columns[name][rows])


def _absent(keys: Keys, table: Keys) -> Keys:
    known = table[1 : 1 + table[0]]
    return keys[known.searchsorted(keys) == known.searchsorted(keys, "right")]  # type: ignore[no-any-return]
