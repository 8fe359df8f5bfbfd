"""A query as it is written. Its expressions are those of plans, but for `Inner`."""

from dataclasses import dataclass, field
from functools import cached_property

from bsp.query.expressions import Expression
from bsp.query.grouping import Fold


@dataclass(frozen=True)
class Part:
    """A vertex or an edge of a path. It has one label of each tuple."""

    name: str | None
    labels: tuple[tuple[str, ...], ...]
    properties: tuple[tuple[str, Expression], ...]
    direction: str = ""
    lengths: tuple[int, int | None] | None = None


@dataclass(frozen=True)
class Path:
    parts: tuple[Part, ...]  # vertices and edges in turn
    name: str | None = None
    shortest: str = ""  # `one` or `all`


def _variables(*expressions: Expression | None) -> frozenset[str]:
    return frozenset().union(*(x.variables for x in expressions if x is not None))


@dataclass(frozen=True)
class Match:
    paths: tuple[Path, ...]
    where: Expression | None = None
    is_optional: bool = False

    @cached_property
    def names(self) -> list[str]:
        every = (x for path in self.paths for x in (path.name, *(y.name for y in path.parts)))
        return list(dict.fromkeys(filter(None, every)))

    @property
    def variables(self) -> frozenset[str]:
        given = (y for path in self.paths for x in path.parts for _, y in x.properties)
        return _variables(self.where, *given).union(self.names)


@dataclass(frozen=True)
class Inner(Expression):
    """A pattern in an expression. It `gives` what a `Subquery` does. A bare one adds no name."""

    args: tuple[()] = field(default=(), init=False)
    match: Match
    gives: str
    value: Expression | None = None
    is_bare: bool = False

    @cached_property
    def variables(self) -> frozenset[str]:
        return self.match.variables | _variables(self.value)


@dataclass(frozen=True)
class Unwinding:
    value: Expression
    name: str

    @property
    def variables(self) -> frozenset[str]:
        return self.value.variables


@dataclass(frozen=True)
class Projection:
    """WITH or RETURN. With `has_star`, all variables come before the items."""

    items: tuple[tuple[str, Expression], ...]
    has_star: bool = False
    is_distinct: bool = False
    order: tuple[tuple[Expression, bool], ...] = ()
    skip: Expression | None = None
    limit: Expression | None = None
    where: Expression | None = None

    @property
    def expressions(self) -> list[Expression]:
        where = [] if self.where is None else [self.where]
        return [*(x for _, x in self.items), *(x for x, _ in self.order), *where]

    @property
    def variables(self) -> frozenset[str]:
        return _variables(*self.expressions)

    @cached_property
    def folds(self) -> list[Fold]:
        return [y for x in self.expressions for y in x.walk() if isinstance(y, Fold)]


Clause = Match | Unwinding | Projection


@dataclass(frozen=True)
class Query:
    """Each branch of a union ends with its RETURN. A lone branch may end with a `Match`."""

    branches: tuple[tuple[Clause, ...], ...]
    is_distinct: bool = False

    @property
    def returned(self) -> Projection | None:
        last = self.branches[0][-1]
        return last if isinstance(last, Projection) else None

    @property
    def names(self) -> list[str]:
        """Of the variables in its patterns."""
        return [y for x in self.branches[0] if isinstance(x, Match) for y in x.names]

    @property
    def count_name(self) -> str | None:
        """Of its one column, if that is the number of rows."""
        last = self.returned
        if last is None or len(self.branches) > 1 or len(last.items) != 1 or last.has_star:
            return None
        is_count = last.items[0][1] == Fold((), "count") and not (last.skip or last.limit)
        return last.items[0][0] if is_count else None
