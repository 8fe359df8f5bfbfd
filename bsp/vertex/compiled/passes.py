"""Numba's pipeline, with bsp's passes in place of those that change what a program means."""

from collections import Counter
from typing import Any

from numba import NumbaWarning, types
from numba.core import compiler, errors, ir, ir_utils, rewrites, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typeinfer import TypeInferer
from numba.np.ufunc.array_exprs import RewriteArrayExprs

from bsp.vertex.compiled import refusals, reports, unbound
from bsp.vertex.compiled.lowering import CheckedLower
from bsp.vertex.compiled.rewrite import Rewriter
from bsp.vertex.compiled.table_types import Site, Table, View, table_of
from bsp.vertex.compiled.translation import op_of, read_by, translated
from bsp.vertex.compiled.types import Refused, refusal


def _pass(run: Any) -> Any:
    members = {"_name": f"bsp{run.__name__}", "run_pass": lambda _, state: run(state) or True}
    members["__init__"] = lambda self: FunctionPass.__init__(self)
    return register_pass(mutates_CFG=True, analysis_only=False)(
        type("Pass", (FunctionPass,), members)
    )


@_pass
def _translate(state: Any) -> None:
    function = state.func_ir = translated(state.func_id.func, state.func_id)
    body = Rewriter(function, state.func_id.func.build, state.args[0] if state.args else None)
    body.run()
    unbound.check(body, function.arg_names)
    function._definitions = ir_utils.build_definitions(function.blocks)


class _Inferer(TypeInferer):
    def get_state_token(self) -> Any:
        return [Site.changes, *(variable.type for variable in self.typevars.values())]

    def resolve_call(self, callee: Any, args: Any, keywords: Any) -> Any:
        """Python's operators and functions take an item of a narrow array as a Python number."""
        if isinstance(callee, Refused):
            raise refusal(callee.name)
        key = getattr(callee, "typing_key", None)
        is_pythons = getattr(key, "__module__", None) in ("_operator", "math", "builtins")
        are_numbers = all(isinstance(arg, types.Number | types.Boolean) for arg in args)
        if is_pythons and are_numbers and types.uint64 not in args:
            args = type(args)(map(_widened, args))
        if key is float and tuple(map(types.unliteral, args)) == (types.boolean,):
            args = (types.int64,)
        return super().resolve_call(callee, args, keywords)


def _widened(kind: Any) -> Any:
    if isinstance(kind, types.Integer) and kind.bitwidth < 64:
        return types.int64
    return types.float64 if kind == types.float32 else kind


@_pass
def _infer(state: Any) -> None:
    """Unlike Numba's, it reports all that fails."""
    context, function = state.typingctx, state.func_ir
    inferer = _Inferer(context, function, errors.WarningsFixer(NumbaWarning))
    with context.callstack.register(state.targetctx.target, inferer, state.func_id, state.args):
        for index, pair in enumerate(zip(function.arg_names, state.args, strict=True)):
            inferer.seed_argument(pair[0], index, pair[1])
        inferer.build_constraint()
        failures = inferer.propagate(raise_errors=False)
        known = {name: x.type for name, x in inferer.typevars.items() if x.type is not None}
        tables = [table_of(x) for x in state.args if isinstance(x, Table | View)]
        if any(table.is_stale for table in tables):  # the caller will ask again
            raise refusal("the types of a set or a dict cannot be settled")
        failures = [*refusals.find(state, known, is_lost=bool(failures)), *(failures or ())]
        if failures:
            raise reports.gathered(failures, state.func_id.func)
        state.typemap, state.return_type, state.calltypes = inferer.unify()
    for kind in known.values():
        if isinstance(site := getattr(kind, "instance_type", None), Site):
            site.is_open = False


class _Fusion(RewriteArrayExprs):
    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        """Numba fuses array operations into one loop, at the last of them. That skips the checks of
        whole numbers, is too late if a call has changed an operand, and loses a named step."""
        if not super().match(function, block, typemap, calltypes):
            return False
        fusible = self.array_assigns
        waiting: set[str] = set()  # those whose readers are yet to come
        steps = (step for other in function.blocks.values() for step in other.body)
        reads = Counter(variable.name for step in steps for variable in read_by(step))
        for step in block.body:
            waiting.difference_update(read := [variable.name for variable in read_by(step)])
            name = step.target.name if isinstance(step, ir.Assign) else ""
            if name in fusible:
                kinds = [typemap[x] for x in (name, *read) if isinstance(typemap[x], types.Array)]
                waiting.add(name)
                if reads[name] > 1 or not all(isinstance(x.dtype, types.Float) for x in kinds):
                    del fusible[name]
            elif not name or op_of(step.value) in ("call", "inplace_binop"):
                for name in waiting:
                    fusible.pop(name, None)
        return bool(fusible)


@_pass
def _fuse(state: Any) -> None:
    if any(isinstance(kind, types.Array) for kind in state.typemap.values()):
        registry = type(rewrites.rewrite_registry)()
        registry.register("after-inference")(_Fusion)
        registry.apply("after-inference", state)


class _Library(JITCodeLibrary):
    """Numba would optimize each function alone, before it optimizes them all together."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Part(_Library):
    """The code of a callee. It is optimized and made machine code only within the entry point."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name = "bsp_lowering"
    lowering_class = CheckedLower

    def run_pass(self, state: Any) -> Any:
        is_part, name = state.flags.no_cpython_wrapper, state.func_id.func_qualname
        state.library = (_Part if is_part else _Library)(state.targetctx.codegen(), name)
        if is_part:
            state.flags.no_compile = True
        else:
            state.library.enable_object_caching()
        super().run_pass(state)
        if is_part:  # Numba finds a callee's code by a built-in function: any new one
            state.cr = state.cr._replace(cfunc=object().__sizeof__)
            state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
        return True


def adopt_parts(entry: Any) -> None:
    """Give the callees in the entry point's code the Python objects that they print or raise by."""
    for environment in entry._find_referenced_environments():
        entry.library.codegen.set_env(environment.env_name, environment)


_OWN = {
    untyped_passes.TranslateByteCode: _translate,
    typed_passes.NopythonTypeInference: _infer,
    typed_passes.NopythonRewrites: _fuse,
    typed_passes.NativeLowering: _Lowering,
}
# Numba's inliners then remove what they take for dead code, with some writes to arrays.
_LEFT_OUT = (
    *(untyped_passes.InlineClosureLikes, untyped_passes.MakeFunctionToJitFunction),
    *(untyped_passes.InlineInlinables, typed_passes.InlineOverloads),
)


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> Any:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        kept = [(step, text) for step, text in manager.passes if step not in _LEFT_OUT]
        manager.passes = [(_OWN.get(step, step), text) for step, text in kept]
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        stack = function.build.stack
        if function in stack:
            raise refusal(f"{function.__name__} calls itself: write it as a loop")
        stack.append(function)
        try:
            return super().compile_extra(function)
        except Exception as error:  # Numba meets some code with errors of any class
            raise reports.gathered([error], function) from None
        finally:
            stack.pop()
