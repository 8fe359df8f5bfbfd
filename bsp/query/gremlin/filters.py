"""The steps that drop traversers. All is collective."""

from functools import partial
from typing import Any

from gremlin_python.process.traversal import P, T

from bsp.errors import InputError
from bsp.query.expressions import Call, Expression, Literal, call
from bsp.query.gremlin import elements, objects, predicates, terms, walks
from bsp.query.gremlin.builder import CURRENT, Builder, translates
from bsp.query.gremlin.bytecode import Chain, Step, chain
from bsp.query.gremlin.objects import ELEMENTS, OTHER
from bsp.query.plan import Filter

CONNECTIVES = ("and", "or", "not")


def _property(builder: Builder, key: Any) -> Expression:
    if isinstance(key, T):
        return terms.modulated(builder, [key])
    cases = {ELEMENTS: partial(elements.value, builder.access, name=key), OTHER: objects.nothing}
    return builder.of_object(f"has {key}", cases)


@translates("has", "hasNot")
def _has(builder: Builder, step: Step) -> None:
    if len(step.args) == 1:
        is_missing = call("is null", _property(builder, *step.args))
        builder.add(Filter(call("not", is_missing) if step.name == "has" else is_missing))
    elif step.name == "has" and len(step.args) in (2, 3):
        *label, key, test = step.args
        if label:
            _has_token(builder, Step("hasLabel", tuple(label)))
        if key in (T.id, T.id_):
            _has_token(builder, Step("hasId", (test,)))
        else:
            builder.add(Filter(terms.tested(builder, _property(builder, key), test)))
    else:
        raise step.misused()


@translates("hasId", "hasLabel", "hasKey", "hasValue")
def _has_token(builder: Builder, step: Step) -> None:
    name, args = step.name[3:].lower(), step.args
    if not args:
        raise step.misused()
    if name == "label" and all(isinstance(x, str) for x in args):
        cases = {
            ELEMENTS: partial(elements.labelled, builder.access, wanted=args),
            "vertex property": lambda x: objects.part(x).is_in(args),
        }
        builder.add(Filter(builder.of_object(f"hasLabel {'|'.join(args)}", cases)))
        return
    wanted = walks.ids_in(builder, args) if name == "id" else list(args)
    test = args[0] if isinstance(args[0], P) else P.within(wanted)
    builder.add(Filter(terms.tested(builder, terms.token(builder, name), test)))


@translates("is")
def _is(builder: Builder, step: Step) -> None:
    if len(step.args) != 1:
        raise step.misused()
    builder.add(Filter(terms.tested(builder, CURRENT, *step.args)))


@translates("filter", *CONNECTIVES)
def _connective(builder: Builder, step: Step) -> None:
    if not step.args or (step.name in ("filter", "not") and len(step.args) > 1):
        raise step.misused()
    if not all(isinstance(x, Chain | P) for x in step.args):
        raise step.misused()
    tests = tuple(walks.condition(builder, x) for x in step.args)
    builder.add(Filter(tests[0] if step.name == "filter" else Call(tests, step.name)))


@translates("discard")
def _discard(builder: Builder, step: Step) -> None:
    builder.add(Filter(Literal(False)))


@translates("where")
def _where(builder: Builder, step: Step) -> None:
    match step.args:
        case (Chain() as child,) if not step.by:
            builder.add(Filter(builder.exists(_with_variables(child))))
        case (P() as test,):
            _compare(builder, step, CURRENT, test)
        case (str() as name, P() as test):
            _compare(builder, step, terms.scoped(builder, name), test)
        case _:
            raise step.misused()


def _with_variables(child: Chain) -> Chain:
    """In `where()`, a label at the start selects its object, and one at the end must match."""
    steps = list(child)
    if steps and steps[0].name in CONNECTIVES:
        steps[0] = Step(steps[0].name, tuple(map(_with_variables, steps[0].children)))
    elif steps and steps[0].name == "as":
        steps[0] = Step("select", steps[0].args)
    if steps and steps[-1].name == "as":
        steps[-1] = Step("where", (P.eq(steps[-1].args[0]),))
    return chain(*steps)


def _compare(builder: Builder, step: Step, left: Expression, given: P) -> None:
    """The predicate's values are names."""
    test, sides = predicates.simplified(given), [left]
    for leaf in predicates.leaves(test):
        names = leaf.value if isinstance(leaf.value, list) else [leaf.value]
        if len(names) != 1:
            raise InputError(f"in where(), {leaf.operator}() takes one name")
        sides.append(terms.scoped(builder, names[0], is_short=True))
    turns = zip(sides, terms.ring(builder, step.by, len(sides)), strict=True)
    left, *rights = (terms.applied(builder, by, side) for side, by in turns)
    builder.add(Filter(terms.compared(test, left, rights)))
