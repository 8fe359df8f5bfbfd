"""A pattern, and the patterns in which some of its variables coincide. Nothing here is collective.

A count can multiply degrees only where no two variables must differ. By inclusion and exclusion,
it counts as if none must, and takes away the matches in which some are the same.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bsp.query.adjacency import Hop
from bsp.query.expressions import Expression, Variable
from bsp.query.properties import HasLabel, Once
from bsp.query.values import EDGE
from bsp.tables.columns import HIDDEN

MOST_TERMS = 40

Pair = tuple[str, str]
Same = frozenset[Pair]  # each variable that another stands for, and that other


@dataclass(frozen=True)
class Link:
    """An edge of a pattern, whose `hop` leads from `left` to `right`.

    With `lengths` it is a path, of edges that all pass. With `shortest`, `one` or `all` of those.
    """

    name: str
    left: str
    right: str
    hop: Hop
    lengths: tuple[int, int | None] | None = None
    passes: Once | None = None
    shortest: str = ""

    @property
    def vertices(self) -> str:
        """The column with the vertices of its path."""
        return f"{HIDDEN}vertices of {self.name}"

    @property
    def ends(self) -> Pair:
        """Its source first, if it has a direction."""
        return (self.right, self.left) if self.hop.direction == "in" else (self.left, self.right)

    def other(self, end: str) -> str:
        return self.right if end == self.left else self.left

    def hop_from(self, end: str) -> Hop:
        return self.hop if end == self.left else self.hop.turned()


@dataclass(frozen=True)
class Pattern:
    """`unequal` has pairs of vertices, and of single edges. `unique` is for `AllPaths`."""

    vertices: tuple[str, ...]
    links: tuple[Link, ...]
    conditions: tuple[Expression, ...] = ()
    unequal: tuple[Pair, ...] = ()
    unique: tuple[str, ...] = (EDGE,)

    def labels(self, vertex: str) -> list[tuple[str, ...]]:
        """It has one of each."""
        own = (Variable(vertex),)
        return [x.labels for x in self.conditions if isinstance(x, HasLabel) and x.args == own]

    def merged(self, same: Same) -> "Pattern":
        """With one variable for those that coincide, and no pairs that must differ."""
        if not same:
            return replace(self, unequal=())
        new, links = dict(same), dict[str, Link]()
        for link in sorted(self.links, key=lambda x: x.hop.direction == "both"):
            name = new.get(link.name, link.name)
            left, right = (new.get(end, end) for end in (link.left, link.right))
            first = links.setdefault(name, replace(link, name=name, left=left, right=right))
            labels = _common(first.hop.labels, link.hop.labels)
            links[name] = replace(first, hop=Hop(first.hop.direction, labels))
        variables = {old: Variable(name) for old, name in same}
        conditions = tuple(x.substituted(variables) for x in self.conditions)
        vertices = tuple(x for x in self.vertices if x not in new)
        return Pattern(vertices, tuple(links.values()), conditions, (), self.unique)


def _common(a: tuple[str, ...] | None, b: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return b if a is None else a if b is None else tuple(x for x in a if x in b)


def may_share(a: Link, b: Link) -> bool:
    return _common(a.hop.labels, b.hop.labels) != ()


@dataclass(frozen=True)
class Coincidences:
    """The ways in which the variables of a pattern can coincide in a graph."""

    pattern: Pattern
    has_loops: bool
    has_one_label: bool  # for each vertex

    def ways(self, same: Same, pair: Pair) -> Iterator[tuple[Same, int]]:
        """Patterns with signs, whose matches add up to those in which the pair coincides too."""
        a, b = (dict(same).get(name, name) for name in pair)
        links = {link.name: link for link in self.pattern.merged(same).links}
        options = [([(a, b)], 1)]
        if a != b and a in links:
            (s, t), (u, v) = links[a].ends, links[b].ends
            options = [([(a, b), (s, u), (t, v)], 1)]
            if "both" in (links[a].hop.direction, links[b].hop.direction):  # a loop fits both ways
                options += [([(a, b), (s, v), (t, u)], 1), ([(a, b), (s, t), (t, u), (u, v)], -1)]
        for pairs, sign in options:
            if self._is_possible(self.pattern.merged(joined := _joined(same, pairs))):
                yield joined, sign

    def _is_possible(self, pattern: Pattern) -> bool:
        for link in pattern.links:
            is_loop = link.left == link.right and not link.lengths
            if (not link.lengths and link.hop.labels == ()) or (is_loop and not self.has_loops):
                return False
        labels = (pattern.labels(vertex) for vertex in pattern.vertices)
        return not self.has_one_label or all(set(x[0]).intersection(*x) for x in labels if x)

    def terms(self) -> dict[Same, int] | None:
        """Patterns with factors, whose matches add up to those in which no pair coincides. None
        if they are too many."""
        terms: Counter[Same] = Counter({frozenset(): 1})
        for pair in self.pattern.unequal:
            for same, factor in list(terms.items()):
                for joined, sign in self.ways(same, pair):
                    terms[joined] -= factor * sign
            terms = Counter({same: factor for same, factor in terms.items() if factor})
            if len(terms) > MOST_TERMS:
                return None
        return terms


def _joined(same: Same, pairs: list[Pair]) -> Same:
    """The least name stands for those that coincide."""
    new = dict(same)
    for pair in pairs:
        kept, gone = sorted(new.get(name, name) for name in pair)
        if kept != gone:
            new = {x: kept if y == gone else y for x, y in new.items()} | {gone: kept}
    return frozenset(new.items())
