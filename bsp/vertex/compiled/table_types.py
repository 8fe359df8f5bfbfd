"""The Numba type of a compiled set, dict, Counter or defaultdict: all are one `Table`.

An empty one has no types yet. So the place that makes it is a `Site`, which widens with each entry
that the code may store, and types are inferred until no site changes.
"""

import itertools
from typing import Any

from numba import types
from numba.extending import lower_cast, models, register_model

from bsp.vertex.compiled.types import ADDRESS, refusal


class EmptyList(types.Opaque):
    """`[]` as a table's value, until something is appended to one."""

    def __init__(self) -> None:
        super().__init__("[]")

    def unify(self, context: Any, other: Any) -> Any:
        return other if isinstance(other, types.List) else None


class Site(types.Opaque):
    """It closes once its function has its types."""

    changes = 0  # of all sites
    _numbers = itertools.count()

    def __init__(self, flavor: str) -> None:
        super().__init__(f"site {next(Site._numbers)}")
        self.flavor, self.is_open = flavor, True
        self.kinds: tuple[Any, Any] = None, None

    def table(self) -> "Table":
        return Table(self.flavor, self.kinds, frozenset([self]))


def _plain(kind: Any) -> Any:
    """The type in which a table keeps such a key or value."""
    kind = kind and types.unliteral(kind)
    if isinstance(kind, types.BaseTuple) and list(map(_plain, kind)) != list(kind):
        return types.BaseTuple.from_types(
            list(map(_plain, kind)), getattr(kind, "instance_class", None)
        )
    if isinstance(kind, types.Integer) and kind.bitwidth < 64:
        return types.int64
    return types.float64 if kind == types.float32 else kind


def _joined(context: Any, old: Any, new: Any) -> Any:
    if old is None or new is None:
        return old or new
    if (both := context.unify_pairs(old, new)) is None:
        raise refusal(f"a set or a dict holds one type, and this has both {old} and {new}")
    return both


class Table(types.IterableType):
    """`kinds` are the types of its keys and of its values, or None while it has none."""

    def __init__(self, flavor: str, kinds: Any, sites: Any, is_shared: bool = False) -> None:
        self.flavor, self.kinds, self.sites, self.is_shared = flavor, kinds, sites, is_shared
        super().__init__(flavor)

    @property
    def key(self) -> Any:
        return self.flavor, self.kinds, self.sites, self.is_shared

    @property
    def mangling_args(self) -> Any:
        return self.flavor, (*filter(None, self.kinds), self._code)

    @property
    def iterator_type(self) -> Any:
        return View(self, "keys").iterator_type

    @property
    def is_stale(self) -> bool:
        return any(site.kinds != self.kinds for site in self.sites)

    def widened(self, context: Any, key: Any, value: Any) -> "Table":
        """Tell its sites of an entry, if all are open."""
        if not all(site.is_open for site in self.sites):
            return self
        kinds = _plain(getattr(key, "type", key) if isinstance(key, types.Optional) else key)
        kinds = kinds, _plain(value)
        for other in (self, *self.sites):
            kinds = tuple(_joined(context, *pair) for pair in zip(other.kinds, kinds, strict=True))
        for site in self.sites:
            Site.changes += site.kinds != kinds
            site.kinds = kinds
        return Table(self.flavor, kinds, self.sites, self.is_shared)

    def unify(self, context: Any, other: Any) -> Any:
        if not isinstance(other, Table) or other.flavor != self.flavor:
            return None
        is_shared = self.is_shared or other.is_shared
        mine, theirs = self.widened(context, *other.kinds), other.widened(context, *self.kinds)
        if mine.kinds != theirs.kinds:
            mine = mine.widened(context, *theirs.kinds)
        if mine.kinds != theirs.kinds:
            return None
        return Table(self.flavor, mine.kinds, self.sites | other.sites, is_shared)

    def filled(self) -> tuple[Any, Any]:
        if self.kinds[0] is None:
            raise refusal(f"nothing is ever put in this {self.flavor}, so its entries have no type")
        return self.kinds  # type: ignore[no-any-return]


class View(types.IterableType):
    """`part` is "keys", "values" or "items"."""

    def __init__(self, table: Table, part: str) -> None:
        self.table, self.part = table, part
        super().__init__(f"{table}.{part}()")

    @property
    def key(self) -> Any:
        return self.table, self.part

    @property
    def mangling_args(self) -> Any:
        return self.part, (self.table,)

    @property
    def iterator_type(self) -> Any:
        return TableIterator(self)

    def unify(self, context: Any, other: Any) -> Any:
        is_alike = isinstance(other, View) and other.part == self.part
        table = is_alike and self.table.unify(context, other.table)
        return View(table, self.part) if table else None


class TableIterator(types.SimpleIteratorType):
    def __init__(self, view: View) -> None:
        key, value = view.table.filled()
        self.view = view
        item = {"keys": key, "values": value}.get(view.part) or types.Tuple([key, value])
        super().__init__(f"iter({view})", item)

    @property
    def key(self) -> Any:
        return self.view

    def unify(self, context: Any, other: Any) -> Any:
        view = isinstance(other, TableIterator) and self.view.unify(context, other.view)
        return TableIterator(view) if view else None


def table_of(kind: Table | View) -> Table:
    return kind.table if isinstance(kind, View) else kind


def is_set(kind: Any) -> bool:
    return isinstance(kind, Table) and kind.flavor == "set"


_HELD = [("owner", types.MemInfoPointer(types.uint8)), ("header", ADDRESS)]
_WALKED = [*_HELD, ("next", types.EphemeralPointer(types.int64)), ("count", types.int64)]
for _type, _members in ((Table, _HELD), (View, _HELD), (TableIterator, _WALKED)):
    register_model(_type)(lambda manager, t, m=_members: models.StructModel(manager, t, m))
    lower_cast(_type, _type)(lambda context, builder, source, target, value: value)
register_model(EmptyList)(models.OpaqueModel)
