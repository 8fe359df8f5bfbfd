"""Putting closures, generators and the built-ins that take them into their caller, as loops."""

import copy
import inspect
import itertools
from types import CellType, FunctionType
from typing import Any, NamedTuple

from numba.core import ir

from bsp.vertex.compiled.translation import Body, op_of, redirect, translated
from bsp.vertex.references import is_authors

RENAMED = "__in"  # parts an inlined variable's name from its number
UNSET: Any = (
    object()
)  # to assign it does nothing, so the variable takes the type of what comes next


class Callee(NamedTuple):
    """`captured` has the caller's variable for each name that a closure shares with it."""

    function: Any
    captured: dict[str, Any]
    arguments: list[Any]  # for each parameter, a variable or a constant


class Inliner(Body):
    def __init__(self, function: Any) -> None:
        super().__init__(function.blocks)
        self._numbers = itertools.count()
        self._homes: dict[int, tuple[FunctionType, dict[str, Any]]] = {}
        self.adopt(function.func_id.func, list(self.steps()), {}, function.arg_names[:1])

    def adopt(self, function: Any, steps: list[Any], cells: dict[str, Any], first: Any) -> None:
        """Note where the closures that `steps` make find their globals and their variables."""
        for name in function.__code__.co_cellvars:
            cells.setdefault(name, self.scope.redefine(name, steps[0].loc, rename=False))
        for step in steps:
            if op_of(getattr(step, "value", None)) == "make_function":
                self._homes[id(step)] = function, cells

    def closure(self, making: Any) -> tuple[FunctionType, dict[str, Any]]:
        """A function for the statement that makes a closure, and the variables that it captures."""
        (home, cells), code = self._homes[id(making)], making.value.code
        outer = dict(zip(home.__code__.co_freevars, home.__closure__ or (), strict=True))
        defaults = making.value.defaults or ()
        if isinstance(defaults, ir.Var):
            defaults = self.value(defaults).items
        closure = tuple(outer.get(name, CellType()) for name in code.co_freevars)
        function = FunctionType(code, home.__globals__, None, tuple(defaults), closure)
        return function, {name: cells[name] for name in code.co_freevars if name in cells}

    def _copy_in(self, callee: Callee, call: Any) -> tuple[list[Any], list[int]]:
        """Add the callee's blocks. Return what gives it its arguments, and its blocks' labels."""
        function, captured, number = callee.function, callee.captured, next(self._numbers)
        source, is_own = translated(function), not is_authors(function)
        variables: dict[str, Any] = {}

        def renamed(value: Any) -> Any:
            if isinstance(value, ir.Var):
                return variable(value.name)
            if type(value) in (list, tuple):
                return type(value)(map(renamed, value))
            if isinstance(value, ir.FreeVar):
                return captured.get(value.name) or ir.Global(value.name, value.value, call.loc)
            if op_of(value) == "cast":
                return renamed(value.value)
            if isinstance(value, ir.Inst):
                parts = value._kws if isinstance(value, ir.Expr) else vars(value)
                parts.update({name: renamed(part) for name, part in parts.items()})
            if is_own and hasattr(value, "loc"):  # so that the author's line is blamed
                value.loc = call.loc
            return value

        def variable(name: str) -> Any:
            if (stem := name.partition(".")[0]) in captured:
                return captured[stem]
            if name not in variables:
                new = f"{'$' * is_own}{name}{RENAMED}{number}"
                variables[name] = self.scope.define(new, call.loc)
            return variables[name]

        first, bindings, steps = max(self.blocks) + 1, [], []
        labels = {label: first + label for label in source.blocks}
        for label, block in source.blocks.items():
            redirect(block, labels)
            block.scope, body = self.scope, []
            for step in map(renamed, block.body):
                if isinstance(step, ir.Assign):
                    if isinstance(step.value, ir.Var) and self._is_unset(step.value):
                        continue
                    self.settings[step.target.name].append(step)
                if isinstance(step, ir.Assign) and isinstance(step.value, ir.Arg):
                    step.value = callee.arguments[step.value.index]
                    if not isinstance(step.value, ir.Var):
                        bindings.append(self.constant(step.value, call.loc))
                        step.value = bindings[-1].target
                    bindings.append(step)
                else:
                    body.append(step)
            block.body, self.blocks[labels[label]] = body, block
            steps += body
        cells = captured | {name: variable(name) for name in function.__code__.co_cellvars}
        self.adopt(function, steps, cells, [variable(name).name for name in source.arg_names[:1]])
        return bindings, sorted(labels.values())

    def _is_unset(self, variable: Any) -> bool:
        values = [step.value for step in self.settings[variable.name]]
        return any(isinstance(value, ir.Global) and value.value is UNSET for value in values)

    def _steps_of(self, labels: list[int]) -> list[Any]:
        return [step for label in labels for step in self.blocks[label].body]

    def inline(self, call: Any, callee: Callee) -> list[Any]:
        """Replace the statement `call`, and return those that came in."""
        bindings, labels = self._copy_in(callee, call)
        label, place = self.find(call)
        body, result = self.blocks[label].body, self.scope.make_temp(call.loc)
        after = self.add_block(*body[place:])
        body[place:] = [*bindings, ir.Jump(labels[0], call.loc)]
        call.value = result
        for block in map(self.blocks.__getitem__, labels):
            if isinstance(end := block.terminator, ir.Return):
                block.body[-1:] = self.assign(end.value, end.loc, result), ir.Jump(after, end.loc)
        return self._steps_of(labels)

    def loop_over(self, call: Any) -> Any:
        """The `iternext` of the one loop that reads a generator, if it starts once for each."""
        readers = self.readers(call.target, "getiter")
        if len(readers) != 1 or op_of(getattr(readers[0], "value", None)) != "iternext":
            return None
        start = self.origin(readers[0].value.value)
        return readers[0] if start and self.is_once(call, start) else None

    def is_once(self, making: Any, use: Any) -> bool:
        """Whether `use` cannot run again unless `making` does."""
        made, used = self.find(making)[0], self.find(use)[0]
        return used not in self.reached(self.blocks[used].terminator.get_targets(), made)

    def splice(self, call: Any, callee: Callee, loop: Any) -> list[Any]:
        """Put the body of `loop` in place of the generator's one `yield`."""
        start, head = self.origin(loop.value.value), self.find(loop)[0]
        header, branch = self.blocks[head].body, self.blocks[head].terminator
        inside = self.reached([branch.truebr], self.find(start)[0])
        bindings, labels = self._copy_in(callee, call)
        steps = self._steps_of(labels)
        self.insert(call, *bindings)
        call.value = ir.Const(None, call.loc)
        while op_of(getattr(start, "value", None)) == "getiter":
            start.value = start.value.value
            start = self.origin(start.value)

        item = next(x for x in header if op_of(getattr(x, "value", None)) == "pair_first")
        parts = ("iternext", "pair_first", "pair_second")
        rest = [x for x in header[:-1] if op_of(getattr(x, "value", None)) not in parts]
        for block in map(self.blocks.__getitem__, labels):
            if isinstance(block.terminator, ir.Return):
                kept = [x for x in rest if getattr(x.value, "name", None) != item.target.name]
                block.body[-1:] = [self.assign(copy.copy(x.value), x.loc, x.target) for x in kept]
                block.body.append(ir.Jump(branch.falsebr, loop.loc))
        yielding = next(x for x in steps if isinstance(getattr(x, "value", None), ir.Yield))
        label, place = self.find(yielding)
        body = self.blocks[label].body
        resume = self.add_block(*body[place:])
        item.value, yielding.value = yielding.value.value, ir.Const(None, loop.loc)
        body[place:] = [item, *rest, ir.Jump(branch.truebr, loop.loc)]
        del self.blocks[head]
        for label, block in self.blocks.items():
            redirect(block, {head: resume if label in inside else labels[0]})
        return steps


def bound(function: FunctionType, args: list[Any], keywords: Any) -> list[Any] | None:
    """An argument or a default for each parameter, if the call fits."""
    if function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
        return None
    try:
        arguments = inspect.signature(function).bind(*args, **dict(keywords))
    except TypeError:
        return None
    arguments.apply_defaults()
    return list(arguments.arguments.values())
