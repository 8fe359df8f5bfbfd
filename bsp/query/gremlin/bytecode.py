"""From gremlinpython's instructions to steps, each with its modulators."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gremlin_python.process.traversal import Binding, Bytecode, P, Scope

from bsp.errors import InputError

MOST_NESTED = 20
WRITES = ("addV", "addE", "mergeV", "mergeE", "property", "drop", "io", "read", "write", "tx")
ANY = 1 << 30
# How often each step takes each of its modulators.
MODULATORS = {
    "by": dict.fromkeys(("aggregate", "dedup", "groupCount", "valueMap"), 1)
    | dict.fromkeys(("order", "project", "select", "where"), ANY)
    | dict.fromkeys(("path", "simplePath", "cyclicPath"), ANY)
    | {"group": 2},
    "from": dict.fromkeys(("path", "simplePath", "cyclicPath"), 1),
    "to": dict.fromkeys(("path", "simplePath", "cyclicPath"), 1),
    "with": {"valueMap": 1},
    "option": {},
}


@dataclass
class Step:
    """`args` and the arguments of `modulators` hold a child traversal as a `Chain`."""

    name: str
    args: tuple[Any, ...] = ()
    modulators: dict[str, list[tuple[Any, ...]]] = field(default_factory=dict)

    @property
    def by(self) -> list[tuple[Any, ...]]:
        return self.modulators.get("by", [])

    @property
    def children(self) -> "list[Chain]":
        return [x for x in self.args if isinstance(x, Chain)]

    @property
    def has_scope(self) -> bool:
        return bool(self.args) and isinstance(self.args[0], Scope)

    @property
    def is_local(self) -> bool:
        return self.has_scope and self.args[0] == Scope.local

    @property
    def side_effect(self) -> str | None:
        """The name of the one that it writes."""
        is_named = len(self.args) == 1 and isinstance(self.args[0], str)
        return (
            self.args[0] if is_named and self.name in ("aggregate", "group", "groupCount") else None
        )

    @property
    def has_side_effect(self) -> bool:
        return any(step.side_effect for step in Chain([self]).walk())

    def modulator(self, name: str) -> tuple[Any, ...] | None:
        return self.modulators[name][0] if name in self.modulators else None

    def arguments(self) -> Iterator[Any]:
        """Its own, and its modulators'."""
        yield from self.args
        for calls in self.modulators.values():
            for call in calls:
                yield from call

    def misused(self) -> InputError:
        given = ", ".join("traversal" if isinstance(x, Chain) else repr(x) for x in self.args)
        return InputError(f"the step {self.name}() cannot take the arguments ({given})")


class Chain(tuple[Step, ...]):
    """The steps of one traversal."""

    def walk(self) -> Iterator[Step]:
        """Its steps, and those of its children."""
        for step in self:
            yield step
            for argument in step.arguments():
                if isinstance(argument, Chain):
                    yield from argument.walk()

    def has(self, *names: str) -> bool:
        return any(step.name in names for step in self.walk())


def chain(*steps: Step) -> Chain:
    return Chain(steps)


def unsupported(what: str) -> InputError:
    return InputError(f"bsp's Gremlin does not support {what}")


def parse(bytecode: Bytecode, depth: int = 0) -> Chain:
    if depth > MOST_NESTED:
        raise InputError(f"traversals may be nested {MOST_NESTED} deep at most")
    steps: list[Step] = []
    for name, *given in bytecode.step_instructions:
        if name in WRITES:
            raise unsupported(f"the step {name}(): traversals only read the graph")
        args = tuple(argument(x, name, depth) for x in given)
        last = next((step for step in reversed(steps) if step.name != "as"), None)
        if name in ("repeat", "until", "times", "emit"):
            _add_to_repeat(steps, last, name, args)
        elif name == "to" and args and not isinstance(args[0], str | Chain):
            steps.append(Step(name, args))  # to(Direction.OUT) is a step of its own
        elif name in MODULATORS:
            _modulate(last, name, args)
        else:
            steps.append(Step(name, args))
    if any(step.name == "repeat" and not step.args for step in steps):
        raise InputError("The repeat()-traversal was not defined: until, times and emit need one")
    start = 0
    if not depth and steps and steps[0].name in ("V", "E", "inject"):
        start = next((n for n, x in enumerate(steps) if n and x.name != "as"), len(steps))
    return Chain([*steps[:start], *_connected(steps[start:])])


def argument(given: Any, step: str, depth: int = 0) -> Any:
    if isinstance(given, Bytecode):
        return parse(given, depth + 1)
    if isinstance(given, Binding):
        return argument(given.value, step, depth)
    if isinstance(given, P):
        return P(given.operator, argument(given.value, step), argument(given.other, step))
    if isinstance(given, list):
        return [argument(x, step, depth) for x in given]
    if callable(given) and not isinstance(given, type):
        raise unsupported(f"lambdas, as in {step}(). Give it a traversal, such as __.out()")
    return given


def _modulate(step: Step | None, name: str, args: tuple[Any, ...]) -> None:
    if step is None or step.name not in MODULATORS[name]:
        raise unsupported(f"{name}() after {step.name}()" if step else f"{name}() as a first step")
    calls, most = step.modulators.setdefault(name, []), MODULATORS[name][step.name]
    if len(calls) == most:
        title = step.name[0].upper() + step.name[1:]
        allowed = f"one {name} modulator" if most == 1 else f"two {name} modulators"
        raise InputError(f"{title} step can only have {allowed}")
    calls.append(args)


def _add_to_repeat(steps: list[Step], last: Step | None, name: str, args: tuple[Any, ...]) -> None:
    """A condition that stands before its repeat() is kept as `until first` or `emit first`."""
    part = "until" if name == "times" else name
    if name == "times":
        if len(args) != 1 or not isinstance(args[0], int):
            raise Step(name, args).misused()
    elif not (name == "emit" and not args) and not (args and isinstance(args[-1], Chain | P)):
        raise Step(name, args).misused()
    is_open = last is not None and last.name == "repeat"
    if last is not None and is_open:
        taken = {part, f"{part} first"} & last.modulators.keys()
        is_open = not (last.args if name == "repeat" else taken)
    if last is None or not is_open:
        steps.append(last := Step("repeat"))
    if name == "repeat":
        last.args = args
    else:
        last.modulators[part if last.args else f"{part} first"] = [args]


def _connected(steps: Sequence[Step]) -> Chain:
    """With `a.and_().b` as `and_(a, b)`. `or_` binds less tightly."""
    for name in ("or", "and"):
        cuts = [n for n, step in enumerate(steps) if step.name == name and not step.args]
        if cuts:
            ends = zip([-1, *cuts], [*cuts, len(steps)], strict=True)
            return chain(Step(name, tuple(_connected(steps[a + 1 : b]) for a, b in ends)))
    return Chain(steps)
