"""What the steps of a traversal share while they become a plan. All is collective.

A row is a traverser. It has its OBJECT, and further columns only for what some step will ask: the
objects of its labels, its path, and the ends of the edge that it has just entered.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from gremlin_python.process.traversal import Pop

from bsp.errors import InputError
from bsp.query import values
from bsp.query.access import Access
from bsp.query.expressions import Expression, Variable, call
from bsp.query.gremlin import objects
from bsp.query.gremlin.bytecode import Chain, Step, unsupported
from bsp.query.gremlin.operators import OBJECT, Computed
from bsp.query.ordering import Sort
from bsp.query.plan import KEPT, Filter, Operator, Plan, Project, Subquery, Unwind
from bsp.query.rows import Rows, Run
from bsp.query.values import Column

PATH, BITS, NEAR, FAR = (f"{KEPT}{name}" for name in ("path", "labels", "near", "far"))
CURRENT = Variable(OBJECT)
MOST_LABELS = 63
MOST_STEPS = 200
REDUCING = ("count", "sum", "min", "max", "mean", "fold", "group", "groupCount", "cap")
# Each needs all the traversers that come to it, unless its scope is local.
BARRIERS = (*REDUCING, "aggregate", "barrier", "dedup", "limit", "order", "range", "skip", "tail")
SHARING = ("union", "choose", "repeat")  # whose children get all traversers at once
COUNTING = ("count", "sum", "min", "max", "mean", "groupCount", "dedup")

Translate = Callable[["Builder", Step], None]
STEPS: dict[str, Translate] = {}


def translates(*names: str) -> Callable[[Translate], Translate]:
    def register(function: Translate) -> Translate:
        STEPS.update(dict.fromkeys(names, function))
        return function

    return register


def is_barrier(step: Step) -> bool:
    if step.name in SHARING:
        return any(is_barrier(inner) for child in step.children for inner in child)
    return step.name in BARRIERS and not step.is_local


def last_of(label: str) -> str:
    return f"{KEPT}last {label}"


def all_of_label(label: str) -> str:
    return f"{KEPT}all {label}"


class Context:
    """What holds for a whole traversal. `constants` and `effects` are its side effects: a value
    that was given, or the plan that makes one of the remembered rows."""

    def __init__(self, access: Access, chain: Chain, constants: dict[str, Column]) -> None:
        steps = list(chain.walk())
        named = (x for step in steps if step.name == "as" for x in step.args)
        self.access, self.constants, self.labels = access, constants, list(dict.fromkeys(named))
        if len(steps) > MOST_STEPS or len(self.labels) > MOST_LABELS:
            raise InputError(f"a traversal has at most {MOST_STEPS} steps and {MOST_LABELS} labels")
        self.effects: dict[str, Plan] = {x: () for step in steps if (x := step.side_effect)}
        # What a reader finds in these would depend on the order of the traversers.
        inside = (
            y for x in steps if x.name not in SHARING for y in Chain([x]).walk() if y is not x
        )
        self.lazy_effects = {step.side_effect for step in inside}
        has_pop = any(isinstance(x, Pop) and x != Pop.last for step in steps for x in step.args)
        self.columns = [*map(last_of, self.labels), *map(all_of_label, self.labels * has_pop)]
        self.columns += [PATH, BITS] * chain.has("path", "simplePath", "cyclicPath")
        self.columns += [NEAR, FAR] * chain.has("otherV")


@dataclass
class Builder:
    context: Context
    operators: list[Operator] = field(default_factory=list)
    is_start: bool = False  # of the whole traversal, so that there is no object yet
    is_ordered: bool = False  # whether later steps must keep the order of the rows
    is_sorted: bool = False  # whether an order() has set that, so that it outlasts a hop
    is_counted: bool = False  # whether equal rows may become one, with a weight
    is_merged: bool = True  # whether it is not worth looking for equal rows
    is_for_each: bool = False  # whether it is inside a child that runs for each traverser
    arrived: str = ""  # the direction in which the edges were entered
    following: Sequence[Step] = ()

    @property
    def access(self) -> Access:
        return self.context.access

    def add(self, *operators: Operator) -> None:
        self.operators += operators

    def extend(
        self, steps: Sequence[Step], ends_counted: bool = False, later: Sequence[Step] = ()
    ) -> "Builder":
        for place, step in enumerate(steps):
            if step.name not in STEPS:
                raise unsupported(f"the step {step.name}()")
            if self.is_start and step.name not in ("V", "E", "inject", "union"):
                raise InputError(f"a traversal cannot start with {step.name}()")
            self.following = [*steps[place + 1 :], *later]
            stop = next((x for x in steps[place:] if is_barrier(x) or x.has_side_effect), None)
            is_counted = stop.name in COUNTING and not stop.args if stop else ends_counted
            self.is_counted = is_counted and PATH not in self.context.columns
            self.is_counted &= not (stop and stop.name == "dedup" and (stop.by or self.is_sorted))
            STEPS[step.name](self, step)
            self.is_sorted |= Chain([step]).has("order")
        return self

    def branch(self, steps: Sequence[Step]) -> "Builder":
        """A child that gets all the traversers."""
        return replace(self, operators=[]).extend(steps, self.is_counted)

    def for_each(self, steps: Sequence[Step]) -> "Builder":
        """A child that runs for each traverser by itself."""
        child = Builder(self.context, is_ordered=True, is_for_each=True, arrived=self.arrived)
        return child.extend(steps)

    def subquery(self, child: "Builder", gives: str) -> Expression:
        ends = [NEAR, FAR] * bool(self.arrived)
        names = tuple(dict.fromkeys([OBJECT, *self.context.columns, *ends]))
        return Subquery(tuple(map(Variable, names)), names, tuple(child.operators), gives, OBJECT)

    def exists(self, steps: Sequence[Step]) -> Expression:
        return self.subquery(self.for_each(steps), "exists")

    def first(self, steps: Sequence[Step]) -> Expression:
        child = self.for_each(steps)
        child.put_in_order()
        return self.subquery(child, "first")

    def of_object(self, step: str, cases: objects.Cases, of: Expression = CURRENT) -> Expression:
        return Computed((of,), step, lambda run, x: objects.by_kind(run, step, x, cases))

    def require(self, name: str) -> None:
        self.add(Filter(call("not", call("is null", Variable(name)))))

    def move(self, value: Expression) -> None:
        """To another object. A traverser for which there is none ends."""
        self.add(Project(((OBJECT, value),)))
        self.require(OBJECT)
        self.moved()

    def move_to_each(self, lists: Expression) -> None:
        self.add(Unwind(OBJECT, lists))
        self.moved()

    def moved(self, arrived: str = "") -> None:
        """The traversers have other objects."""
        if self.is_start:
            self.started()
            return
        new = dict.fromkeys([NEAR, FAR] * (NEAR in self.context.columns and not arrived), NOTHING)
        if PATH in self.context.columns:
            new[PATH] = _appended(PATH, CURRENT)
            new[BITS] = _appended(BITS, Computed((CURRENT,), "zero", lambda _, x: _zeros(x)))
        self.add(*[Project(tuple(new.items()))] * bool(new))
        self.arrived = arrived

    def started(self) -> None:
        """The traversers are new, and have no past."""
        new = {
            name: NO_ITEMS if name.startswith(all_of_label("")) else NOTHING
            for name in self.context.columns
        }
        if PATH in new:
            new[PATH] = Computed((CURRENT,), "list", lambda _, x: objects.alone(x))
            new[BITS] = Computed((CURRENT,), "zero", lambda _, x: objects.alone(_zeros(x)))
        self.add(*[Project(tuple(new.items()))] * bool(new))
        self.is_start, self.arrived = False, ""

    def label(self, name: str) -> None:
        new: dict[str, Expression] = {last_of(name): CURRENT}
        if all_of_label(name) in self.context.columns:
            new[all_of_label(name)] = _appended(all_of_label(name), CURRENT)
        if PATH in self.context.columns:
            bit = 1 << self.context.labels.index(name)
            new[BITS] = Computed((Variable(BITS),), "mark", lambda _, x: _marked(x, bit))
        self.add(Project(tuple(new.items())))

    def sort(self, keys: Sequence[tuple[Expression, bool]], first: int | None = None) -> None:
        """Unless the rows have an order, ties go by the objects, to be alike on any ranks."""
        ties = [OBJECT, *(x for x in self.context.columns if x == PATH)] * (not self.is_ordered)
        every = [*keys, *((Variable(name), False) for name in ties)]
        keyed = ((Computed((x,), "", lambda _, x: objects.sort_key(x)), y) for x, y in every)
        self.add(Sort(tuple(keyed), first))
        self.is_ordered = True

    def put_in_order(self) -> None:
        if not self.is_ordered:
            self.sort([])


NOTHING: Expression = Computed((CURRENT,), "nothing", lambda _, x: objects.nothing(x))
NO_ITEMS: Expression = Computed((CURRENT,), "nothing", lambda _, x: objects.as_list([], len(x)))


def _zeros(column: Column) -> Column:
    return objects.constant(0, len(column))


def _appended(name: str, value: Expression) -> Expression:
    return Computed((Variable(name), value), "append", lambda _, *x: objects.appended(*x))


def _marked(bits: Any, bit: int) -> Column:
    """With the bit set in the last item of each list."""
    lengths, items = values.items(bits)
    numbers = np.array(values.numbers(items))
    numbers[lengths.cumsum() - 1] |= bit
    return values.lists(pl.Series(numbers), lengths)


def evaluated(run: Run, builder: Builder, value: Expression, column: Column) -> Column:
    """A value of objects that no traverser holds, such as the items of a path."""
    fresh = Builder(builder.context)
    fresh.started()
    rows = Rows({OBJECT: column}, len(column))
    for operator in fresh.operators:
        (rows,) = operator.rows(run, iter([rows]))
    return value.evaluate(run, rows)
