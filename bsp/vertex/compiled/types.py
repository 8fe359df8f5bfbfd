"""The Numba types of a vertex and of what it holds. Each is a raw pointer or a few words, so
nothing is allocated or counted in the loop."""

from typing import Any

from numba.core import errors, types
from numba.core.typeconv import Conversion
from numba.extending import models, register_model

from bsp.vertex.compiled.frame import Pointer, TextPointer
from bsp.vertex.declared_types import Struct, Vector

ADDRESS = types.CPointer(types.uint8)
TEXTS = (types.UnicodeType, types.StringLiteral)
WHOLE = (types.Integer, types.Boolean)
NUMBERS = (*WHOLE, types.Float)
MARK = "\x02"  # opens the words of a refusal, among those that Numba adds


def refusal(cause: str) -> Exception:
    return errors.TypingError(f"{MARK}{cause}{MARK}")  # type: ignore[no-any-return]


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
    if isinstance(kind, Struct):
        return Ref(build, kind)
    if isinstance(kind, Pointer):
        return RawArray(build, kind.item)
    if isinstance(kind, TextPointer):
        return types.unicode_type
    if isinstance(kind, Vector):
        return types.Array(item_type(build, kind.item), 1, "C")
    if kind.is_id:
        return build.id_type
    if kind.dtype.name == "uint64":
        return Unsigned()
    return {"f": types.float64, "b": types.boolean}.get(kind.dtype.kind, types.int64)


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
for _pointer in (Cursor, Ref, RawArray, Method):
    _word_model(_pointer, ADDRESS)
_struct_model(Edge, base=ADDRESS, entry=types.int64)
for _span in (Span, Neighbors):
    _struct_model(_span, base=ADDRESS, start=types.int64, stop=types.int64)
_struct_model(
    SpanIterator, base=ADDRESS, next=types.EphemeralPointer(types.int64), stop=types.int64
)
