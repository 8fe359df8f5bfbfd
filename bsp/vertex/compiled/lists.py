"""Lists that an author may change.

At rest a list is a cell. The first use in a call of `compute` *opens* it: the items are copied into
an ordinary list, which a *note* holds, and the cell then points to the note. When the call ends,
the lists of the vertex and of its edges are written into the heap, and all notes go.
"""

import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_cast

from bsp.vertex.compiled.exact import I64
from bsp.vertex.compiled.forms import VALUE_HEAP, Viewed, has_cells
from bsp.vertex.compiled.frame import TextPointer
from bsp.vertex.compiled.memory import BYTES, Memory
from bsp.vertex.compiled.types import Empty, Ref, Row, View, held_type, type_of
from bsp.vertex.declared_types import INT, Listed, Scalar, Struct

OPEN = I64(-1)  # in place of a cell's length
EARLIER, CELL, NUMBER, LIST = range(4)  # the words of a note


def held(memory: Memory, kind: Any, given: Any, value: Any) -> Any:
    """A checked copy of an author's value, as a list holds it."""
    builder, result = memory.builder, held_type(memory.build, kind)
    given, value = memory.present(given, value)
    if isinstance(kind, Struct):
        parts = [held(memory, *field) for field in memory.fields(kind, given, value)]
        return memory.context.make_tuple(builder, result, parts)
    if isinstance(kind, Listed):
        count = memory.count(kind, given, value)
        made = _filled(memory, result, count)
        for index, *item in memory.items(given, value, count):
            copy = result.dtype, held(memory, kind.item, *item)
            memory.apply(operator.setitem, (result, made), (types.int64, index), copy)
            memory.release(*copy)
        return made
    if isinstance(kind, TextPointer):
        memory.context.nrt.incref(builder, result, value)
        return value
    memory.write(kind, place := memory.scratch(kind), given, value)
    read = memory.load(kind, place)
    return read if isinstance(kind, Scalar) else memory.call(_copy, result, (result, read))


def _filled(memory: Memory, result: Any, count: Any, item: Any = None) -> Any:
    """A new list. Without an item, its places are yet to be set."""
    context = memory.context
    item = context.get_constant_null(result.dtype) if item is None else item
    one = context.build_list(memory.builder, result, [item])
    _, made = memory.apply(operator.mul, (result, one), (types.int64, count))
    memory.release(result, one)
    return made


def _copy(array: Any) -> Any:
    return array.copy()


def _as_list(view: Any) -> Any:
    return as_list(view)


@intrinsic
def as_list(_: Any, view: Any) -> Any:
    """A copy of a view. A list stays itself."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if isinstance(view, View):
            return held(Memory(view.build, context, builder), view.listed, view, args[0])
        context.nrt.incref(builder, view, args[0])
        return args[0]

    return (held_type(view.build, view.listed) if isinstance(view, View) else view)(view), emit


class Notes:
    def __init__(self, memory: Memory) -> None:
        self.memory, self.builder = memory, memory.builder
        declaration = memory.build.spec.declaration
        kinds = filter(None, (declaration.value, declaration.edge_value))
        parts = (part for kind in kinds for part in kind.parts() if isinstance(part, Listed))
        self.kept = list(dict.fromkeys(parts))  # a note has its kind's number among these

    def _word(self, base: Any, number: int, llvm_type: Any = I64) -> Any:
        word = self.builder.gep(base, [I64(8 * number)])
        return self.builder.bitcast(word, llvm_type.as_pointer())

    def _list(self, note: Any, kind: Listed) -> tuple[Any, Any]:
        """The type of the note's list, and where that lies."""
        result = held_type(self.memory.build, kind)
        return result, self._word(note, LIST, self.memory.context.get_value_type(result))

    def _is_open(self, cell: Any) -> Any:
        return self.builder.icmp_signed("==", self.memory.cell(cell)[1], OPEN)

    def _last(self) -> Any:
        return self.memory.external("bsp_last_note", BYTES.as_pointer())

    def _add(self, made: Any, cell: Any, number: int) -> Any:
        memory, builder, last = self.memory, self.builder, self._last()
        size = 8 * LIST + memory.context.get_abi_sizeof(made.type)
        note = memory.allocated(memory.external("malloc", BYTES, I64(size)))
        for place, word in enumerate([builder.load(last), cell, I64(number), made]):
            builder.store(word, self._word(note, place, word.type))
        builder.store(note, last)
        return note

    def _open(self, kind: Listed, cell: Any, made: Any) -> None:
        note = self._add(made, cell, self.kept.index(kind) if kind in self.kept else -1)
        self.memory.set_cell(cell, note, OPEN)

    def lent(self, given: Any, made: Any) -> Any:
        """A cast must not return a new reference, so a note takes that over."""
        memory = self.memory
        if memory.context.data_model_manager[given].contains_nrt_meminfo():
            one = _filled(memory, types.List(given), I64(1), made)
            self._add(one, BYTES(None), -1)
            memory.release(given, made)
        return made

    def read(self, kind: Listed, cell: Any) -> Any:
        memory, builder = self.memory, self.builder
        with builder.if_then(builder.not_(self._is_open(cell))):
            view = type_of(memory.build, Viewed(kind)), memory.load(Viewed(kind), cell)
            self._open(kind, cell, memory.call(_as_list, held_type(memory.build, kind), view))
        result, place = self._list(memory.cell(cell)[0], kind)
        memory.context.nrt.incref(builder, result, value := builder.load(place))
        return value

    def assign(self, kind: Listed | Struct, address: Any, given: Any, value: Any) -> None:
        """A place takes a copy, and whoever has its earlier list keeps that."""
        builder, result = self.builder, type_of(self.memory.build, kind)
        is_new = cgutils.alloca_once_value(builder, cgutils.true_bit)
        if isinstance(kind, Listed) and given == result:  # as after `+=`
            with builder.if_then(self._is_open(address)):
                old = builder.load(self._list(self.memory.cell(address)[0], kind)[1])
                _, is_same = self.memory.apply(operator.is_, (result, old), (given, value))
                builder.store(builder.not_(is_same), is_new)
        with builder.if_then(builder.load(is_new)):
            # All is read before any is written, since the new value may have parts of the old.
            for part in list(self._copies(kind, address, given, value)):
                self._put(*part)

    def _copies(self, kind: Any, address: Any, given: Any, value: Any) -> Iterator[Any]:
        """Each part's kind and address, and a new list or the address of its new bytes."""
        memory = self.memory
        if isinstance(kind, Listed):
            yield kind, address, held(memory, kind, given, value)
        elif has_cells(kind):
            fields = memory.fields(kind, *memory.present(given, value))
            for name, (_, *field) in zip(kind.names, fields, strict=True):
                yield from self._copies(*memory.field(address, kind, name), *field)
        else:
            memory.write(kind, copy := memory.scratch(kind), given, value)
            yield kind, address, copy

    def _put(self, kind: Any, address: Any, made: Any) -> None:
        memory, builder = self.memory, self.builder
        if not isinstance(kind, Listed):
            cgutils.raw_memcpy(builder, address, made, I64(kind.dtype.itemsize), 1)
            return
        with builder.if_else(self._is_open(address)) as (then, otherwise):
            with then:
                result, place = self._list(memory.cell(address)[0], kind)
                memory.release(result, builder.load(place))
                builder.store(made, place)
            with otherwise:
                self._open(kind, address, made)

    def close(self, frame: Any) -> None:
        memory, builder, last = self.memory, self.builder, self._last()
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(cgutils.is_null(builder, note := builder.load(last)), end, body)
        builder.position_at_end(body)
        cell, number = (builder.load(self._word(note, *x)) for x in ((CELL, BYTES), (NUMBER,)))
        with builder.if_then(self._is_own(frame, cell)):
            for place, kind in enumerate(self.kept):
                with builder.if_then(builder.icmp_signed("==", number, I64(place))):
                    result, where = self._list(note, kind)
                    memory.write(kind, cell, result, builder.load(where), VALUE_HEAP)
        result, where = self._list(note, Listed(INT))  # a list knows how to free its own items
        memory.release(result, builder.load(where))
        builder.store(builder.load(self._word(note, EARLIER, BYTES)), last)
        memory.external("free", ir.VoidType(), note)
        builder.branch(test)
        builder.position_at_end(end)

    def _is_own(self, frame: Any, cell: Any) -> Any:
        """Whether the cell is in the value of the vertex or of one of its edges."""
        memory, builder = self.memory, self.builder
        vertex = memory.word(frame, "vertex")
        ranges: dict[Any, Any] = {("vertices", "value"): [vertex, builder.add(vertex, I64(1))]}
        if memory.build.spec.declaration.edge_value is not None:
            ends = (memory.entry(frame, vertex, "outward", end) for end in ("starts", "stops"))
            ranges["outward", "columns", "value"] = [memory.load(INT, end) for end in ends]
        is_own = cgutils.false_bit
        for path, bounds in ranges.items():
            start, stop = (memory.entry(frame, bound, *path) for bound in bounds)
            within = (
                builder.icmp_unsigned(">=", cell, start),
                builder.icmp_unsigned("<", cell, stop),
            )
            is_own = builder.or_(is_own, builder.and_(*within))
        return is_own


@intrinsic
def use_heaps(_: Any, cursor: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if cursor.build.spec.frame.has_lists:
            memory = Memory(cursor.build, context, builder)
            heaps = (memory.word(args[0], name) for name in ("value_heap", "mail_heap"))
            memory.external("bsp_use_heaps", ir.VoidType(), *heaps)
        return context.get_dummy_value()

    return types.none(cursor), emit


@intrinsic
def close_lists(_: Any, cursor: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if cursor.build.spec.frame.has_lists:
            Notes(Memory(cursor.build, context, builder)).close(args[0])
        return context.get_dummy_value()

    return types.none(cursor), emit


@intrinsic
def list_bytes(_: Any, message: Any) -> Any:
    """Of the items behind a sealed message. For any other, 0."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        kind = getattr(message.detail, "kind", None) if isinstance(message, Ref) else None
        if kind is None:
            return I64(0)
        memory, total = Memory(message.build, context, builder), cgutils.alloca_once(builder, I64)
        builder.store(I64(0), total)

        def add(kind: Any, address: Any) -> None:
            for name in kind.names if isinstance(kind, Struct) else ():
                add(*memory.field(address, kind, name))
            if isinstance(kind, Listed):
                items, count = memory.cell(address)
                size = builder.mul(count, I64(kind.item.dtype.itemsize))
                builder.store(builder.add(builder.load(total), size), total)
                if kind.item.has_lists:
                    with cgutils.for_range(builder, count) as loop:
                        add(kind.item, memory.at(items, kind.item, loop.index))

        add(kind, args[0])
        return builder.load(total)

    return types.int64(message), emit


@lower_cast(types.BaseTuple, Row)
@lower_cast(Row, Row)
@lower_cast(Ref, Row)
def _to_row(context: Any, builder: Any, given: Any, row: Row, value: Any) -> Any:
    memory = Memory(row.build, context, builder)
    return Notes(memory).lent(row, held(memory, row.kind, given, value))


@lower_cast(Row, types.BaseTuple)
def _to_tuple(context: Any, builder: Any, row: Row, wanted: Any, value: Any) -> Any:
    parts = zip(cgutils.unpack_tuple(builder, value, len(row)), row, wanted, strict=True)
    return context.make_tuple(builder, wanted, [context.cast(builder, *part) for part in parts])


@lower_cast(Empty, types.List)
def _to_list(context: Any, builder: Any, given: Empty, wanted: Any, value: Any) -> Any:
    memory = Memory(given.build, context, builder)
    return Notes(memory).lent(wanted, _filled(memory, wanted, I64(0)))


@lower_cast(Empty, View)
def _to_view(context: Any, builder: Any, given: Empty, wanted: Any, value: Any) -> Any:
    return context.get_constant_null(wanted)
