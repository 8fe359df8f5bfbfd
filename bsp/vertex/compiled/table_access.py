"""How an operation of a table is defined, and how it finds and converts keys and values."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from bsp.vertex.compiled.arrays import require_fit
from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.table_memory import DEFAULT, VALUE, Layout
from bsp.vertex.compiled.table_types import EmptyList, Table, View, table_of
from bsp.vertex.compiled.types import refusal


def operation(typer: Callable[..., Any], *functions: Any, first: Any = Table) -> Any:
    """Define each function by `typer(context, *types)` and the decorated `write(emit, *operands)`,
    whose operands are pairs of a type and a value. Unlike an overload, it is typed anew each time,
    and compiles nothing. Return the first function, or a new one."""

    def define(write: Callable[..., Any]) -> Any:
        def placeholder(*args: Any) -> Any: ...

        def typing(context: Any) -> Any:
            def typed(a: Any, b: Any = None, c: Any = None) -> Any:
                args = [x for x in (a, b, c) if x is not None]
                result = typer(context, *args) if isinstance(a, first) else None
                return result and result(*args)

            return typed

        def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            (kind, value), *rest = zip(sig.args, args, strict=True)
            if isinstance(kind, Table | View):
                emit = Access(context, builder, table_of(kind), value)
            else:
                emit = Access(context, builder, sig.return_type, None)
            emit.result, emit.value = sig.return_type, value
            result = write(emit, *rest)
            return context.get_dummy_value() if result is None else result

        for function in functions or [placeholder]:
            if not isinstance(function, str):
                type_callable(function)(typing)
            for kind in getattr(first, "__args__", [first]):
                lower_builtin(function, kind, types.VarArg(types.Any))(lower)
        return placeholder

    return define


class Access(Layout):
    result: Any
    value: Any

    def converted(self, number: int, kind: Any, value: Any) -> Any:
        """A key (0) or a value (1) in the table's type, as a new reference."""
        context, builder, wanted = self.context, self.builder, self.kinds[number]
        if isinstance(kind, EmptyList):
            return self.fresh()
        present = kind.type if isinstance(kind, types.Optional) and not number else kind
        if present != wanted and context.typing_context.unify_pairs(present, wanted) is None:
            raise refusal(f"{types.unliteral(kind)} does not fit a {self.table} of {wanted}")
        value = context.cast(builder, value, kind, present)
        require_fit(Memory(None, context, builder), wanted, present, value)
        return self.owned(wanted, context.cast(builder, value, present, wanted))

    def owned(self, kind: Any, value: Any) -> Any:
        self.context.nrt.incref(self.builder, kind, value)
        return value

    def fresh(self) -> Any:
        """The value of a key that is missing."""
        kind = self.kinds[1]
        if isinstance(kind, types.List):
            return self.context.build_list(self.builder, kind, [])
        if isinstance(kind, Table):
            return Layout(self.context, self.builder, kind).create()
        return self.context.get_dummy_value() if kind == EmptyList() else self.get(DEFAULT)

    def look_up(self, kind: Any, value: Any) -> tuple[Any, Any, Any]:
        """The key in the table's type, its entry, and whether there is one."""
        if self.table.kinds[0] is None:
            return None, self.entry.as_pointer()(None), cgutils.false_bit
        key = self.converted(0, kind, value)
        self.context.nrt.decref(self.builder, self.kinds[0], key)  # the caller holds it
        entry = self.find(key)
        return key, entry, cgutils.is_not_null(self.builder, entry)

    def either(self, is_found: Any, found: Callable[[], Any], missing: Callable[[], Any]) -> Any:
        result = cgutils.alloca_once(self.builder, self.context.get_value_type(self.result))
        with self.builder.if_else(is_found) as branches:
            for branch, make in zip(branches, (found, missing), strict=True):
                with branch:
                    self.builder.store(make(), result)
        return self.builder.load(result)

    def read(self, entry: Any) -> Any:
        value = self.owned(self.kinds[1], self.get(VALUE, entry))
        return self.context.cast(self.builder, value, self.kinds[1], self.result)
