"""From the clauses of a query to its plan. All is collective."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bsp.errors import InputError
from bsp.query import values
from bsp.query.expressions import Expression, Literal, Variable, shown
from bsp.query.folds import AGGREGATORS
from bsp.query.grouping import Aggregate, Distinct, Fold
from bsp.query.match.clauses import Clause, Match, Projection, Query, Unwinding
from bsp.query.match.matching import Context, Matching
from bsp.query.ordering import Slice, Sort
from bsp.query.plan import KEPT, Filter, Gather, Items, Operator, Plan, Project, Union, Unwind
from bsp.query.planner import Need
from bsp.query.properties import Property
from bsp.query.rows import Rows, Run
from bsp.tables.columns import HIDDEN


@dataclass(frozen=True)
class Translation:
    plan: Plan
    names: tuple[str, ...]  # of the columns
    is_ordered: bool = False  # else the rows go by the vertices in `order`, and then by the columns
    order: tuple[str, ...] = ()
    members: tuple[str, ...] = ()  # hidden columns with all the vertices and edges of a match
    has_properties: bool = False  # whether each vertex's are shown too


def translated(context: Context, query: Query, with_members: bool = False) -> Translation:
    branches = [_Branch(context, with_members).of(clauses) for clauses in query.branches]
    if len(branches) == 1:
        return branches[0]
    names = branches[0].names
    if any(set(x.names) != set(names) for x in branches):
        raise InputError("all parts of a UNION must return the same columns")
    plans = tuple(
        (*x.plan, Project(tuple((y, Variable(y)) for y in names), False)) for x in branches
    )
    return Translation((Union(plans), *[Distinct(names)] * query.is_distinct), names)


def _need(following: Clause | None) -> Need:
    """What a clause asks of the MATCH before it."""
    if not isinstance(following, Projection) or not (following.folds or following.is_distinct):
        return "rows"
    counted = [x for x in following.folds if not x.is_distinct and x.name not in ("min", "max")]
    if any(AGGREGATORS[x.name].keeps_values for x in counted):
        return "rows"
    is_signed = len(counted) == len(following.folds) and all(x.name == "count" for x in counted)
    return "any" if not counted else "signed" if is_signed else "weights"


def _counting_rows(clause: Projection, names: Sequence[str]) -> Projection:
    """With count(*) for the count of a variable that is never null."""
    counts = [Fold((Variable(name),), "count") for name in names]

    def rule(x: Expression) -> Expression | None:
        return Fold((), "count") if isinstance(x, Fold) and x in counts else None

    items = tuple((name, x.rewritten(rule)) for name, x in clause.items)
    aliases = {name for name, x in clause.items if x != Variable(name)}
    order = tuple((x if x.variables & aliases else x.rewritten(rule), y) for x, y in clause.order)
    return replace(clause, items=items, order=order)


@dataclass
class _Branch:
    context: Context
    with_members: bool
    operators: list[Operator] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # in scope
    vertices: list[str] = field(default_factory=list)  # since the last WITH, also without names
    members: list[str] = field(default_factory=list)
    lengths: list[str] = field(default_factory=list)  # the names of edges that stand for paths
    is_ordered: bool = True  # whether the rows' order is the same on any ranks
    is_signed: bool = False

    @property
    def scope(self) -> dict[str, Expression]:
        return {name: Variable(name) for name in self.names}

    def of(self, given: Sequence[Clause]) -> Translation:
        clauses, returns = list(given), isinstance(given[-1], Projection)
        for place in range(len(clauses) - returns):
            clause, following = clauses[place], (*clauses, None)[place + 1]
            if isinstance(clause, Match):
                if isinstance(following, Projection) and following.folds and not clause.is_optional:
                    clauses[place + 1] = _counting_rows(following, clause.names)
                self._match(clause, clauses[place + 1 :])
            elif isinstance(clause, Unwinding):
                if clause.name in self.names:
                    raise InputError(f"the variable {clause.name} is defined already")
                self.operators.append(
                    Unwind(clause.name, self.context.resolved(clause.value, self.scope))
                )
                self.names.append(clause.name)
            else:
                self._project(clause, [])
                self.vertices, self.lengths = [], []
        last = clauses[-1] if isinstance(clauses[-1], Projection) else self._everything()
        is_plain = not (last.folds or last.is_distinct)
        order = (
            [x for x in self.vertices if x in self.names]
            if is_plain and returns and not last.order
            else []
        )
        hidden = [*order, *self.members]
        self._project(last, hidden)
        columns = [KEPT + x for x in hidden]
        plan, names = tuple(self.operators), tuple(self.names)
        return Translation(
            plan,
            names,
            self.is_ordered,
            tuple(columns[: len(order)]),
            tuple(columns[len(order) :]),
            not returns,
        )

    def _everything(self) -> Projection:
        """What a query without RETURN gives: the named variables, or else all the vertices."""
        items: list[tuple[str, Expression]] = [
            (x, Variable(x)) for x in self.names if x not in self.lengths
        ]
        if not items:
            self.names += self.vertices
            items = [(f"_{place + 1}", Variable(x)) for place, x in enumerate(self.vertices)]
        items += [(f"{x}.length", Property((Variable(x),), "length")) for x in self.lengths]
        return Projection(tuple(items))

    def _match(self, clause: Match, later: Sequence[Clause]) -> None:
        matching, needed = Matching(self.context, clause, self.scope), set[str]()
        need = _need(later[0] if later else None)
        for following in later:
            needed |= following.variables
            if isinstance(following, Projection):
                is_listed = following is later[-1] and _need(following) == "rows"
                needed |= {*clause.names} if following.has_star else set()
                needed |= {*matching.vertices} if is_listed else set()
                break
        else:
            needed |= {*clause.names, *matching.vertices}
        if self.with_members:
            self.members += [*matching.vertices, *(x.name for x in matching.links)]
            self.members += [x.vertices for x in matching.links if x.lengths]
            needed |= {*self.members}
        self.operators += matching.plan(needed, need)
        self.lengths += [x.name for x in matching.links if x.lengths and x.name in clause.names]
        self.vertices = list(dict.fromkeys([*self.vertices, *matching.vertices]))
        self.names, self.is_ordered, self.is_signed = list(matching.scope), False, need == "signed"

    def _project(self, clause: Projection, hidden: Sequence[str]) -> None:
        context, scope = self.context, self.scope
        if clause.has_star and not scope:
            raise InputError("* stands for the variables, and there are none")
        items = [*(scope.items() if clause.has_star else ())]
        items += [(name, context.resolved(x, scope, True)) for name, x in clause.items]
        if len(aliases := dict(items)) < len(items):
            names = [name for name, _ in items]
            raise InputError(
                f"two columns are named {max(names, key=names.count)}; rename one with AS"
            )
        folds = any(map(_has_fold, aliases.values()))
        order = [(context.resolved(x, scope | aliases, folds), falls) for x, falls in clause.order]
        where = [] if clause.where is None else [context.resolved(clause.where, scope | aliases)]
        every = [*aliases.values(), *(x for x, _ in order), *where]
        if folds or clause.is_distinct:
            every = self._group(aliases, every, folds)
        items = [*zip(aliases, every, strict=False), *((KEPT + x, Variable(x)) for x in hidden)]
        keys = [(x, falls) for x, (_, falls) in zip(every[len(aliases) :], order, strict=False)]
        where = every[len(every) - len(where) :]
        skip, limit = (
            self._constant(clause.skip, "SKIP") or 0,
            self._constant(clause.limit, "LIMIT"),
        )
        if keys:
            kept = frozenset().union(*(x.variables for x in (*dict(items).values(), *where)))
            self._sort(keys, [x for _, x in items], None if limit is None else skip + limit, kept)
        if skip or limit is not None:
            self.operators.append(Slice(skip, limit, self.is_ordered))
        self.operators += [*map(Filter, where), Project(tuple(items), False)]
        self.names, self.is_signed = list(aliases), False

    def _sort(
        self,
        keys: list[tuple[Expression, bool]],
        ties: list[Expression],
        first: int | None,
        kept: frozenset[str],
    ) -> None:
        """Unless the rows have an order, ties go by more values, to be alike on any ranks."""
        for x in [] if self.is_ordered else ties:
            keys += [] if any(x == y for y, _ in keys) else [(x, False)]
        self.operators.append(Sort(tuple(keys), first, tuple(sorted(kept))))
        self.is_ordered = True

    def _group(
        self, items: dict[str, Expression], every: list[Expression], has_folds: bool
    ) -> list[Expression]:
        """Aggregate, or drop the repeats. Returns the expressions in terms of what that gives."""
        keys: Items = tuple((f"{HIDDEN}{name}", x) for name, x in items.items() if not _has_fold(x))
        folds: list[tuple[str, Fold]] = []

        def grouped(whole: Expression) -> Expression:
            def rule(x: Expression) -> Expression | None:
                # Beside an aggregate, only a variable or its property is read as a key.
                is_item = any(x is y for y in items.values())
                may_be_key = isinstance(x, Variable | Property) or not is_mixed or is_item
                if may_be_key and (name := next((y for y, key in keys if key == x), None)):
                    return Variable(name)
                if not isinstance(x, Fold):
                    return None
                if all(x != fold for _, fold in folds):
                    folds.append((f"{HIDDEN * 2}{len(folds) + 1}", x))
                return Variable(next(name for name, fold in folds if fold == x))

            is_mixed = _has_fold(whole)
            new = whole.rewritten(rule)
            if lost := new.variables - {name for name, _ in (*keys, *folds)}:
                raise InputError(
                    f"{shown(min(lost))} differs within a group of rows. Return it, or its "
                    "property, as a column of its own"
                )
            return new

        every = [grouped(x) for x in every]
        if not has_folds:
            self.operators += [Project(keys, False), *[Gather()] * self.is_ordered]
            self.operators.append(Distinct(tuple(name for name, _ in keys)))
            return every
        if listed := [fold.args[0] for _, fold in folds if fold.name == "collect"]:
            kept = frozenset().union(*(x.variables for _, x in (*keys, *folds)))
            if not self.is_ordered:
                self._sort([], listed, None, kept)
        self.operators.append(Aggregate(keys, tuple(folds), self.is_signed))
        self.is_ordered = not keys
        return every

    def _constant(self, given: Expression | None, word: str) -> int | None:
        if given is None:
            return None
        if given.variables:
            raise InputError(f"{word} takes a constant, and {min(given.variables)} is a variable")
        given = self.context.resolved(given, {})
        if isinstance(given, Literal):
            column = given.column
        elif self.context.access is None:
            return None
        else:
            column = values.series(given.evaluate(Run(self.context.access), Rows({}, 1)))
        if values.kind(column) != "integer" or column[0] is None or column[0] < 0:
            raise InputError(f"{word} takes a whole number from 0, not {given}")
        return int(column[0])


def _has_fold(expression: Expression) -> bool:
    return any(isinstance(x, Fold) for x in expression.walk())
