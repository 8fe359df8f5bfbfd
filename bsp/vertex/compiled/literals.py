"""What `displays.py` puts for `[]` where a declared list is wanted, and for a record on the right
of `a, b = ...`."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.types import Ref, type_of


@intrinsic
def empty(_: Any, kind: Any) -> Any:
    return kind.instance_type(kind), lambda context, *_: context.get_dummy_value()


@intrinsic(prefer_literal=True)
def unpacked(typing: Any, given: Any) -> Any:
    """A record's fields as a tuple. Anything else stays itself."""
    result = given
    if isinstance(given, Ref):
        parts = [type_of(given.build, kind) for _, kind in given.detail.fields]
        result = types.Tuple.from_types(parts)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if not isinstance(given, Ref):
            context.nrt.incref(builder, given, args[0])
            return args[0]
        memory, kind = Memory(given.build, context, builder), given.detail
        parts = [memory.load(*memory.field(args[0], kind, name)) for name in kind.names]
        return context.make_tuple(builder, result, parts)

    return result(given), emit
