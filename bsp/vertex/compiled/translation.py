"""From a function's bytecode to Numba's IR, which is a graph of blocks of plain statements.

bsp rewrites that and not the source, since a class that was typed at a prompt has no source.
"""

import dis
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from numba import types
from numba.core import bytecode, ir
from numba.core.interpreter import Interpreter
from numba.extending import intrinsic

from bsp.vertex.compiled.types import refusal

UNKNOWN: Any = object()
# Instructions that Numba lacks or gets wrong pass as others that do the same to the stack.
PASS_AS = {"SET_ADD": "LIST_APPEND", "GET_LEN": "DUP_TOP", "MATCH_SEQUENCE": "DUP_TOP"}
PASS_AS |= {"LOAD_SUPER_ATTR": "BUILD_TUPLE"}


class _Interpreter(Interpreter):
    def _remove_unused_temporaries(self) -> None:
        """Numba removes the value of `(x := ...)` while that is still in use."""

    def op_LOAD_CLOSURE(self, inst: Any, res: str) -> None:
        """A closure finds its variables by their names, once it is inlined."""
        self.store(ir.Const(None, self.loc), res)

    def op_MAP_ADD(self, inst: Any, target: str, key: str, value: str, **names: str) -> None:
        self.current_block.append(ir.SetItem(*map(self.get, (target, key, value)), self.loc))

    def _call(self, function: Any, args: list[str], result: str) -> None:
        name = self.store(ir.Global(function.__name__, function, self.loc), "$called", True)
        self.store(ir.Expr.call(name, list(map(self.get, args)), (), self.loc), result)

    def _dispatch(self, inst: Any, names: dict[str, Any]) -> None:
        match dis.opname[inst.opcode]:
            case "SET_ADD":
                self.op_SET_ADD(inst, *map(names.get, ("value", "target", "appendvar", "res")))
            case "GET_LEN":
                self._call(len, names["orig"], *names["duped"])
            case "MATCH_SEQUENCE":
                self._call(_is_sequence, names["orig"], *names["duped"])
            case "LOAD_SUPER_ATTR":
                self._call(super, names["items"][1:], names["res"])
            case _:
                super()._dispatch(inst, names)


@intrinsic
def _is_sequence(_: Any, subject: Any) -> Any:
    if not isinstance(subject, types.BaseTuple | types.List):
        raise refusal("only a tuple or a list can be matched with a sequence")
    return types.boolean(subject), lambda context, *_: context.get_constant(types.boolean, True)


def translated(function: FunctionType, identity: Any = None) -> Any:
    identity = identity or bytecode.FunctionIdentity.from_function(function)
    code = bytecode.ByteCode(identity)
    for inst in list(code.table.values()):
        if inst.opname == "LOAD_SUPER_ATTR":  # since Python 3.12: `super(...)`, and its attribute
            name = inst.arg >> 2 << 1 | inst.arg & 1
            second = bytecode.ByteCodeInst(inst.offset + 1, dis.opmap["LOAD_ATTR"], name, inst.next)
            second.lineno, inst.next, inst.arg = inst.lineno, second.offset, 3
            code.table = dict(sorted({**code.table, second.offset: second}.items()))
        inst.opname = PASS_AS.get(inst.opname, inst.opname)
    return _Interpreter(identity).interpret(code)


def op_of(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


def read_by(step: Any) -> list[Any]:
    read = step.value if isinstance(step, ir.Assign) else step
    return [read] if isinstance(read, ir.Var) else getattr(read, "list_vars", list)()


def is_pure(step: Any) -> bool:
    return isinstance(step, ir.Assign) and (
        isinstance(step.value, ir.Var | ir.Const | ir.Global | ir.FreeVar)
        or op_of(step.value) in ("make_function", "build_tuple")
    )


class Body:
    """The blocks of a function while they change, and the statements that set each variable."""

    def __init__(self, blocks: dict[int, Any]) -> None:
        self.blocks, self.scope = blocks, blocks[min(blocks)].scope
        self.settings: dict[str, list[Any]] = defaultdict(list)
        for step in self.steps():
            if isinstance(step, ir.Assign):
                self.settings[step.target.name].append(step)

    def steps(self) -> Iterator[Any]:
        return (step for block in self.blocks.values() for step in block.body)

    def assign(self, value: Any, loc: Any, target: Any = None) -> Any:
        """A statement, yet to be placed."""
        step = ir.Assign(value, target or self.scope.make_temp(loc), loc)
        self.settings[step.target.name].append(step)
        return step

    def constant(self, value: Any, loc: Any) -> Any:
        is_literal = value is None or type(value) in (bool, int, float, str)
        name = getattr(value, "__name__", "constant")
        return self.assign(ir.Const(value, loc) if is_literal else ir.Global(name, value, loc), loc)

    def find(self, step: Any) -> tuple[int, int]:
        """The label of its block, and its place there."""
        return next(
            (label, place)
            for label, block in self.blocks.items()
            for place, other in enumerate(block.body)
            if other is step
        )

    def insert(self, before: Any, *steps: Any) -> None:
        label, place = self.find(before)
        self.blocks[label].body[place:place] = steps

    def call(self, before: Any, function: Any, *args: Any, **keywords: Any) -> Any:
        """An expression that calls `function`. Arguments that are no variables are constants."""

        def variable(value: Any) -> Any:
            if isinstance(value, ir.Var):
                return value
            self.insert(before, step := self.constant(value, before.loc))
            return step.target

        named = [(name, variable(value)) for name, value in keywords.items()]
        return ir.Expr.call(variable(function), list(map(variable, args)), named, before.loc)

    def evaluate(self, before: Any, function: Any, *args: Any, **keywords: Any) -> Any:
        """Place such a call, and return its statement."""
        step = self.assign(self.call(before, function, *args, **keywords), before.loc)
        self.insert(before, step)
        return step

    def add_block(self, *steps: Any) -> int:
        self.blocks[label := max(self.blocks) + 1] = block = ir.Block(self.scope, steps[0].loc)
        block.body = list(steps)
        return label

    def origins(self, variable: Any) -> list[Any]:
        """The statements whose values the variable may hold, by way of any copies."""
        seen, waiting, found = {variable.name}, [variable.name], []
        while waiting:
            for step in self.settings[waiting.pop()]:
                if not isinstance(step.value, ir.Var):
                    found.append(step)
                elif step.value.name not in seen:
                    seen.add(step.value.name)
                    waiting.append(step.value.name)
        return found

    def origin(self, variable: Any) -> Any:
        """The one such statement, or None."""
        return found[0] if len(found := self.origins(variable)) == 1 else None

    def value(self, variable: Any) -> Any:
        return getattr(self.origin(variable), "value", None)

    def known(self, variable: Any) -> Any:
        """The Python object that it holds, or UNKNOWN."""
        value = self.value(variable)
        return value.value if isinstance(value, ir.Const | ir.Global | ir.FreeVar) else UNKNOWN

    def readers(self, variable: Any, through: str = "") -> list[Any]:
        """The statements that use its value, by way of copies and of the operation `through`."""
        by_name = defaultdict(list)
        for step in self.steps():
            for read in read_by(step):
                by_name[read.name].append(step)
        seen, waiting, found = {variable.name}, [variable.name], []
        while waiting:
            for step in by_name[waiting.pop()]:
                value = step.value if isinstance(step, ir.Assign) else None
                if not (isinstance(value, ir.Var) or op_of(value) == through):
                    found.append(step)
                elif step.target.name not in seen:
                    seen.add(step.target.name)
                    waiting.append(step.target.name)
        return found

    def reached(self, labels: list[int], avoided: int | None = None) -> list[int]:
        """The blocks that control reaches from these, each before those that it leads on to."""
        seen, ended, path = {avoided}, [], [(-1, list(labels))]
        while path:
            if not path[-1][1]:
                ended.append(path.pop()[0])
            elif (label := path[-1][1].pop()) not in seen:
                seen.add(label)
                path.append((label, list(self.blocks[label].terminator.get_targets())))
        return ended[-2::-1]

    def renumber(self) -> None:
        """Numba infers types in the order of the blocks, and in fewer rounds if that is natural."""
        numbers = {label: n for n, label in enumerate(self.reached([min(self.blocks)]))}
        blocks = {number: self.blocks[label] for label, number in numbers.items()}
        for block in blocks.values():
            redirect(block, numbers)
        self.blocks.clear()
        self.blocks.update(blocks)

    def sweep(self) -> None:
        """Drop the statements that have no effect, and whose values nothing with one needs."""
        waiting = [step for step in self.steps() if not is_pure(step)]
        needed: set[str] = set()
        while waiting:
            for variable in read_by(waiting.pop()):
                if variable.name not in needed:
                    needed.add(variable.name)
                    waiting += self.settings[variable.name]
        for block in self.blocks.values():
            block.body = [x for x in block.body if not is_pure(x) or x.target.name in needed]


def redirect(block: Any, labels: dict[int, int]) -> None:
    end = block.terminator
    for name in ("target", "truebr", "falsebr") if isinstance(end, ir.Jump | ir.Branch) else ():
        if hasattr(end, name):
            setattr(end, name, labels.get(getattr(end, name), getattr(end, name)))
