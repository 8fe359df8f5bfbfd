"""The steps that start a traversal, follow edges, and run children. All is collective."""

from collections.abc import Sequence
from typing import Any

from gremlin_python.process.traversal import Direction, P
from gremlin_python.structure.graph import Element

from bsp.errors import InputError
from bsp.query import values
from bsp.query.adjacency import Hop
from bsp.query.degrees import Degree
from bsp.query.expressions import Expression, Literal, Variable, call
from bsp.query.gremlin import elements, objects, terms
from bsp.query.gremlin.builder import CURRENT, FAR, NEAR, Builder, is_barrier, translates
from bsp.query.gremlin.bytecode import Chain, Step, chain, unsupported
from bsp.query.gremlin.interchange import to_column
from bsp.query.gremlin.operators import OBJECT, Computed, Insert, InTurn, Repeat
from bsp.query.grouping import Aggregate, Fold
from bsp.query.plan import KEPT, Apply, Filter, Gather, Project, Union, Unwind, Weigh
from bsp.query.properties import Read
from bsp.query.rows import WEIGHT
from bsp.query.traversal import Expand, Lookup, Scan, Spread
from bsp.query.values import EDGE, VERTEX

DIRECTIONS = {"out": "out", "in": "in", "both": "twice"}
TURNS = ("until", "emit", "until first", "emit first")  # the order in which a traverser meets them
MOST_UNROLLED = 12  # steps of a repeat() that flow in batches, and need not hold a whole loop


def ids_in(builder: Builder, given: Sequence[Any]) -> list[Any]:
    """An id may come in a list, as its element, or as the text of an integer."""
    flat = [y for x in given for y in (x if isinstance(x, list | set | tuple) else [x])]
    found = [x.id if isinstance(x, Element) else x for x in flat]
    if not builder.access.ids.dtype.is_integer():
        return found
    return [int(x) if isinstance(x, str) and x.removeprefix("-").isdecimal() else x for x in found]


@translates("V")
def _vertices(builder: Builder, step: Step) -> None:
    is_start = builder.is_start
    if step.args:
        builder.add(Unwind(OBJECT, Literal(ids_in(builder, step.args))), Lookup(OBJECT, CURRENT))
    else:
        builder.add(*_found(builder))
    builder.moved()
    builder.is_ordered = bool(step.args) and (is_start or builder.is_ordered)


def _found(builder: Builder) -> list[Any]:
    """The filters that follow choose the way to the vertices, and still apply."""
    access, labels = builder.access, None
    names = access.names(VERTEX)
    for step in builder.following if builder.is_start else ():
        if step.name not in ("as", "has", "hasId", "hasLabel"):
            break
        are_plain = bool(step.args) and all(isinstance(x, str | int) for x in step.args)
        if step.name == "hasId" and are_plain:
            wanted = Literal(list(dict.fromkeys(ids_in(builder, step.args))))
            return [Unwind(OBJECT, wanted), Lookup(OBJECT, CURRENT)]
        if step.name == "has" and are_plain and len(step.args) > 1 and step.args[-2] in names:
            *_, name, value = step.args
            if access.dtype(VERTEX, name).to_python() is type(value):
                return [Lookup(OBJECT, Literal(value), name)]
        if step.name == "hasLabel" and are_plain and "label" in names and VERTEX not in step.args:
            labels = tuple(map(str, step.args))
    return [Scan(OBJECT, labels)]


@translates("E")
def _edges(builder: Builder, step: Step) -> None:
    builder.add(Scan(NEAR), Expand(NEAR, Hop(), FAR, OBJECT))
    if not builder.access.is_directed:
        builder.add(Filter(call("=", Read((CURRENT,), "startnode"), Variable(NEAR))))
    if step.args:
        wanted = P.within(ids_in(builder, step.args))
        builder.add(Filter(terms.tested(builder, terms.token(builder, "id"), wanted)))
    builder.moved()
    builder.is_ordered = False


@translates("inject")
def _inject(builder: Builder, step: Step) -> None:
    if builder.is_for_each:
        raise unsupported("inject() in a child that runs for each traverser")
    new = Builder(builder.context)
    new.started()
    column = to_column(builder.access, step.args)
    builder.add(Insert(column, tuple(new.operators), builder.is_start))
    builder.is_ordered |= builder.is_start
    builder.is_start, builder.arrived = False, ""


@translates("to", "toE")
def _to(builder: Builder, step: Step) -> None:
    if not step.args or not isinstance(step.args[0], Direction):
        raise step.misused()
    _hop(builder, Step(step.args[0].name.lower() + step.name[2:], step.args[1:]))


@translates("out", "in", "both", "outE", "inE", "bothE")
def _hop(builder: Builder, step: Step) -> None:
    if not all(isinstance(x, str) for x in step.args):
        raise step.misused()
    direction, to_edges = step.name.removesuffix("E"), step.name.endswith("E")
    hop = Hop(DIRECTIONS[direction], tuple(dict.fromkeys(step.args)) or None)
    builder.add(Project(((NEAR, builder.of_object(step.name, {VERTEX: objects.same})),)))
    builder.require(NEAR)
    if [(x.name, x.args) for x in builder.following[:1]] == [("count", ())]:
        builder.add(Weigh(Degree((Variable(NEAR),), hop)))
        return
    if builder.is_counted and not builder.is_merged:
        keys = tuple((x, Variable(x)) for x in dict.fromkeys([NEAR, *builder.context.columns]))
        builder.add(Aggregate(keys, ((WEIGHT, Fold((), "count")),)))
    builder.is_ordered &= builder.is_sorted
    builder.add(*[Spread(NEAR)] * (builder.access.comm.size > 1 and not builder.is_ordered))
    builder.add(Expand(NEAR, hop, FAR, OBJECT) if to_edges else Expand(NEAR, hop, OBJECT))
    builder.moved(direction * to_edges)
    builder.is_merged = False


@translates("inV", "outV", "otherV", "bothV")
def _end(builder: Builder, step: Step) -> None:
    """An undirected edge points the way that it was entered."""

    def end(which: str) -> Expression:
        if builder.arrived in ("out", "in"):
            return Variable(NEAR if (which == "source") == (builder.arrived == "out") else FAR)
        cases = {EDGE: lambda x: builder.access.end(elements.of(x), which)}
        return builder.of_object(step.name, cases)

    if step.name == "bothV":
        builder.move_to_each(objects_of(end("source"), end("target")))
    elif step.name == "otherV":
        builder.move(Computed((Variable(FAR),), "otherV", _entered))
    else:
        builder.move(end("target" if step.name == "inV" else "source"))


def _entered(run: Any, far: values.Column) -> values.Column:
    if not values.known(far).all():
        run.fail("otherV() needs an edge that outE(), inE() or bothE() has just entered")
    return far


def objects_of(*parts: Expression) -> Expression:
    """A list of those that are there."""
    return Computed(parts, "list", lambda _, *x: objects.as_list(x, len(x[0])))


def _children(step: Step, counts: Sequence[int] = ()) -> list[Chain]:
    if len(step.children) != len(step.args) or (counts and len(step.args) not in counts):
        raise step.misused()
    return step.children


def _for_each(builder: Builder, child: Builder, steps: Chain, keeps_past: bool) -> None:
    if steps.has("order"):
        builder.put_in_order()
    names = (OBJECT, *(builder.context.columns if keeps_past else ()))
    builder.add(Apply(tuple(child.operators), names, in_order=builder.is_ordered))
    builder.is_merged, builder.arrived = False, ""
    if not keeps_past:
        builder.moved()


@translates("local", "flatMap")
def _local(builder: Builder, step: Step) -> None:
    (steps,) = _children(step, [1])
    _for_each(builder, builder.for_each(steps), steps, step.name == "local")


@translates("map")
def _map(builder: Builder, step: Step) -> None:
    builder.move(builder.first(*_children(step, [1])))


def _branches(
    builder: Builder, step: Step, cases: Sequence[tuple[Expression | None, Chain]]
) -> None:
    """Each child gets the traversers that pass its condition."""
    is_whole = builder.is_start or is_barrier(step)
    if not is_whole and Chain([step]).has("order"):
        builder.put_in_order()
    plans = []
    for condition, steps in cases:
        plans.append(
            (*([] if condition is None else [Filter(condition)]), *builder.branch(steps).operators)
        )
    if not plans:
        builder.add(Project(((OBJECT, Literal(None)),)))
        builder.require(OBJECT)
        builder.started()
    elif is_whole:
        builder.add(Gather(), Union(tuple(plans)))
        builder.is_ordered = Chain([step]).has("order")
        builder.add(*[InTurn()] * builder.is_ordered)
    elif builder.is_ordered:
        names = (OBJECT, *builder.context.columns)
        builder.add(Apply((Union(tuple(plans)),), names, in_order=True))
    else:
        builder.add(Union(tuple(plans)))
    builder.is_start, builder.is_merged, builder.arrived = False, False, ""


@translates("union")
def _union(builder: Builder, step: Step) -> None:
    _branches(builder, step, [(None, steps) for steps in _children(step)])


def condition(builder: Builder, given: Any) -> Expression:
    if isinstance(given, Chain):
        return builder.exists(given)
    return terms.tested(builder, CURRENT, given)


@translates("choose")
def _choose(builder: Builder, step: Step) -> None:
    if len(step.args) < 2 or not isinstance(test := step.args[0], Chain | P):
        raise unsupported("choose() but with a condition and one or two traversals")
    children = [*_children(Step(step.name, step.args[1:]), [1, 2]), chain()]
    holds = Variable(f"{KEPT}holds")
    builder.add(Project(((holds.name, condition(builder, test)),)))
    taken = Step("choose", tuple(children))
    _branches(builder, taken, [(holds, children[0]), (call("not", holds), children[1])])


@translates("coalesce", "optional")
def _coalesce(builder: Builder, step: Step) -> None:
    """A child runs once as a condition, and again for its results."""
    if step.has_side_effect:
        raise unsupported(f"a side effect inside {step.name}()")
    is_optional = step.name == "optional"
    rest, each = (chain(), "local") if is_optional else (chain(Step("discard")), "flatMap")
    for steps in reversed(_children(step, [1] * is_optional)):
        rest = chain(Step("choose", (steps, chain(Step(each, (steps,))), rest)))
    builder.extend(rest, builder.is_counted)


@translates("repeat")
def _repeat(builder: Builder, step: Step) -> None:
    name, body = (None, *step.args)[-2:]
    if not isinstance(body, Chain) or len(step.args) > 2:
        raise step.misused()
    if any(x.name == "inject" for x in body):
        raise InputError("The parent of inject()-step can not be repeat()-step")
    (times,) = (step.modulator("until") or step.modulator("until first") or (None,))[-1:]
    is_plain = len(step.modulators) == 1 and isinstance(times, int) and not is_barrier(step)
    if is_plain and 0 < times * len(body) <= MOST_UNROLLED and not body.has("loops", "repeat"):
        following = builder.following
        builder.extend([*body] * times, builder.is_counted, following)
        return
    if is_barrier(step):
        builder.put_in_order()
    builder.is_merged, builder.arrived, checks = False, "", []
    for part in filter(step.modulators.__contains__, TURNS):
        *_, given = step.modulator(part) or (None,)
        checks.append((part.endswith("first"), part.startswith("until"), _check(builder, given)))
    inner = builder.branch(body)
    builder.add(Repeat(name, tuple(inner.operators), tuple(checks)))
    builder.is_ordered &= inner.is_ordered
    builder.is_ordered |= inner.is_ordered and body.has("order")
    builder.add(*[InTurn()] * builder.is_ordered)


def _check(builder: Builder, given: Any) -> Expression:
    if given is None:
        return Literal(True)
    if isinstance(given, int):
        return call(">=", _loops(None), Literal(given))
    return condition(builder, given)


def _loops(name: str | None) -> Expression:
    def read(run: Any, column: values.Column) -> values.Column:
        if name not in run.loops:
            raise InputError(f"loops({repr(name) * bool(name)}) is inside no such repeat()")
        return objects.constant(run.loops[name], len(column))

    return Computed((CURRENT,), "loops", read)


@translates("loops")
def _count_loops(builder: Builder, step: Step) -> None:
    builder.move(_loops(step.args[0] if step.args else None))
