"""Reading and writing declared kinds."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from bsp.vertex.compiled.exact import DOUBLE, I64, TOP_BIT, Emitter
from bsp.vertex.compiled.forms import Sealed, Viewed, has_cells, viewed
from bsp.vertex.compiled.frame import Pointer, TextPointer
from bsp.vertex.compiled.types import (
    TEXTS,
    WHOLE,
    Empty,
    Name,
    Ref,
    Span,
    Unsigned,
    View,
    item_type,
    order_of,
    refusal,
    shown,
    type_of,
)
from bsp.vertex.declared_types import (
    EXACT_FLOATS,
    GIVE_FIELDS,
    LARGEST_FLOAT32,
    Listed,
    Records,
    Scalar,
    Struct,
    Vector,
)

BYTES = cgutils.voidptr_t


class Memory(Emitter):
    def __init__(self, build: Any, context: Any, builder: Any, where: str = "") -> None:
        super().__init__(context, builder, where)
        self.build = build

    def at(self, base: Any, kind: Any, index: Any) -> Any:
        return self.builder.gep(base, [self.builder.mul(index, I64(kind.dtype.itemsize))])

    def field(self, base: Any, kind: Struct, *path: str) -> tuple[Any, Any]:
        """The kind and the address of a field of a field."""
        offset, found = 0, kind
        for name in path:
            offset, found = offset + found.dtype.fields[name][1], dict(found.fields)[name]  # type: ignore[index,assignment]
        return found, self.builder.gep(base, [I64(offset)])

    def word(self, frame: Any, *path: str) -> Any:
        return self.load(*self.field(frame, self.build.spec.frame, *path))

    def entry(self, frame: Any, index: Any, *path: str) -> Any:
        """The address of an entry of the array that a field of the frame points to."""
        kind, address = self.field(frame, self.build.spec.frame, *path)
        return self.at(self.load(kind, address), kind.item, index)

    def _raw(self, llvm_type: Any, address: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, llvm_type.as_pointer()), align=1)

    def cell(self, address: Any) -> tuple[Any, Any]:
        """The address of a list's items, and their number."""
        return self._raw(BYTES, address), self._raw(I64, self.builder.gep(address, [I64(8)]))

    def set_cell(self, address: Any, items: Any, count: Any) -> None:
        cell = cgutils.make_anonymous_struct(self.builder, [items, count])
        self.builder.store(cell, self.builder.bitcast(address, cell.type.as_pointer()), align=1)

    def scratch(self, kind: Any) -> Any:
        words = ir.ArrayType(I64, kind.dtype.itemsize // 8 + 1)
        return self.builder.bitcast(cgutils.alloca_once(self.builder, words, zfill=True), BYTES)

    def call(self, function: Any, result: Any, *operands: Any) -> Any:
        kinds, values = zip(*operands, strict=True)
        return self.context.compile_internal(self.builder, function, result(*kinds), values)

    def external(self, name: str, result: Any, *args: Any) -> Any:
        shape = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, shape, name)
        return self.builder.call(function, args)

    def allocated(self, address: Any) -> Any:
        self.require(cgutils.is_not_null(self.builder, address), "no room for a list", MemoryError)
        return address

    def release(self, given: Any, value: Any) -> None:
        self.context.nrt.decref(self.builder, given, value)

    def load(self, kind: Any, address: Any) -> Any:
        """A new reference."""
        context, builder, result = self.context, self.builder, type_of(self.build, kind)
        kind = shown(self.build, kind)
        if isinstance(kind, Struct | Sealed):
            return address
        if isinstance(kind, Listed):
            return self.build.notes(self).read(kind, address)
        if isinstance(kind, Viewed | Vector | Records):
            return self._in_place(getattr(kind, "kind", kind), result, address)
        if isinstance(kind, Pointer):
            return self._raw(BYTES, address)
        if isinstance(kind, TextPointer):
            text, api = (
                cgutils.create_struct_proxy(result)(context, builder),
                context.get_python_api(builder),
            )
            _, *parts = api.string_as_string_size_and_kind(self._raw(api.pyobj, address))
            text.data, text.length, text.kind, text.is_ascii, _ = parts
            text.hash = text.hash.type(-1)  # not yet computed
            return text._getvalue()
        stored = item_type(self.build, kind)
        value = context.data_model_manager[stored].from_data(
            builder, self._raw(context.get_data_type(stored), address)
        )
        return (
            builder.xor(value, TOP_BIT)
            if stored == types.uint64
            else context.cast(builder, value, stored, result)
        )

    def _in_place(self, kind: Any, result: Any, address: Any) -> Any:
        context, builder = self.context, self.builder
        if isinstance(kind, Struct):
            places = (self.field(address, kind, name) for name in kind.names)
            parts = [self.load(viewed(part), place) for part, place in places]
            return context.make_tuple(builder, result, parts)
        if not isinstance(kind, Vector):
            is_list = isinstance(kind, Listed)
            items, count = self.cell(address) if is_list else (address, I64(kind.length))
            return cgutils.make_anonymous_struct(builder, [items, I64(0), count])
        array = cgutils.create_struct_proxy(result)(context, builder)
        model = np.empty(kind.shape, kind.item.dtype)
        array.data = builder.bitcast(address, array.data.type)
        array.nitems, array.itemsize = I64(model.size), I64(model.itemsize)
        array.shape = cgutils.pack_array(builder, list(map(I64, model.shape)))
        array.strides = cgutils.pack_array(builder, list(map(I64, model.strides)))
        return array._getvalue()

    def present(self, given: Any, value: Any) -> tuple[Any, Any]:
        if isinstance(given, types.Optional):
            return given.type, self.context.cast(self.builder, value, given, given.type)
        return given, value

    def store(self, kind: Any, address: Any, given: Any, value: Any) -> None:
        given, value = self.present(given, value)
        if isinstance(kind, Viewed):
            raise refusal("this cannot be changed: change a copy of it")
        if has_cells(kind):
            self.build.notes(self).assign(kind, address, given, value)
        elif isinstance(kind, Scalar) or self._is_alike(kind, given):
            self.write(kind, address, given, value)
        else:  # by way of a copy, since the new value may be made of parts of the old one
            self.write(kind, copy := self.scratch(kind), given, value)
            cgutils.raw_memmove(self.builder, address, copy, I64(kind.dtype.itemsize), 1)

    def _is_alike(self, kind: Any, given: Any) -> bool:
        """Whether the value already has the bytes of that kind."""
        if isinstance(given, Ref):
            return given.detail == kind and not has_cells(kind)
        if isinstance(given, View) and isinstance(kind, Listed):
            return given.listed == kind and not kind.item.has_lists
        if not (isinstance(given, types.Array) and isinstance(kind, Vector | Listed)):
            return False
        ndim = len(kind.shape) if isinstance(kind, Vector) else 1
        item = item_type(self.build, kind.item) if isinstance(kind.item, Scalar) else None
        return (given.dtype, given.ndim, given.layout) == (item, ndim, "C")

    def write(self, kind: Any, address: Any, given: Any, value: Any, heap: Any = None) -> None:
        """Check a value, and write its bytes. The items of its lists go into a heap."""
        builder, (given, value) = self.builder, self.present(given, value)
        if isinstance(kind, Scalar):
            model = self.context.data_model_manager[item_type(self.build, kind)]
            data = model.as_data(builder, self.fitted(kind, given, value))
            builder.store(data, builder.bitcast(address, data.type.as_pointer()), align=1)
        elif isinstance(given, Ref) and self._is_alike(kind, given):
            cgutils.raw_memmove(builder, address, value, I64(kind.dtype.itemsize), 1)
        elif isinstance(kind, Sealed):
            self.write(kind.kind, address, given, value, kind.heap)
        elif isinstance(kind, Struct):
            for name, (part, *field) in zip(
                kind.names, self.fields(kind, given, value), strict=True
            ):
                self.write(part, self.field(address, kind, name)[1], field[0], field[1], heap)
        else:
            self._write_items(kind, address, given, value, heap)

    def _write_items(self, kind: Any, address: Any, given: Any, value: Any, heap: Any) -> None:
        builder, count = self.builder, self.count(kind, given, value)
        item = kind.row if isinstance(kind, Vector) else kind.item
        size, start = builder.mul(count, I64(item.dtype.itemsize)), address
        if isinstance(kind, Listed):
            padded = builder.or_(size, builder.zext(builder.icmp_signed("==", size, I64(0)), I64))
            start = self.allocated(self.external("bsp_allocate", BYTES, I64(heap), padded))
            if isinstance(item, Struct):  # for the bytes between its fields
                cgutils.memset(builder, start, size, 0)
        if not self._is_alike(kind, given):
            for index, part, content in self.items(given, value, count):
                self.write(item, self.at(start, item, index), part, content, heap)
        elif isinstance(given, View):
            first = self.at(builder.extract_value(value, 0), item, builder.extract_value(value, 1))
            cgutils.raw_memmove(builder, start, first, size, 1)
        else:
            data = cgutils.create_struct_proxy(given)(self.context, builder, value).data
            cgutils.raw_memmove(builder, start, builder.bitcast(data, BYTES), size, 1)
        if isinstance(kind, Listed):
            self.set_cell(address, start, count)

    def fields(self, kind: Struct, given: Any, value: Any) -> Iterator[tuple[Any, Any, Any]]:
        """Each field's kind, and the type and the value that an author gives it."""
        if (order := order_of(kind, given)) is None:
            raise refusal(f"{given} does not fit {kind}: {GIVE_FIELDS}")
        for (name, part), place in zip(kind.fields, order, strict=True):
            if isinstance(given, Ref):
                source = self.field(value, given.detail, name)
                read = type_of(self.build, source[0]), self.load(*source)
                yield part, *read
                self.release(*read)
            else:
                yield part, given[place], self.builder.extract_value(value, place)

    def count(self, kind: Any, given: Any, value: Any) -> Any:
        """The length of a sequence, which must fit the kind."""
        builder = self.builder
        shape: tuple[int, ...] = ()
        if not isinstance(kind, Listed):
            shape = kind.shape if isinstance(kind, Vector) else (kind.length,)
        if isinstance(given, types.BaseTuple | Empty):
            lengths = [I64(0 if isinstance(given, Empty) else len(given))]
            if shape and lengths[0].constant != shape[0]:
                raise refusal(f"{given} does not fit {kind}")
        elif isinstance(given, types.Array) and given.ndim:
            array = cgutils.create_struct_proxy(given)(self.context, builder, value)
            lengths = cgutils.unpack_tuple(builder, array.shape, given.ndim)
        elif isinstance(given, types.List | types.RangeType | Span):
            lengths = [self.apply(len, (given, value))[1]]
        else:
            hint = ": give sorted(...) of it" * ("set" in str(given).lower())
            raise refusal(f"{given} does not fit {kind}{hint}")
        misfit = f"a sequence of another length does not fit {kind}"
        for length, wanted in zip(lengths, shape, strict=False):
            self.require(builder.icmp_signed("==", length, I64(wanted)), misfit, TypeError)
        return lengths[0]

    def items(self, given: Any, value: Any, count: Any) -> Iterator[tuple[Any, Any, Any]]:
        """The place, the type and the value of each item. The caller's code is a loop's body."""
        if isinstance(given, types.BaseTuple):
            for place, part in enumerate(given):
                yield I64(place), part, self.builder.extract_value(value, place)
        elif isinstance(given, types.RangeType):
            numbers = cgutils.create_struct_proxy(given)(self.context, self.builder, value)
            with cgutils.for_range(self.builder, count) as loop:
                passed = self.builder.mul(loop.index, numbers.step)
                yield loop.index, types.int64, self.builder.add(numbers.start, passed)
        elif not isinstance(given, Empty):
            with cgutils.for_range(self.builder, count) as loop:
                item = self.apply(operator.getitem, (given, value), (types.int64, loop.index))
                yield loop.index, *item
                self.release(*item)

    def apply(self, function: Any, *operands: Any) -> tuple[Any, Any]:
        """The type and the value of a built-in's result."""
        (kinds, values), typing = zip(*operands, strict=True), self.context.typing_context
        callee = typing.resolve_value_type(function)
        full = typing.resolve_function_type(callee, kinds, {})
        return full.return_type, self.context.get_function(callee, full)(self.builder, values)

    def fitted(self, kind: Scalar, given: Any, value: Any) -> Any:
        """A scalar in the type of its kind, by the rules of `Scalar.plain`."""
        context, builder, stored = self.context, self.builder, item_type(self.build, kind)
        if isinstance(given, types.IntEnumMember):
            given = given.dtype
        misfit, is_float = f"a value does not fit {kind}", isinstance(given, types.Float)
        if isinstance(stored, Name) or isinstance(given, Name):
            if not (isinstance(stored, Name) and isinstance(given, (Name, *TEXTS))):
                raise refusal(
                    f"{types.unliteral(given)} does not fit {kind}. "
                    "This graph's ids are strings, which only bsp.Id holds"
                )
            return context.cast(builder, value, given, stored)
        if not (isinstance(given, (*WHOLE, Unsigned)) or (is_float and not kind.is_id)):
            raise refusal(f"{types.unliteral(given)} does not fit {kind}")
        if kind.dtype.kind == "f":
            number = (
                self.rounded(given, value) if is_float else self.exact_float(given, value, misfit)
            )
            if kind.dtype.itemsize == 4:
                is_finite = self.is_within(number, np.inf, strictly=True)
                self.require(
                    builder.or_(self.is_within(number, LARGEST_FLOAT32), builder.not_(is_finite)),
                    misfit,
                )
            return context.cast(builder, number, types.float64, stored)
        if is_float:
            number = self.rounded(given, value)
            self.require(self.is_within(number, EXACT_FLOATS), misfit)
            given, value = types.int64, builder.fptosi(number, I64)
            self.require(builder.fcmp_ordered("==", builder.sitofp(value, DOUBLE), number), misfit)
        if isinstance(stored, Unsigned):
            return self.from_wide(self.wide(given, value), stored)
        whole = self.narrowed(self.wide(given, value), *kind.bounds, misfit)
        return context.cast(builder, whole, types.int64, stored)
