"""A table's memory: a header, its entries in the order of their coming, and a sparse index of them.

A small table is one allocation. All is written as LLVM code, which costs no time to compile.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bsp.vertex.compiled.exact import DOUBLE, I64, Emitter
from bsp.vertex.compiled.table_types import Table
from bsp.vertex.compiled.types import Key, refusal

I32, BYTES = ir.IntType(32), cgutils.voidptr_t
FIRST_ROOM = 16  # entries
SPARSENESS = 8  # slots of the index to an entry, so that most searches end at their first
GOLDEN = I64(0x9E3779B97F4A7C15 - 2**64)
# The header. `COUNT` leaves out the removed entries, and `USED` does not.
COUNT, USED, ROOM, SHIFT, STAMP, SLOTS, ENTRIES, DEFAULT = range(8)
# An entry. Its `MARK` is 0 once it is removed, and else at most the header's `STAMP`.
HASH, MARK, KEY, VALUE = range(4)


class Layout(Emitter):
    """Code for one table, whose `value` is None until `create` makes it."""

    def __init__(self, context: Any, builder: Any, table: Table, value: Any = None) -> None:
        super().__init__(context, builder)
        self.table, self.kinds = table, [kind or types.none for kind in table.kinds]
        key, held = map(context.get_value_type, self.kinds)
        self.entry = ir.LiteralStructType([I32, I32, key] + [held] * (table.flavor != "set"))
        pointers = [I32.as_pointer(), self.entry.as_pointer()]
        self.shape = ir.LiteralStructType([*[I64] * 5, *pointers, held])
        if value is not None:
            self._open(builder.extract_value(value, 1))

    def _open(self, header: Any) -> None:
        self.header = self.builder.bitcast(header, self.shape.as_pointer())

    def part(self, record: Any, number: int) -> Any:
        return self.builder.gep(record, [I32(0), I32(number)], inbounds=True)

    def get(self, number: int, record: Any = None) -> Any:
        return self.builder.load(self.part(record or self.header, number))

    def set(self, number: int, value: Any, record: Any = None) -> None:
        self.builder.store(value, self.part(record or self.header, number))

    def add(self, number: int, change: int) -> None:
        self.set(number, self.builder.add(self.get(number), I64(change)))

    def entry_at(self, place: Any) -> Any:
        return self.builder.gep(self.get(ENTRIES), [place])

    def is_live(self, entry: Any) -> Any:
        return self.builder.icmp_unsigned("!=", self.get(MARK, entry), I32(0))

    def release(self, entry: Any) -> None:
        for number, kind in list(zip((KEY, VALUE), self.kinds, strict=True))[: len(self.entry) - 2]:
            self.context.nrt.decref(self.builder, kind, self.get(number, entry))

    def _bytes_for(self, room: Any) -> Any:
        each = 4 * SPARSENESS + self.context.get_abi_sizeof(self.entry)
        return self.builder.mul(room, I64(each))

    def _move_to(self, block: Any, room: Any) -> None:
        """An empty index, and room for entries."""
        builder, slots = self.builder, self.builder.mul(room, I64(SPARSENESS))
        cgutils.memset(builder, block, builder.mul(slots, I64(4)), 0)
        self.set(SLOTS, index := builder.bitcast(block, I32.as_pointer()))
        self.set(ENTRIES, builder.bitcast(builder.gep(index, [slots]), self.entry.as_pointer()))
        self.set(SHIFT, builder.sub(I64(32), builder.cttz(slots, cgutils.false_bit)))
        self.set(ROOM, room)
        self.set(USED, I64(0))

    def _first_block(self) -> Any:
        return self.builder.bitcast(self.builder.gep(self.header, [I64(1)]), BYTES)

    def _free(self, slots: Any) -> None:
        block = self.builder.bitcast(slots, BYTES)
        with self.builder.if_then(self.builder.icmp_unsigned("!=", block, self._first_block())):
            self.context.nrt.free(self.builder, block)

    def _function(self, name: str, write: Callable[["Layout", Any], None]) -> Any:
        """One of the header and a block, which is written once for a module."""
        module = self.builder.module
        name = f"{name}_{self.table.flavor}_" + "_".join(str(kind._code) for kind in self.kinds)
        if name not in module.globals:
            function = ir.Function(module, ir.FunctionType(ir.VoidType(), [BYTES] * 2), name)
            function.linkage = "internal"
            function.attributes.add("noinline")
            inner = Layout(self.context, ir.IRBuilder(function.append_basic_block()), self.table)
            inner._open(function.args[0])
            write(inner, function.args[1])
            inner.builder.ret_void()
        return module.globals[name]

    def _destroy(self, _: Any) -> None:
        with cgutils.for_range(self.builder, self.get(USED)) as loop:
            entry = self.entry_at(loop.index)
            with self.builder.if_then(self.is_live(entry)):
                self.release(entry)
        self._free(self.get(SLOTS))

    def create(self) -> Any:
        builder, nrt = self.builder, self.context.nrt
        size = builder.add(
            self._bytes_for(I64(FIRST_ROOM)), I64(self.context.get_abi_sizeof(self.shape))
        )
        owner = nrt.meminfo_alloc_dtor(builder, size, self._function("destroy", Layout._destroy))
        self._open(header := nrt.meminfo_data(builder, owner))
        self._move_to(self._first_block(), I64(FIRST_ROOM))
        self.set(COUNT, I64(0))
        self.set(STAMP, I64(1))
        return cgutils.make_anonymous_struct(builder, [owner, header])

    def _next_room(self) -> Any:
        """Four times as much, unless many entries were removed."""
        builder, room = self.builder, self.get(ROOM)
        is_full = builder.icmp_unsigned(">", builder.mul(self.get(COUNT), I64(2)), room)
        factor = builder.select(builder.icmp_unsigned("<", room, I64(1 << 12)), I64(4), I64(2))
        return builder.select(is_full, builder.mul(room, factor), room)

    def _grow(self, block: Any) -> None:
        builder, (slots, entries, used) = self.builder, map(self.get, (SLOTS, ENTRIES, USED))
        self._move_to(block, self._next_room())
        with cgutils.for_range(builder, used) as loop:
            entry = builder.gep(entries, [loop.index])
            with builder.if_then(self.is_live(entry)):
                builder.store(builder.load(entry), self._append(self.get(HASH, entry)))
        self._free(slots)

    def _search(self, hashed: Any, fits: Callable[[Any], Any] | None) -> tuple[Any, Any]:
        """The slot at which the search ends, and the entry that it found there, or null."""
        builder, slots = self.builder, self.get(SLOTS)
        last = builder.sub(builder.mul(self.get(ROOM), I64(SPARSENESS)), I64(1))
        place = cgutils.alloca_once_value(
            builder, builder.lshr(builder.zext(hashed, I64), self.get(SHIFT))
        )
        found = cgutils.alloca_once_value(builder, self.entry.as_pointer()(None))
        head, look, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(head)
        builder.position_at_end(head)
        number = builder.zext(builder.load(slot := builder.gep(slots, [builder.load(place)])), I64)
        builder.cbranch(builder.icmp_unsigned("==", number, I64(0)), end, look)
        builder.position_at_end(look)
        if fits:
            entry = self.entry_at(builder.sub(number, I64(1)))
            is_alike = builder.icmp_unsigned("==", self.get(HASH, entry), hashed)
            with builder.if_then(builder.and_(is_alike, self.is_live(entry))):
                is_same = fits(entry)
                with builder.if_then(is_same, likely=True):
                    builder.store(entry, found)
                    builder.branch(end)
        builder.store(builder.and_(builder.add(builder.load(place), I64(1)), last), place)
        builder.branch(head)
        builder.position_at_end(end)
        return slot, builder.load(found)

    def _append(self, hashed: Any) -> Any:
        entry = self.entry_at(self.get(USED))
        self.add(USED, 1)
        self.builder.store(self.builder.trunc(self.get(USED), I32), self._search(hashed, None)[0])
        return entry

    def _mixed(self, state: Any, kind: Any, value: Any) -> Any:
        context, builder = self.context, self.builder
        if isinstance(kind, types.BaseTuple):
            for number, part in enumerate(kind):
                state = self._mixed(state, part, builder.extract_value(value, number))
                state = builder.xor(state, builder.lshr(state, I64(29)))
            return state
        if isinstance(kind, types.Float):
            word = builder.bitcast(builder.fadd(value, DOUBLE(0)), I64)  # -0.0 is 0.0
            word = builder.xor(word, builder.lshr(word, I64(32)))
        elif isinstance(
            kind, Key | types.EnumMember | types.Integer | types.Boolean
        ) and isinstance(value.type, ir.IntType):
            word = builder.zext(value, I64)
        elif isinstance(kind, types.Hashable):
            word = context.compile_internal(builder, _hash, types.int64(kind), [value])
        else:
            raise refusal(f"{kind} cannot be a key: use a number, an id, a string or a tuple")
        return builder.mul(builder.xor(state, word), GOLDEN)

    def _is_same(self, kind: Any, a: Any, b: Any) -> Any:
        builder = self.builder
        if isinstance(kind, types.BaseTuple):
            same = cgutils.true_bit
            for number, part in enumerate(kind):
                pair = (builder.extract_value(x, number) for x in (a, b))
                same = builder.and_(same, self._is_same(part, *pair))
            return same
        if isinstance(a.type, ir.IntType):
            return builder.icmp_unsigned("==", a, b)
        if isinstance(kind, types.Float):
            return builder.fcmp_ordered("==", a, b)
        return self.context.compile_internal(builder, _equal, types.boolean(kind, kind), [a, b])

    def _hashed(self, key: Any) -> Any:
        state = self._mixed(I64(0), self.kinds[0], key)
        return self.builder.trunc(self.builder.lshr(state, I64(32)), I32)

    def find(self, key: Any) -> Any:
        """Its entry, or null."""
        kind = self.kinds[0]
        return self._search(
            self._hashed(key), lambda x: self._is_same(kind, self.get(KEY, x), key)
        )[1]

    def insert(self, key: Any) -> Any:
        """A new entry, without its value."""
        builder, hashed = self.builder, self._hashed(key)
        with cgutils.if_unlikely(
            builder, builder.icmp_unsigned("==", self.get(USED), self.get(ROOM))
        ):
            room = self._next_room()
            is_small = builder.icmp_unsigned("<=", room, I64(2**32 // SPARSENESS))
            self.require(is_small, f"a {self.table.flavor} has too many entries", MemoryError)
            block = self.context.nrt.allocate(builder, self._bytes_for(room))
            header = builder.bitcast(self.header, BYTES)
            builder.call(self._function("grow", Layout._grow), [header, block])
        entry = self._append(hashed)
        self.context.nrt.incref(builder, self.kinds[0], key)
        for number, value in ((HASH, hashed), (MARK, I32(1)), (KEY, key)):
            self.set(number, value, entry)
        self.add(COUNT, 1)
        return entry

    def remove(self, entry: Any) -> None:
        self.release(entry)
        self.set(MARK, I32(0), entry)
        self.add(COUNT, -1)


def _hash(key: Any) -> int:
    return hash(key)


def _equal(a: Any, b: Any) -> Any:
    return operator.eq(a, b)
