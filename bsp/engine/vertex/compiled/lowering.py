"""Numba's code generator, with the checks that make compiled code agree with Python."""

import math
import operator
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import cgutils, errors, ir, types
from numba.core.imputils import for_iter
from numba.core.lowering import Lower

from bsp.engine.vertex.compiled import exact, runtime
from bsp.engine.vertex.compiled.memory import Memory, place
from bsp.engine.vertex.compiled.types import (
    WHOLE,
    Column,
    Cursor,
    Key,
    Method,
    Name,
    Owned,
    refusal,
)
from bsp.engine.vertex.kinds import Scalar

NUMBERS = (*WHOLE, types.Float)
TO_WHOLE = (int, round, math.floor, math.ceil, math.trunc)


class CheckedLower(Lower):
    """The runtime's own arithmetic is trusted."""

    @property
    def is_checked(self) -> bool:
        return bool(self.loc.filename != runtime.__file__)

    def memory(self, build: Any = None) -> Memory:
        is_own = Path(__file__).parents[1] in Path(self.loc.filename).parents
        where = "" if is_own else f" ({Path(self.loc.filename).name}, line {self.loc.line})"
        return Memory(build, self.context, self.builder, where)

    def operand(self, variable: Any) -> tuple[Any, Any]:
        return self.typeof(variable.name), self.loadvar(variable.name)

    def lower_inst(self, inst: Any) -> None:
        try:
            if isinstance(inst, ir.SetAttr) and isinstance(self.typeof(inst.target.name), Owned):
                self._set_attribute(inst)
                return
            if isinstance(inst, ir.Assign) and isinstance(
                self.typeof(inst.target.name), types.Float
            ):
                self._check_widening(inst.value)
            super().lower_inst(inst)
        except errors.NumbaError as error:
            error.loc = error.loc or self.loc
            raise

    def _set_attribute(self, inst: Any) -> None:
        owner, value = self.operand(inst.target)
        found = place(owner, inst.attr)
        if not (found and found.is_writable):
            keeps = (
                "a vertex keeps only self.value"
                if isinstance(owner, Cursor)
                else "an edge keeps only its value"
            )
            raise refusal(f"{inst.attr} cannot be assigned: {keeps}")
        memory = self.memory(owner.build)
        memory.store(found.kind, found.address(memory, value), *self.operand(inst.value))

    def _check_widening(self, value: Any) -> None:
        if isinstance(value, ir.Expr) and value.op == "cast":
            value = value.value
        if isinstance(value, ir.Var) and exact.is_long(self.typeof(value.name)):
            self.memory().exact_float(*self.operand(value))

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        target, given = self.typeof(target_var.name), self.typeof(value_var.name)
        if isinstance(target, Column):
            memory = self.memory(target.build)
            address = memory.at(
                self.loadvar(target_var.name), target.detail, self.loadvar(index_var.name)
            )
            return memory.store(target.detail, address, *self.operand(value_var))
        if isinstance(target, types.Array) and isinstance(target.dtype, NUMBERS):
            self._check_items(target.dtype, given, self.loadvar(value_var.name))
        return super().lower_setitem(target_var, index_var, value_var, signature)

    def _check_items(self, item: Any, given: Any, value: Any) -> None:
        """Raise unless all that is about to be stored in an array fits it."""
        context, builder = self.context, self.builder
        if isinstance(given, NUMBERS):
            self.memory().fitted(Scalar(np.dtype(str(item))), given, value)
        elif isinstance(given, types.BaseTuple):
            for number, part in enumerate(given):
                self._check_items(item, part, builder.extract_value(value, number))
        elif getattr(given, "dtype", item) != item and isinstance(given, types.Array | types.List):
            with for_iter(context, builder, given, value) as loop:
                self._check_items(item, given.iterator_type.yield_type, loop.value)

    def lower_print(self, inst: Any) -> None:
        if any(isinstance(self.typeof(arg.name), Name | Owned) for arg in inst.args):
            raise refusal("compiled code can print numbers and text, but no string id or record")
        super().lower_print(inst)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        kinds = [self.typeof(side.name) for side in (expr.lhs, expr.rhs)]
        values, emit = [self.loadvar(side.name) for side in (expr.lhs, expr.rhs)], self.memory()
        result = self.fndesc.calltypes[expr].return_type
        if op in exact.COMPARISONS and exact.compares_roughly(kinds):
            return self.context.cast(self.builder, emit.compare(op, kinds, values), result, resty)
        if (
            op is operator.contains
            and isinstance(kinds[0], types.BaseTuple)
            and isinstance(kinds[1], Key | types.Integer)
        ):
            found = cgutils.false_bit
            for number, kind in enumerate(kinds[0]):
                pair = self.builder.extract_value(values[0], number), values[1]
                found = self.builder.or_(found, emit.compare(operator.eq, (kind, kinds[1]), pair))
            return self.context.cast(self.builder, found, types.boolean, resty)
        if (
            self.is_checked
            and result == types.int64
            and all(isinstance(k, types.Integer) for k in kinds)
        ):
            emit.guard(op, kinds, values)
        return super().lower_binop(resty, expr, op)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        callee = self.typeof(expr.func.name)
        if isinstance(callee, Method):
            return self._call_method(callee, resty, expr)
        if getattr(callee, "typing_key", None) in TO_WHOLE and len(expr.args) == 1:
            kind, value = self.operand(expr.args[0])
            if isinstance(kind, types.Float):
                emit = self.memory()
                emit.require(
                    emit.is_within(emit.rounded(kind, value), 2.0**63, True), exact.OVERFLOW
                )
        return super().lower_call(resty, expr)

    def _call_method(self, method: Method, resty: Any, expr: Any) -> Any:
        if expr.vararg:
            raise refusal("a method cannot be called with *arguments")
        args = [self.typeof(arg.name) for arg in expr.args]
        kws = {name: self.typeof(arg.name) for name, arg in expr.kws}
        function, full, _ = method.build.call(method.detail, args, kws)
        receiver = [expr.func] if method.build.binds(method.detail) else []
        call = ir.Expr.call(expr.func, [*receiver, *expr.args], expr.kws, expr.loc)
        value = self._lower_call_normal(function, call, full)
        if value is None:
            value = self.context.get_dummy_value()
        return self.context.cast(self.builder, value, full.return_type, resty)
