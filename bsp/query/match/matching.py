"""From a MATCH clause, and from expressions as they are written, to those of a plan.

A *scope* gives each name's meaning. All is collective, since the planner is.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import combinations, count

from bsp.errors import InputError, unknown
from bsp.query.access import Access
from bsp.query.adjacency import Hop
from bsp.query.expressions import (
    Call,
    Comprehension,
    Differ,
    Expression,
    Literal,
    Variable,
    all_of,
    call,
    conjuncts,
)
from bsp.query.grouping import Fold
from bsp.query.match.clauses import Inner, Match, Part, Path
from bsp.query.ordering import Sort
from bsp.query.patterns import Link, Pattern, may_share
from bsp.query.plan import Apply, Filter, Operator, Plan, Project, Subquery, Unwind
from bsp.query.planner import Need, planned
from bsp.query.properties import HasLabel, Is, Once, Property, Read
from bsp.query.values import EDGE, VERTEX
from bsp.tables.columns import HIDDEN

Scope = Mapping[str, Expression]
VALUE = f"{HIDDEN}listed"


@dataclass
class Context:
    """What holds for a whole query. Without `access`, it is only checked, and gets no plan."""

    access: Access | None
    distinct_vertices: bool = False
    distinct_edges: bool = True
    numbers: "count[int]" = field(default_factory=lambda: count(1))

    def fresh(self, kind: str) -> str:
        return f"{HIDDEN}{kind}{next(self.numbers)}"

    def resolved(self, expression: Expression, scope: Scope, may_fold: bool = False) -> Expression:
        def rule(x: Expression) -> Expression | None:
            if isinstance(x, Variable):
                if x.name not in scope:
                    raise unknown("variable", x.name, scope)
                return scope[x.name]
            if isinstance(x, Fold):
                if not may_fold:
                    raise InputError(
                        f"{x} is an aggregate. It can stand only in RETURN or WITH, and in no "
                        "other aggregate"
                    )
                return replace(x, args=tuple(self.resolved(y, scope) for y in x.args))
            if isinstance(x, Comprehension):
                outer = (y.name for y in scope.values() if isinstance(y, Variable))
                item = f"{HIDDEN}{x.item} {sum(name.startswith(HIDDEN) for name in outer)}"
                inside = (self.resolved(y, {**scope, x.item: Variable(item)}) for y in x.args[1:])
                return Comprehension((x.args[0].rewritten(rule), *inside), x.gives, item)
            return self._subquery(x, scope) if isinstance(x, Inner) else None

        return expression.rewritten(rule)

    def _subquery(self, inner: Inner, scope: Scope) -> Expression:
        if inner.is_bare and (new := [x for x in inner.match.names if x not in scope]):
            raise InputError(
                f"no variable {new[0]!r}. To name more in a condition, write EXISTS {{ ... }}"
            )
        names = tuple(x for x in scope if x in inner.variables)
        matching = Matching(self, inner.match, {name: Variable(name) for name in names})
        if inner.value is None:
            plan = matching.plan(set(), "any" if inner.gives == "exists" else "signed")
        else:
            value = self.resolved(inner.value, matching.scope)
            plan = matching.plan(value.variables, "rows")
            plan += (Project(((VALUE, value),), False), Sort(((Variable(VALUE), False),)))
        return Subquery(tuple(scope[x] for x in names), names, plan, inner.gives, VALUE)


class Matching:
    """One MATCH clause. `scope` is the one after it."""

    def __init__(self, context: Context, clause: Match, outer: Scope) -> None:
        self.context, self.clause, self.outer = context, clause, outer
        self.scope = {**outer, **{x: Variable(x) for x in clause.names}}
        self.vertices: dict[str, None] = {}
        self.links: list[Link] = []
        self.paths: dict[str, list[Link | str]] = {}  # the first vertex, and the links
        self.conditions: list[Expression] = []
        self._before: list[Operator] = []
        self._bound, self._kinds = set(outer), dict[str, str]()
        for path in clause.paths:
            self._add_path(path)
        if clause.where is not None:
            self.conditions += conjuncts(context.resolved(clause.where, self.scope))

    def _declare(self, name: str, kind: str) -> None:
        if (other := self._kinds.get(name)) and not other == kind == "a vertex":
            cause = f"comes twice as {kind}" if other == kind else f"is both {other} and {kind}"
            raise InputError(f"{name} {cause} of the pattern")
        if kind == "a path" and name in self.outer:
            raise InputError(f"{name} cannot name a path, since it is defined already")
        self._kinds[name] = kind

    def _tests(self, name: str, part: Part) -> list[Expression]:
        given = ((x, self.context.resolved(y, self.scope)) for x, y in part.properties)
        return [call("=", Property((Variable(name),), x), y) for x, y in given]

    def _add_path(self, path: Path) -> None:
        names = [part.name or self.context.fresh("v") for part in path.parts[::2]]
        for name, part in zip(names, path.parts[::2], strict=True):
            self._declare(name, "a vertex")
            if name in self.outer and name not in self.vertices:
                self._before.append(Filter(Is((Variable(name),), VERTEX)))
            self.vertices[name] = None
            self.conditions += [HasLabel((Variable(name),), labels) for labels in part.labels]
            self.conditions += self._tests(name, part)
        links = [
            self._link(*ends, path.shortest)
            for ends in zip(names, path.parts[1::2], names[1:], strict=False)
        ]
        self.links += links
        if path.name:
            self._declare(path.name, "a path")
            self.paths[path.name] = [names[0], *links]

    def _link(self, left: str, part: Part, right: str, shortest: str) -> Link:
        name, access = part.name or self.context.fresh("e"), self.context.access
        self._declare(name, "an edge")
        if name in self.outer:
            given, name = Variable(name), self.context.fresh("e")
            self.conditions.append(call("=", Variable(name), given))
            if not part.lengths:
                self._before.append(Filter(Is((given,), EDGE)))
                self._bind_end(left, given)
        direction = part.direction if access is None or access.is_directed else "both"
        hop, tests = (
            Hop(direction, part.labels[0] if part.labels else None),
            self._tests(name, part),
        )
        lengths = part.lengths or ((1, 1) if shortest else None)
        if not lengths:
            self.conditions += tests
            return Link(name, left, right, hop)
        if any(x.variables != {name} for x in tests):
            raise InputError(
                "a variable among the values of a path's edges is not supported; use all(...) in "
                "WHERE"
            )
        if lengths[1] is None and not (
            shortest or self.context.distinct_edges or self.context.distinct_vertices
        ):
            raise InputError(
                "a path whose edges may repeat needs a greatest length, as in -[*1..3]->"
            )
        passes = Once((Variable(name),), name, all_of(tests)) if tests else None
        return Link(name, left, right, hop, lengths, passes, shortest)

    def _bind_end(self, vertex: str, edge: Expression) -> None:
        """A pattern with an edge that is known already starts at either of its ends."""
        if vertex not in self._bound:
            ends = Call((Read((edge,), "startnode"), Read((edge,), "endnode")), "list of")
            self._before.append(Unwind(vertex, call("distinct items", ends)))
            self._bound.add(vertex)

    def path(self, name: str) -> Expression:
        first, *links = self.paths[name]
        vertices, edges = [call("list of", Variable(str(first)))], list[Expression]()
        for link in links:
            assert isinstance(link, Link)
            if link.lengths:
                vertices.append(call("tail", Variable(link.vertices)))
                edges.append(Variable(link.name))
            else:
                vertices.append(call("list of", Variable(link.right)))
                edges.append(call("list of", Variable(link.name)))
        joined = partial(reduce, partial(call, "+"))
        return call("path of", joined(vertices), joined(edges or [Literal([])]))

    def _pattern(self, conditions: list[Expression]) -> Pattern:
        context, unequal = self.context, []
        links = [x for x in self.links if not x.shortest]
        for a, b in combinations(links if context.distinct_edges else [], 2):
            if may_share(a, b) and (a.lengths or b.lengths):
                conditions.append(Differ((Variable(a.name), Variable(b.name))))
            elif may_share(a, b):
                unequal.append((a.name, b.name))
        if context.distinct_vertices:
            unequal += combinations(self.vertices, 2)
            inner = [
                call("slice of", Variable(x.vertices), Literal(1), Literal(-1))
                for x in links
                if x.lengths
            ]
            conditions += [Differ(pair) for pair in combinations(inner, 2)]
            conditions += [Differ((x, Variable(y))) for x in inner for y in self.vertices]
        kept = []
        for x in conditions:
            pair = [y.name for y in x.args if isinstance(y, Variable) and y.name in self.vertices]
            if isinstance(x, Call) and x.name == "<>" and len(set(pair)) == 2:
                unequal.append((pair[0], pair[1]))
            else:
                kept.append(x)
        unique = (EDGE,) * context.distinct_edges + (VERTEX,) * context.distinct_vertices
        return Pattern(tuple(self.vertices), tuple(self.links), tuple(kept), tuple(unequal), unique)

    def plan(self, needed: Set[str], need: Need) -> Plan:
        """It gives those of its variables that are `needed`."""
        paths = {name: self.path(name) for name in self.paths}
        conditions = (
            [x.substituted(paths) for x in self.conditions] if paths else list(self.conditions)
        )
        for link in self.links:
            if link.shortest and any({link.name, link.vertices} & x.variables for x in conditions):
                raise InputError(
                    "a condition on a shortest path is not supported in its own MATCH. To drop the "
                    "shortest paths that fail it, write WITH * WHERE ..."
                )
        if self.context.access is None:
            return ()
        made = tuple((name, value) for name, value in paths.items() if name in needed)
        inner = set(needed).union(*(value.variables for _, value in made))
        need = "weights" if need == "signed" and self.clause.is_optional else need
        found = planned(self.context.access, self._pattern(conditions), self._bound, inner, need)
        plan = (*self._before, *found, *[Project(made)] * bool(made))
        if not self.clause.is_optional:
            return plan
        own = [*self.scope, *self.vertices, *(y for x in self.links for y in (x.name, x.vertices))]
        return (
            Apply(
                plan,
                tuple(x for x in dict.fromkeys(own) if x in needed and x not in self.outer),
                True,
            ),
        )
