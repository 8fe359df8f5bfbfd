"""The Numba types of a vertex and of what it holds. Each is a raw pointer or a few words, so
nothing is allocated or counted in the loop."""

from typing import Any

from numba.core import errors, types
from numba.core.typeconv import Conversion
from numba.extending import models, register_model

from bsp.vertex.compiled.forms import Received, Sealed, Viewed, viewed
from bsp.vertex.compiled.frame import Pointer, TextPointer
from bsp.vertex.declared_types import Listed, Records, Struct, Vector
from bsp.vertex.typed_lists import row_class

ADDRESS = types.CPointer(types.uint8)
TEXTS = (types.UnicodeType, types.StringLiteral)
WHOLE = (types.Integer, types.Boolean)
NUMBERS = (*WHOLE, types.Float)
MARK = "\x02"  # opens the words of a refusal, among those that Numba adds


def refusal(cause: str) -> Exception:
    return errors.TypingError(f"{MARK}{cause}{MARK}")  # type: ignore[no-any-return]


class Refused(types.Opaque):
    """A function whose call is refused. Its name is the cause."""


class Key(types.Hashable):
    """An id in the form of its key. Signed ids need no such type: they are their keys."""


class Unsigned(Key):
    """An unsigned 64-bit number. Numba would turn its own into a float beside a signed one."""

    def __init__(self) -> None:
        super().__init__("unsigned id")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, WHOLE) else None

    def unify(self, context: Any, other: Any) -> Any:
        if isinstance(other, types.Float):
            return types.float64
        return self if isinstance(other, WHOLE) else None


class Name(Key):
    """A string id. `names` and `new_ids` are those of the `CodeSpec`."""

    def __init__(self, names: dict[str, int], new_ids: dict[int, int]) -> None:
        self.names, self.new_ids = names, new_ids
        super().__init__("string id")

    @property
    def key(self) -> Any:
        return tuple(self.names.items()), tuple(self.new_ids.items())

    @property
    def mangling_args(self) -> Any:
        return "Name", (self._code,)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, TEXTS) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, TEXTS) else None


class Owned(types.Type):
    """A type that belongs to one `build`, and is told from its kin by `detail`."""

    label = ""

    def __init__(self, build: Any, detail: Any = None) -> None:
        self.build, self.detail = build, detail
        super().__init__(self.label or str(detail))

    @property
    def key(self) -> Any:
        return self.build, self.detail

    @property
    def mangling_args(self) -> Any:
        return type(self).__name__, (self._code,)


class Cursor(Owned):
    """`self`: the address of the frame."""

    label = "Vertex"


class Ref(Owned):
    """A record, in place."""


class RawArray(Owned):
    """An unchecked array of one kind."""


class Edge(Owned):
    """`detail` is the frame's field for its direction."""

    label = "Edge"


class Method(Owned, types.Callable):
    """A bound method. `detail` is its name."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return self.build.call(self.detail, args, kws)[2]

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, signature: Any) -> Any:
        return self


class Span(Owned, types.Sequence):
    """Messages, whose kind is the `detail`; or edges, whose type is."""

    def __init__(self, build: Any, detail: Any) -> None:
        self.dtype = detail if isinstance(detail, Edge) else type_of(build, detail)
        super().__init__(build, detail)
        self.name = "edges" if isinstance(detail, Edge) else "messages"

    @property
    def iterator_type(self) -> Any:
        return SpanIterator(self)


class Neighbors(Span):
    """The far ends of edges."""

    def __init__(self, build: Any, detail: Edge) -> None:
        super().__init__(build, detail)
        self.dtype, self.name = build.id_type, "neighbors"


class Slots(Span):
    """An array of records, in place."""

    def __init__(self, build: Any, detail: Any) -> None:
        super().__init__(build, detail)
        self.name = "array"


class View(Span):
    """A list that is read in place, and cannot be changed. `detail` is the kind of its items."""

    def __init__(self, build: Any, detail: Any) -> None:
        super().__init__(build, detail)
        self.listed = Listed(detail.kind if isinstance(detail, Viewed) else detail)
        self.name = "read-only list"


class Empty(Owned):
    """A `[]` to which nothing is added, so that its items have no type."""

    label = "[]"

    def unify(self, context: Any, other: Any) -> Any:
        return other if isinstance(other, types.List | View) else None

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.List | View) else None


class Row(types.NamedTuple):
    """A record by value, as a list holds it. Beside a tuple, it gives that its names."""

    def __init__(self, build: Any, kind: Struct, parts: tuple[Any, ...]) -> None:
        self.build, self.kind = build, kind
        super().__init__(parts, row_class(kind.names))

    @property
    def key(self) -> Any:
        return self.build, self.kind, self.types

    @property
    def mangling_args(self) -> Any:
        return "Row", (self._code,)

    def can_convert_from(self, context: Any, other: Any) -> Any:
        fits = order_of(self.kind, other) is not None and self == held_type(self.build, self.kind)
        return Conversion.safe if fits else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None


def order_of(kind: Struct, given: Any) -> list[int] | None:
    """Where each of a record's fields is in a tuple or another record, if that has them all."""
    if isinstance(given, Ref):
        names = tuple(name for name, _ in given.detail.fields)
    elif isinstance(given, types.BaseTuple) and len(given) == len(kind.fields):
        names = getattr(given, "fields", kind.names)
    else:
        return None
    if names == row_class(kind.names)._fields:  # which cannot be keywords
        names = kind.names
    return list(map(names.index, kind.names)) if set(names) == set(kind.names) else None


class SpanIterator(types.SimpleIteratorType):
    def __init__(self, span: Span) -> None:
        self.span = span
        super().__init__(f"iter({span})", span.dtype)

    @property
    def key(self) -> Any:
        return self.span


def item_type(build: Any, kind: Any) -> Any:
    """The type of a scalar as it lies in memory."""
    return (
        build.id_type if kind.is_id else getattr(types, kind.dtype.name.replace("bool", "boolean"))
    )


def type_of(build: Any, kind: Any) -> Any:
    """The type that a kind is read as. Numbers widen, as they do into Python's."""
    kind = shown(build, kind)
    if isinstance(kind, Struct | Sealed):
        return Ref(build, kind)
    if isinstance(kind, Viewed):
        return _viewed_type(build, kind.kind)
    if isinstance(kind, Listed):
        return types.List(held_type(build, kind.item))
    if isinstance(kind, Records):
        return Slots(build, kind.item)
    if isinstance(kind, Pointer):
        return RawArray(build, kind.item)
    if isinstance(kind, TextPointer):
        return types.unicode_type
    if isinstance(kind, Vector):
        return types.Array(item_type(build, kind.item), len(kind.shape), "C")
    if kind.is_id:
        return build.id_type
    if kind.dtype.name == "uint64":
        return Unsigned()
    return {"f": types.float64, "b": types.boolean}.get(kind.dtype.kind, types.int64)


def shown(build: Any, kind: Any) -> Any:
    if isinstance(kind, Received):
        return kind.with_views if build.views_mail else kind.kind
    return kind


def held_type(build: Any, kind: Any) -> Any:
    """The type of a list's item."""
    if isinstance(kind, Struct):
        return Row(build, kind, tuple(held_type(build, part) for _, part in kind.fields))
    return type_of(build, kind)


def _viewed_type(build: Any, kind: Any) -> Any:
    if isinstance(kind, Struct):
        return Row(build, kind, tuple(type_of(build, viewed(part)) for _, part in kind.fields))
    if isinstance(kind, Vector):
        return type_of(build, kind).copy(readonly=True)
    return View(build, viewed(kind.item))


def _word_model(numba_type: Any, word: Any) -> None:
    register_model(numba_type)(
        lambda manager, t: models.PrimitiveModel(manager, t, manager[word].get_value_type())
    )


def _struct_model(numba_type: Any, **members: Any) -> None:
    register_model(numba_type)(
        lambda manager, t: models.StructModel(manager, t, [*members.items()])
    )


for _type in (Unsigned, Name):
    _word_model(_type, types.int64)
for _pointer in (Cursor, Ref, RawArray, Method, Empty):
    _word_model(_pointer, ADDRESS)
register_model(Row)(models.TupleModel)
_struct_model(Edge, base=ADDRESS, entry=types.int64)
for _span in (Span, Slots, View, Neighbors):
    _struct_model(_span, base=ADDRESS, start=types.int64, stop=types.int64)
_struct_model(
    SpanIterator, base=ADDRESS, next=types.EphemeralPointer(types.int64), stop=types.int64
)
