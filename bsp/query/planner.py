"""From a pattern to the operators that match it. All is collective, since it reads statistics.

It starts where the fewest vertices fit, closes a cycle as soon as it can, and otherwise takes the
edge that multiplies the rows least. Where rows are only counted, it lists no more than it must.
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial, reduce
from typing import Literal as OneOf
from typing import NamedTuple, TypeVar

import polars as pl

from bsp.query import values
from bsp.query.access import Access
from bsp.query.adjacency import Hop
from bsp.query.degrees import Between, Degree
from bsp.query.expressions import Call, Differ, Expression, Literal, Variable, all_of, call
from bsp.query.paths import AllPaths, Search
from bsp.query.patterns import Coincidences, Link, Pattern, Same
from bsp.query.plan import Filter, Operator, Plan, Project, Union, Unwind, Weigh
from bsp.query.properties import HasLabel, Once, Property, Read
from bsp.query.traversal import Expand, Intersect, Lookup, Scan, Spread, as_type
from bsp.query.values import EDGE, VERTEX

# What the rest of the query asks: all `rows`; `any` row with each value of what it needs; rows with
# `weights`; or rows with weights that may be negative, and are `signed`.
Need = OneOf["rows", "any", "weights", "signed"]
T = TypeVar("T", bound=Expression)
PASSING = 0.3  # the share that is taken to pass a condition
JOINING = 0.001  # and to equal a value of the row
SELECTIVE = 0.05  # a share of the vertices, below which a look-up beats a scan


class Equality(NamedTuple):
    """A condition that a vertex's property equals a value, or is in a list."""

    condition: Expression
    name: str
    value: Expression
    is_list: bool


def _equalities(
    vertex: str, conditions: list[Expression] | tuple[Expression, ...]
) -> list[Equality]:
    found = []
    for x in conditions:
        if isinstance(x, Call) and x.name in ("=", "in"):
            for side, value in (x.args, x.args[::-1])[: 1 + (x.name == "=")]:
                is_read = isinstance(side, Property) or (
                    isinstance(side, Read) and side.name == "id"
                )
                if is_read and side.args == (Variable(vertex),) and vertex not in value.variables:
                    found.append(Equality(x, side.name, value, x.name == "in"))  # type: ignore[attr-defined]
    return found


def planned(
    access: Access, pattern: Pattern, bound: Set[str], needed: Set[str], need: Need
) -> Plan:
    """For rows that have the columns `bound`. It gives at least those that are `needed`."""
    if not pattern.unequal:
        return _Planner(access, pattern, bound, needed, need).plan()
    is_seeded = any(
        x.name == "id" for y in pattern.vertices for x in _equalities(y, pattern.conditions)
    )
    # Whether there are loops is not worth a pass over the graph to a query that starts small.
    coincidences = Coincidences(pattern, is_seeded or access.has_loops(), access.has_one_label())
    if need == "signed" and set(pattern.vertices) - needed and (terms := coincidences.terms()):
        plans = [_term(access, pattern, bound, needed, *term) for term in terms.items()]
        return plans[0] if len(plans) == 1 else (Union(tuple(plans)),)
    pairs = [x for x in pattern.unequal if is_seeded or any(coincidences.ways(frozenset(), x))]
    differ = (Differ((Variable(a), Variable(b))) for a, b in pairs)
    pattern = replace(pattern, conditions=(*differ, *pattern.conditions))
    return _Planner(access, pattern, bound, needed, need).plan()


def _term(
    access: Access, pattern: Pattern, bound: Set[str], needed: Set[str], same: Same, factor: int
) -> Plan:
    before: list[Operator] = []
    for name, other in sorted(same):
        if name in bound and other in bound:
            before.append(Filter(call("=", Variable(name), Variable(other))))
        elif name in bound:
            before.append(Project(((other, Variable(name)),)))
            bound = {*bound, other}
    aliases = tuple((x, Variable(y)) for x, y in sorted(same) if x in needed and x not in bound)
    needed = {*needed, *(x.name for _, x in aliases)}
    plan = _Planner(access, pattern.merged(same), bound, needed, "weights").plan()
    after = [Project(aliases)] * bool(aliases) + [Weigh(Literal(factor))] * (factor != 1)
    return (*before, *plan, *after)


class _Planner:
    def __init__(
        self, access: Access, pattern: Pattern, bound: Set[str], needed: Set[str], need: Need
    ) -> None:
        self.access, self.pattern, self.needed, self.need = access, pattern, needed, need
        self.bound, self.links = set(bound), list(pattern.links)
        self.open = [name for name in pattern.vertices if name not in bound]
        self.conditions = list(pattern.conditions)
        self.weights: dict[str, list[Expression]] = {}  # what each vertex's rows count for
        self.operators: list[Operator] = []
        self.starts_small = bool(bound) or any(map(self._lookups, self.open))

    def plan(self) -> Plan:
        if self.need != "rows":
            self._fold_branches()
        self._check()
        while self.open or self.links:
            near = [x for x in self.links if {x.left, x.right} & self.bound]
            pinned = [
                x
                for x in self.open
                if any(y.name == "id" and not y.is_list for y in self._lookups(x))
            ]
            closing = [x for x in near if {x.left, x.right} <= self.bound]
            if closing:
                self._follow(min(closing, key=lambda x: bool(x.lengths)))
            elif pinned or not near:
                self._start(pinned[0] if pinned else self._best_start())
            elif not self._intersect(near):
                self._follow(near[0] if len(near) == 1 else min(near, key=self._growth))
            self._check()
        return tuple(self.operators)

    def _check(self) -> None:
        """Each condition and each weight comes as soon as its variables are bound."""
        self.open = [name for name in self.open if name not in self.bound]
        if ready := [x for x in self.conditions if x.variables <= self.bound]:
            self.conditions = [x for x in self.conditions if not x.variables <= self.bound]
            self.operators.append(Filter(all_of([self._once(x) for x in ready])))
        for name in [name for name in self.weights if name in self.bound]:
            self.operators += [Weigh(self._once(x)) for x in self.weights.pop(name)]

    def _once(self, value: Expression) -> Expression:
        if len(value.variables) != 1 or isinstance(value, HasLabel) or not self.operators:
            return value
        (name,) = value.variables
        is_first = isinstance(self.operators[0], Scan) and self.operators[0].vertex == name
        return (
            Once((Variable(name),), name, value)
            if name in self.pattern.vertices and not is_first
            else value
        )

    def _is_used(self, name: str) -> bool:
        """By anything that is yet to come."""
        is_linked = any(name in (x.left, x.right) for x in self.links)
        is_tested = any(name in x.variables for x in self.conditions)
        return name in self.needed or name in self.weights or is_linked or is_tested

    def _own(self, name: str) -> list[Expression]:
        return [x for x in self.conditions if x.variables == {name}]

    def _take(self, taken: Sequence[T]) -> Sequence[T]:
        self.conditions = [x for x in self.conditions if not any(x is y for y in taken)]
        return taken

    def _enter(self, link: Link, far: str) -> None:
        """Drop the tests of labels that every such end of an edge passes. Finding those is not
        worth a pass over the graph to a query that starts small."""
        if link.hop.labels is None or link.lengths or self.starts_small:
            return
        ends = {"out": [1], "in": [0]}.get(link.hop_from(link.other(far)).direction, [0, 1])
        for test in self._own(far):
            if (
                isinstance(test, HasLabel)
                and test.args == (Variable(far),)
                and all(self.access.ends_have(link.hop.labels, end, test.labels) for end in ends)
            ):
                self._take([test])

    def _fold_branches(self) -> None:
        """From the leaves inwards, a vertex that nothing needs becomes its neighbour's degree."""
        starts = {name for name in self.open if self._lookups(name)}
        kept = {*self.needed, *self.bound, *starts}
        kept.update(*(x.variables for x in self.conditions if len(x.variables) > 1))
        while leaves := [x for x in self.open if x not in kept and self._stalk(x, kept)]:
            for leaf in sorted(leaves, key=lambda x: self._stalk(x, kept).ends[0] == x):  # type: ignore[union-attr]
                if link := self._stalk(leaf, kept):
                    self._fold(leaf, link)

    def _stalk(self, leaf: str, kept: set[str]) -> Link | None:
        links = [x for x in self.links if leaf in (x.left, x.right)]
        is_plain = len(links) == 1 and not links[0].lengths and links[0].left != links[0].right
        return links[0] if is_plain and links[0].name not in kept else None

    def _fold(self, leaf: str, link: Link) -> None:
        self.links.remove(link)
        self.open.remove(leaf)
        self._enter(link, leaf)
        tests, edge_tests = (self._take(self._own(name)) for name in (leaf, link.name))
        factors, near = self.weights.pop(leaf, []), link.other(leaf)
        factors += [call("one if", all_of(tests))] if tests else []
        degree = Degree(
            (Variable(near),),
            link.hop_from(near),
            Once((Variable(link.name),), link.name, all_of(edge_tests)) if edge_tests else None,
            Once((Variable(leaf),), leaf, reduce(partial(call, "*"), factors)) if factors else None,
        )
        if self.need == "any":
            self.conditions.append(call(">", degree, Literal(0)))
        else:
            self.weights.setdefault(near, []).append(degree)

    def _lookups(self, vertex: str) -> list[Equality]:
        """The ways to look it up by now that beat a scan, the best first."""
        ready = [x for x in _equalities(vertex, self.conditions) if x.value.variables <= self.bound]
        ready = [x._replace(name=self.access.find(VERTEX, x.name)) for x in ready]
        if by_id := [x for x in ready if x.name == "id"]:
            return sorted(by_id, key=lambda x: x.is_list)
        plain = [x for x in ready if not self.access.dtype(VERTEX, x.name).is_nested()]
        few = max(SELECTIVE, 2 / max(self.access.total(VERTEX), 1))
        return sorted((x for x in plain if self._share(x) < few), key=self._share)

    def _share(self, equality: Equality) -> float:
        total = max(self.access.total(VERTEX), 1)
        if not isinstance(equality.value, Literal):
            return 1 / total if equality.name == "id" else JOINING
        wanted = equality.value.column
        wanted = values.items(wanted)[1] if equality.is_list and wanted.dtype == pl.List else wanted
        if equality.name == "id":
            return len(wanted) / total
        found = self.access.having(
            equality.name, as_type(self.access.dtype(VERTEX, equality.name), wanted)
        )
        return self.access.comm.total(int((found.stops - found.starts).sum())) / total

    def _passing(self, vertex: str) -> float:
        """About which share of the vertices it may take."""
        lookups, labels = self._lookups(vertex), self.pattern.labels(vertex)
        if lookups:
            return self._share(lookups[0])
        return self._labelled(vertex) * PASSING ** max(len(self._own(vertex)) - len(labels), 0)

    def _labelled(self, vertex: str) -> float:
        return min((self.access.share(VERTEX, x) for x in self.pattern.labels(vertex)), default=1.0)

    def _growth(self, link: Link, near: str | None = None) -> float:
        """About how many rows it makes of one."""
        access, near = self.access, near or (link.left if link.left in self.bound else link.right)
        hop, far = link.hop_from(near), link.other(near)
        degree = access.total(EDGE) / max(access.total(VERTEX) * self._labelled(near), 1)
        degree *= 1 if hop.labels is None else access.share(EDGE, hop.labels)
        degree *= {"both": 2, "in": 1.01}.get(hop.direction, 1)  # the out-edges need no other view
        degree = (degree + 1) ** min(link.lengths[1] or 8, 8) if link.lengths else degree
        passing = self._passing(far) / self._labelled(far) if far not in self.bound else 1
        return degree * min(passing, 1) * PASSING ** len(self._own(link.name))

    def _best_start(self) -> str:
        def cost(vertex: str) -> float:
            links = [x for x in self.links if vertex in (x.left, x.right)]
            return self._passing(vertex) * (
                1 + min((self._growth(x, vertex) for x in links), default=0)
            )

        return self.open[0] if len(self.open) == 1 else min(self.open, key=cost)

    def _start(self, vertex: str) -> None:
        if lookups := self._lookups(vertex):
            condition, name, value, is_list = lookups[0]
            self._take([condition])
            if is_list:
                each = Variable(vertex)
                self.operators += [
                    Unwind(vertex, call("distinct items", value)),
                    Lookup(vertex, each, name),
                ]
            else:
                self.operators.append(Lookup(vertex, value, name))
        else:
            labelled = self._take(
                [
                    x
                    for x in self._own(vertex)
                    if isinstance(x, HasLabel) and x.args == (Variable(vertex),)
                ][:1]
            )
            tests = self._take(self._own(vertex))
            labels = labelled[0].labels if labelled else None
            self.operators.append(Scan(vertex, labels, all_of(tests) if tests else None))
        self.bound.add(vertex)

    def _edge(self, name: str) -> str | None:
        self.bound.add(name)
        return name if self._is_used(name) else None

    def _count(self, value: Expression) -> None:
        self.operators.append(
            Filter(call(">", value, Literal(0))) if self.need == "any" else Weigh(value)
        )

    def _intersect(self, near: list[Link]) -> bool:
        """Bind a vertex that two edges lead to, if there is one."""
        for far in self.open:
            if (
                len(both := [x for x in near if not x.lengths and far in (x.left, x.right)][:2])
                == 2
            ):
                self.links = [x for x in self.links if x not in both]
                a, b = (x.other(far) for x in both)
                self._enter(both[0], far)
                hops = both[0].hop_from(a), both[1].hop_from(b)
                edges = self._edge(both[0].name), self._edge(both[1].name)
                if self.need != "rows" and edges == (None, None) and not self._is_used(far):
                    self._count(Between((Variable(a), Variable(b)), hops))
                else:
                    self.operators.append(Intersect((a, b), hops, far, edges))
                self.bound.add(far)
                return True
        return False

    def _follow(self, link: Link) -> None:
        self.links.remove(link)
        near = link.left if link.left in self.bound else link.right
        far, hop, edge = link.other(near), link.hop_from(near), self._edge(link.name)
        closes = far in self.bound
        self._enter(link, far)
        if self.access.comm.size > 1 and not any(isinstance(x, Scan) for x in self.operators[-1:]):
            self.operators.append(Spread(near))
        if link.lengths:
            ends = near, hop, far, *link.lengths, link.passes, edge, self._edge(link.vertices)
            self.operators.append(self._paths(link, (*ends, closes, near != link.left)))
        elif near == far and (edge or self.need == "rows"):
            self.operators.append(Expand(near, Hop("loops", hop.labels), far, edge))
        elif near == far:
            self._count(Degree((Variable(near),), Hop("loops", hop.labels)))
        elif closes and self.need != "rows" and not edge:
            self._count(Between((Variable(near), Variable(far)), (hop,)))
        else:
            self.operators.append(Expand(near, hop, far, edge, closes))
        self.bound.add(far)

    def _paths(self, link: Link, given: tuple) -> Operator:  # type: ignore[type-arg]
        paths = AllPaths(*given, unique=self.pattern.unique)  # type: ignore[misc]
        if link.shortest:
            return Search(*given, gives=link.shortest)  # type: ignore[misc]
        is_plain = self.pattern.unique == (EDGE,) and not (paths.edges or paths.vertices)
        return Search(*given) if self.need == "any" and is_plain and paths.least <= 1 else paths
