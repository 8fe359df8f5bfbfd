"""From the text of a query to its variables, edges and conditions. Nothing here is collective."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from bsp.errors import InputError, unknown
from bsp.io import syntax
from bsp.io.syntax import Element
from bsp.tables.columns import HIDDEN

MOST_EDGES = 32
MOST_VERTICES = 64
MOST_SHAPES = 256  # ways to choose the lengths of the paths

Tree = Any  # Lark's


@dataclass(frozen=True)
class Link:
    """One edge of a pattern. The edges of a path share their `variable`."""

    name: str
    variable: str
    source: str
    target: str
    is_directed: bool


@dataclass
class FixedPattern:
    """The pattern with one length for each path. A path of no edges makes its ends one vertex."""

    links: list[Link]
    same: dict[str, str]  # each vertex variable, and the one that stands for it
    lengths: dict[str, int]

    @property
    def vertices(self) -> list[str]:
        return list(dict.fromkeys(self.same.values()))


@dataclass
class Query:
    """Variables that the text leaves out start with HIDDEN."""

    vertices: dict[str, list[Element]] = field(default_factory=dict)
    edges: dict[str, tuple[Element, str, str]] = field(default_factory=dict)
    conditions: list[Tree] = field(default_factory=list)  # all must hold
    returned: Tree | None = None
    predicates: dict[str, "Query"] = field(default_factory=dict)  # by `predicate_name`

    @property
    def named(self) -> list[str]:
        return [name for name in (*self.vertices, *self.edges) if not name.startswith(HIDDEN)]

    @property
    def paths(self) -> dict[str, range]:
        """The edge variables that stand for paths, and their lengths."""
        lengths = {name: element.lengths for name, (element, _, _) in self.edges.items()}
        return {name: range(x[0], (x[1] or 0) + 1) for name, x in lengths.items() if x}

    @property
    def counts(self) -> bool:
        return self.returned is not None and self.returned.data == "count"

    @property
    def count_name(self) -> str:
        alias = self.returned.children[-1] if self.returned and self.counts else None
        return syntax.name_of(alias or "count")

    @property
    def items(self) -> list[Tree]:
        """What RETURN lists, if it is neither `*` nor a count."""
        items = self.returned.children if self.returned and not self.counts else []
        return [item for item in items if not isinstance(item, str)]

    def shapes(self, distinct_vertices: bool = False) -> Iterator[FixedPattern]:
        for lengths in itertools.product(*self.paths.values()):
            shape = self._shape(dict(zip(self.paths, lengths, strict=True)))
            if not distinct_vertices or len(shape.vertices) == len(shape.same):
                yield shape

    def _shape(self, lengths: dict[str, int]) -> FixedPattern:
        same, links = {name: name for name in self.vertices}, []
        for name, (element, source, target) in self.edges.items():
            if not (length := lengths.get(name, 1)):
                same = {x: same[source] if y == same[target] else y for x, y in same.items()}
                continue
            inner = [f"{HIDDEN}{name} via {step}" for step in range(1, length)]
            same |= {vertex: vertex for vertex in inner}
            for step, ends in enumerate(itertools.pairwise([source, *inner, target])):
                own = f"{HIDDEN}{name} step {step}" if name in lengths else name
                links.append(Link(own, name, *ends, element.points != "both"))
        links = [replace(x, source=same[x.source], target=same[x.target]) for x in links]
        return FixedPattern(links, same, lengths)


def variables(tree: Tree) -> set[str]:
    kinds, every = ("variable", "property", "labelled", "identity"), list(tree.iter_subtrees())
    names = [x.children[0] for x in every if x.data in kinds]
    names += [x.children[-3] for x in every if x.data == "node"]
    return {syntax.name_of(name) for name in names if name}


def predicate_name(tree: Tree) -> str:
    """The hidden column that says whether a pattern in a condition holds."""
    return f"{HIDDEN}pattern at {tree.children[0].children[0].start_pos}"


def _conjuncts(tree: Tree) -> list[Tree]:
    if tree.data in ("both", "bracketed"):
        return [part for child in tree.children for part in _conjuncts(child)]
    return [tree]


def parse(text: str) -> Query:
    paths, where, returned = syntax.parse(text, "query", "the pattern").children
    query = _of_paths(paths.children)  # type: ignore[union-attr]
    query.conditions, query.returned = _conjuncts(where) if where else [], returned
    for tree in [*query.conditions, *query.items]:
        _check_variables(query, tree)
        for x in tree.find_data("predicate"):
            inner = query.predicates[predicate_name(x)] = _of_paths([x])
            if edges := set(inner.named) & {*inner.edges, *query.edges}:
                raise InputError(
                    f"a pattern in a condition names only vertices, and {min(edges)} is an edge"
                )
    return query


def _of_paths(paths: list[Tree]) -> Query:
    query = Query()
    for elements in map(syntax.path, paths):
        names = []
        for element in elements[::2]:
            names.append(element.name or f"{HIDDEN}vertex {len(query.vertices)}")
            query.vertices.setdefault(names[-1], []).append(element)
        for element, left, right in zip(elements[1::2], names, names[1:], strict=False):
            if (name := element.name or f"{HIDDEN}edge {len(query.edges)}") in query.edges:
                raise InputError(f"the pattern has the edge {name} twice")
            query.edges[name] = (
                (element, right, left) if element.points == "left" else (element, left, right)
            )
    _check(query)
    return query


def _check(query: Query) -> None:
    if both := query.vertices.keys() & query.edges.keys():
        raise InputError(f"{min(both)} is both a vertex and an edge of the pattern")
    for element, _, _ in query.edges.values():
        if element.lengths and (
            element.lengths[1] is None or element.lengths[0] > element.lengths[1]
        ):
            raise InputError("a path needs a least and a greatest length, as in -[*1..3]->")
    longest = len(query.edges) + sum(lengths[-1] - 1 for lengths in query.paths.values())
    for count, most, what in (
        (longest, MOST_EDGES, "edges, with its paths at their longest"),
        (len(query.vertices), MOST_VERTICES, "vertices"),
        (math.prod(map(len, query.paths.values())), MOST_SHAPES, "ways to choose its lengths"),
    ):
        if count > most:
            raise InputError(f"the pattern has {count:,} {what}; the limit is {most}")


def _check_variables(query: Query, tree: Tree) -> None:
    if strangers := variables(tree) - set(query.named):
        raise unknown("variable", min(strangers), query.named)
    for signed in tree.find_data("signed"):
        operand = signed.children[1]
        while operand.data == "bracketed":
            operand = operand.children[0]
        if operand.data == "variable":
            raise InputError(
                f"{operand.children[0]} has a minus sign, but is no number. A pattern in a "
                "condition has its vertices in brackets, as in (a)<--(b)"
            )
