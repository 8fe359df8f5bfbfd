"""Numba's code generator, with the checks that make compiled code agree with Python."""

import operator
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba.core import cgutils, ir, ir_utils, types
from numba.core.imputils import for_iter
from numba.core.lowering import Lower

from bsp.vertex.compiled import arrays, exact, list_edits, raising, reports, runtime, scalars
from bsp.vertex.compiled.builtins import UNORDERED
from bsp.vertex.compiled.catching import Catching
from bsp.vertex.compiled.memory import Memory
from bsp.vertex.compiled.places import place, require_declared_items
from bsp.vertex.compiled.types import MARK, Cursor, Method, Name, Owned, RawArray, refusal
from bsp.vertex.failure import place_number

OPERATORS = ("unary", "binop", "inplace_binop")
OWN_FOLDER = f"{Path(__file__).parents[1]}/"


def _set_attribute(memory: Memory, owner: Any, address: Any, name: str, *given: Any) -> None:
    found = place(owner, name)
    if not (found and found.is_writable):
        keeps = (
            "a vertex keeps only self.value"
            if isinstance(owner, Cursor)
            else "an edge keeps only its value"
        )
        raise refusal(f"{name} cannot be assigned: {keeps}")
    memory.store(found.kind, found.address(memory, address), *given)


def try_setting(state: Any, owner: Any, name: str, given: Any) -> None:
    """Raise what `owner.name = given` would be refused with. The code is thrown away."""
    context = state.targetctx
    if isinstance(owner, Owned):
        shape = context.call_conv.get_function_type(types.none, [])
        function = llvm.Function(context.create_module("trial"), shape, "trial")
        memory = Memory(owner.build, context, llvm.IRBuilder(function.append_basic_block()))
        nulls = map(context.get_constant_null, (owner, given))
        with context.push_code_library(context.codegen().create_library("trial")):
            _set_attribute(memory, owner, next(nulls), name, given, next(nulls))


class CheckedLower(Lower):
    """The runtime's own arithmetic is trusted."""

    def init(self) -> None:
        super().init()
        self._copies: dict[str, Any] = {}  # that stand in for variables during one operation
        self._refusals: list[Exception] = []
        self._catching = Catching(self.blocks if self.func_ir.func_id.func.blamed else {})

    @property
    def _disable_sroa_like_opt(self) -> bool:
        """Numba's shortcut for variables needs each block to run to its end."""
        return bool(getattr(self, "_catching", False) or super()._disable_sroa_like_opt)

    @property
    def is_checked(self) -> bool:
        return bool(self.loc.filename != runtime.__file__)

    @property
    def is_authors(self) -> bool:
        return not self.loc.filename.startswith(OWN_FOLDER)

    def memory(self, build: Any = None) -> Memory:
        return Memory(build or self.func_ir.func_id.func.build, self.context, self.builder)

    def loadvar(self, name: str) -> Any:
        return self._copies[name] if name in self._copies else super().loadvar(name)

    def operand(self, variable: Any) -> tuple[Any, Any]:
        return self.typeof(variable.name), self.loadvar(variable.name)

    def _present(self, variable: Any) -> tuple[Any, Any]:
        """An operand that must not be None."""
        kind, value = self.operand(variable)
        if isinstance(kind, types.Optional):
            return kind.type, self.context.cast(self.builder, value, kind, kind.type)
        return kind, value

    def lower_function_body(self) -> Any:
        tail = super().lower_function_body()
        if self._refusals:
            raise reports.gathered(self._refusals, self.func_ir.func_id.func)
        return tail

    def lower_inst(self, inst: Any) -> None:
        """After a refusal it goes on, only to find the others."""
        self._catching.before(self.builder, inst)
        try:
            with raising.exits(self.builder) as exits:
                self._lower_statement(inst)
                self._catching.check(self.context, self.builder, inst)
        except Exception as error:
            if not self._refusals or MARK in str(error):
                error.loc = self.loc  # type: ignore[attr-defined]
                self._refusals.append(error)
            self.builder.position_at_end(self.builder.append_basic_block())
            return
        function = self.func_ir.func_id.func
        for exit in exits if not isinstance(inst, ir.Return) else ():
            if self.loc.filename in function.build.files:
                raising.mark(
                    exit, place_number(function.build.files, self.loc.filename, self.loc.line)
                )
            elif function.is_entry:
                raising.keep(exit, self.fnargs[0], function.build.spec.frame)
            self._catching.divert(self.context, self.builder, inst, exit)

    def _lower_statement(self, inst: Any) -> None:
        if isinstance(inst, ir.SetAttr) and isinstance(self.typeof(inst.target.name), Owned):
            owner, value = self.operand(inst.target)
            _set_attribute(
                self.memory(owner.build), owner, value, inst.attr, *self.operand(inst.value)
            )
            return
        if isinstance(inst, ir.DelItem) and self._owns_items(self.typeof(inst.target.name)):
            is_slice = isinstance(self.typeof(inst.index.name), types.SliceType)
            edit = list_edits.delete_slice if is_slice else list_edits.delete_at
            self.memory().call(edit, types.none, *map(self.operand, (inst.target, inst.index)))
            return
        if isinstance(inst, ir.Assign) and isinstance(self.typeof(inst.target.name), types.Float):
            self._check_widening(inst.value)
        super().lower_inst(inst)

    def _owns_items(self, kind: Any) -> bool:
        """Whether it is a list of lists, arrays, tables, or tuples with those."""
        models = self.context.data_model_manager
        return isinstance(kind, types.List) and models[kind.dtype].contains_nrt_meminfo()

    def _check_widening(self, value: Any) -> None:
        if isinstance(value, ir.Expr) and value.op == "cast":
            value = value.value
        if isinstance(value, ir.Var) and exact.is_long(self.typeof(value.name)):
            self.memory().exact_float(*self.operand(value))

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        target = self.typeof(target_var.name)
        if isinstance(target, RawArray):
            memory = self.memory(target.build)
            address = memory.at(
                self.loadvar(target_var.name), target.detail, self.loadvar(index_var.name)
            )
            return memory.store(target.detail, address, *self.operand(value_var))
        if self.is_authors:
            self._check_index(target_var, index_var)
        if isinstance(target, types.Array | types.List | types.NumpyFlatType):
            item = getattr(target, "array_type", target).dtype
            arrays.require_fit(self.memory(), item, *self._present(value_var))
        if isinstance(target, types.List) and isinstance(signature.args[1], types.SliceType):
            operands = map(self.operand, (target_var, index_var, value_var))
            return self.memory().call(list_edits.set_slice, types.none, *operands)
        return super().lower_setitem(target_var, index_var, value_var, signature)

    def _check_index(self, sequence: Any, index: Any) -> None:
        if index is not None:
            raising.require_indices(self.memory(), self._present(sequence), self._present(index))

    def lower_print(self, inst: Any) -> None:
        if any(isinstance(self.typeof(arg.name), Name | Owned) for arg in inst.args):
            raise refusal("compiled code can print numbers and text, but no string id or record")
        super().lower_print(inst)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        if self.is_authors:
            self._check_entries(expr)
        if expr.op in ("getitem", "static_getitem") and self.is_authors:
            self._check_index(expr.value, expr.index if expr.op == "getitem" else expr.index_var)
        kinds = [self.typeof(variable.name) for variable in expr.list_vars()]
        if expr.op == "getattr" and isinstance(kinds[0], Owned) and isinstance(resty, types.List):
            require_declared_items(kinds[0], expr.attr, resty)
        is_ufunc = any(isinstance(getattr(k, "typing_key", None), np.ufunc) for k in kinds)
        if is_ufunc or (expr.op in OPERATORS and any(isinstance(k, types.Array) for k in kinds)):
            return self._lower_on_arrays(resty, expr)
        if expr.op == "unary" and expr.fn is operator.neg:
            scalars.require_negatable(self.memory(), *self._present(expr.value))
        return super().lower_expr(resty, expr)

    def _check_entries(self, expr: Any) -> None:
        """Numba casts what a list is given, or asked for, to the type of its entries."""
        emit, method = self.memory(), None
        if expr.op in ("binop", "inplace_binop") and expr.fn in (operator.contains, operator.iadd):
            owner, entries = self.typeof(expr.lhs.name), [expr.rhs]
        elif expr.op == "call" and isinstance(self.typeof(expr.func.name), types.BoundFunction):
            owner, entries = self.typeof(expr.func.name).this, expr.args
            naming = ir_utils.guard(ir_utils.get_definition, self.func_ir, expr.func)
            method = naming.attr if getattr(naming, "op", None) == "getattr" else None
        else:
            return
        if isinstance(owner, types.List) or method == "fill":
            for entry in entries[method in ("insert", "pop") :][:1]:
                arrays.require_fit(emit, owner.dtype, *self.operand(entry))
        if isinstance(owner, types.List) and method == "sort" and owner.dtype == types.float64:
            with for_iter(self.context, self.builder, owner, self.loadvar(expr.func.name)) as loop:
                is_number = self.builder.fcmp_ordered("ord", loop.value, loop.value)
                emit.require(is_number, UNORDERED, ValueError)

    def _lower_on_arrays(self, resty: Any, expr: Any) -> Any:
        emit, (target, sources) = self.memory(), self._target_and_sources(expr)
        for source in sources:
            arrays.require_broadcast(emit, self.operand(target), self.operand(source))
        self._copies = {
            source.name: arrays.apart(emit, self.operand(target), self.operand(source))
            for source in sources
        }
        self.context = arrays.checking(emit)
        try:
            result = super().lower_expr(resty, expr)
        finally:
            self.context, copies, self._copies = emit.context, self._copies, {}
        for name, copy in copies.items():
            self.decref(self.typeof(name), copy)
        is_whole = isinstance(getattr(resty, "dtype", None), types.Integer)
        if is_whole and (item := self._numpys_item(expr, set())) is not None:
            arrays.require_fit(emit, item, resty, result)
        return result

    def _target_and_sources(self, expr: Any) -> tuple[Any, set[Any]]:
        """If the operation is in place: the array that it writes, and the others that it reads."""
        target, sources = None, []
        if expr.op == "inplace_binop" and isinstance(self.typeof(expr.lhs.name), types.Array):
            target, sources = expr.lhs, [expr.rhs]
        elif expr.op == "call":
            ufunc = getattr(self.typeof(expr.func.name), "typing_key", None)
            if isinstance(ufunc, np.ufunc) and len(expr.args) > ufunc.nin:
                *sources, target = expr.args[: ufunc.nin + 1]
        return target, {
            x for x in sources if isinstance(self.typeof(x.name), types.Array) and x != target
        }

    def _numpys_item(self, value: Any, seen: set[str]) -> Any:
        """Beside numbers, NumPy keeps the narrow type of an array that the author made, and wraps
        round. Numba widens it. Return that type, if `value` comes from such an array."""
        if isinstance(value, ir.Expr) and value.op in OPERATORS:
            sides = [x for x in value.list_vars() if isinstance(self.typeof(x.name), types.Array)]
            items = {self._numpys_item(side, seen) for side in sides}
            return items.pop() if len(items) == 1 else None
        if not isinstance(value, ir.Var) or value.name in seen:
            return None
        item: Any = getattr(self.typeof(value.name), "dtype", None)
        if self.memory().build.makes(item) and item.bitwidth < 64:
            return item
        origin = ir_utils.guard(ir_utils.get_definition, self.func_ir, value)
        return self._numpys_item(origin, seen | {value.name})

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        signature = self.fndesc.calltypes[expr]
        if op in exact.COMPARISONS or op in (operator.contains, operator.is_, operator.is_not):
            kinds, values = zip(*map(self.operand, (expr.lhs, expr.rhs)), strict=True)
            value = scalars.compared(self.memory(), op, kinds, values)
        else:
            kinds, values = zip(*map(self._present, (expr.lhs, expr.rhs)), strict=True)
            operation = op, kinds, values, signature.return_type
            value = scalars.calculated(self.memory(), *operation) if self.is_checked else None
        if value is not None:
            return self.context.cast(self.builder, value, signature.return_type, resty)
        if signature.args[0] != kinds[0]:
            expr.static_rhs = ir.UNDEFINED  # Numba would take the widened base for a narrow one
        return super().lower_binop(resty, expr, op)

    def lower_call(self, resty: Any, expr: Any) -> Any:
        callee = self.typeof(expr.func.name)
        if isinstance(callee, Method):
            return self._call_method(callee, resty, expr)
        if self._owns_items(owner := getattr(callee, "this", None)):  # noqa: SIM102
            if edit := list_edits.METHODS.get((callee.typing_key, len(expr.args))):
                result = self.fndesc.calltypes[expr].return_type
                operands = (owner, self.loadvar(expr.func.name)), *map(self.operand, expr.args)
                value = self.memory().call(edit, result, *operands)
                return self.context.cast(self.builder, value, result, resty)
        is_truth = getattr(callee, "typing_key", None) is bool
        if is_truth and self.fndesc.calltypes[expr].args == (types.none,):
            return cgutils.false_bit  # Numba has this only to inline
        given, emit = [*expr.args, *(arg for _, arg in expr.kws)], self.memory()
        are_numbers = all(scalars.is_number(self.typeof(arg.name)) for arg in given)
        is_built_in = isinstance(callee, types.Function | types.NumberClass)
        if not (given and are_numbers and is_built_in and self.is_checked):
            return super().lower_call(resty, expr)
        kinds, values = zip(*map(self._present, given), strict=True)
        result = self.fndesc.calltypes[expr].return_type
        if (value := scalars.called(emit, callee, kinds, values, result)) is not None:
            return self.context.cast(self.builder, value, result, resty)
        value = super().lower_call(resty, expr)
        function = getattr(callee, "typing_key", None)
        if getattr(function, "__module__", None) == "math" and resty == types.float64:
            numbers = list(map(emit.rounded, kinds, values))
            scalars.require_defined(emit, f"math.{function.__name__}()", value, numbers)  # type: ignore[union-attr]
        return value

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
