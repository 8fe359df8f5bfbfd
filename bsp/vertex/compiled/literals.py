"""Changes to a function's Numba IR, for what an author writes where a declared type is wanted: a
dict for a record, `[]` for a list, and a record on the right of `a, b = ...`."""

from collections import defaultdict, namedtuple
from collections.abc import Iterator
from functools import cache
from typing import Any

from numba.core import ir, types
from numba.extending import intrinsic

from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.types import Empty, Ref, type_of
from bsp.vertex.declared_types import Struct

WRAPPING = ("cast", "build_tuple", "build_map", "build_list")
OF_DICTS = ("get", "setdefault", "pop", "update")


def rewrite(function: Any, build: Any) -> None:
    kinds = [part for part in build.spec.frame.parts() if isinstance(part, Struct)]
    records, uses = {frozenset(kind.names) for kind in kinds}, Uses(function)
    for block in function.blocks.values():
        body = []
        for step in block.body:
            op = getattr(step.value, "op", None) if isinstance(step, ir.Assign) else None
            is_empty = op == "build_list" and not step.value.items and build.spec.frame.has_lists
            if op == "exhaust_iter":
                body += _call(block, unpacked, [step.value.value], parts := _new(block, step))
                step.value.value = parts
            elif op == "build_map" and uses.is_only_handed_on(step.target):
                keys = tuple(uses.text_of(key) for key, _ in step.value.items)
                if frozenset(keys) in records and len(set(keys)) == len(keys):
                    fields = [value for _, value in step.value.items]
                    body += _call(block, _fields_class(keys), fields, step.target)
                    continue
            elif is_empty and uses.is_only_handed_on(step.target):
                kind = ir.Global("Empty", Empty(build), step.loc)
                body.append(ir.Assign(kind, given := _new(block, step), step.loc))
                body += _call(block, empty, [given], step.target)
                continue
            body.append(step)
        block.body = body


@cache
def _fields_class(names: tuple[str, ...]) -> Any:
    return namedtuple("Fields", names, rename=True)


def _new(block: Any, step: Any) -> Any:
    return block.scope.make_temp(step.loc)


def _call(block: Any, function: Any, args: list[Any], target: Any) -> list[Any]:
    name, loc = _new(block, target), target.loc
    return [
        ir.Assign(ir.Global(function.__name__, function, loc), name, loc),
        ir.Assign(ir.Expr.call(name, args, (), loc), target, loc),
    ]


class Uses:
    def __init__(self, function: Any) -> None:
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._readers: dict[str, list[Any]] = defaultdict(list)
        for step in (step for block in function.blocks.values() for step in block.body):
            read = step.value if isinstance(step, ir.Assign) else step
            for variable in [read] if isinstance(read, ir.Var) else _variables(read):
                self._readers[variable.name].append(step)
            if isinstance(step, ir.Assign):
                self._values[step.target.name].append(read)

    def _definition(self, variable: Any) -> Any:
        values = self._values[variable.name]
        return values[0] if len(values) == 1 else None

    def text_of(self, variable: Any) -> Any:
        value = self._definition(variable)
        return value.value if isinstance(value, ir.Const) else None

    def is_only_handed_on(self, variable: Any, seen: frozenset[str] = frozenset()) -> bool:
        """Whether nothing here looks into it, or changes it."""
        return variable.name in seen or all(
            self._hands_on(step, variable, seen | {variable.name})
            for step in self._readers[variable.name]
        )

    def _hands_on(self, step: Any, variable: Any, seen: frozenset[str]) -> bool:
        if not isinstance(step, ir.Assign):
            is_store = isinstance(step, ir.SetAttr | ir.SetItem | ir.StaticSetItem)
            return is_store and step.target.name != variable.name
        if isinstance(step.value, ir.Var):
            return self.is_only_handed_on(step.target, seen)
        if step.value.op != "call":
            return step.value.op in WRAPPING
        callee = self._definition(step.value.func)
        if getattr(callee, "op", None) == "getattr":
            return callee.attr not in OF_DICTS
        return hasattr(getattr(callee, "value", None), "_fields")


def _variables(read: Any) -> Iterator[Any]:
    yield from () if isinstance(read, ir.Del) else getattr(read, "list_vars", list)()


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
