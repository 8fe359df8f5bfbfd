"""Parsing the clauses of a query. Nothing here is collective."""

from collections.abc import Mapping
from typing import Any

from bsp.errors import InputError
from bsp.query.expressions import Expression, Variable
from bsp.query.match.clauses import Clause, Match, Projection, Query, Unwinding
from bsp.query.match.paths import SHORTEST
from bsp.query.match.terms import CLAUSES, Terms
from bsp.query.match.tokens import SOURCE
from bsp.query.properties import Property

MOST_CLAUSES = 64


def parse(text: str, parameters: Mapping[str, Any] | None = None) -> Query:
    if parameters is not None and not isinstance(parameters, Mapping):
        raise InputError(f"parameters must be a dict, not {type(parameters).__name__}")
    given = {str(name): value for name, value in (parameters or {}).items()}
    query = (parser := _Parser(text, given)).query()
    if unused := given.keys() - parser.used:
        raise InputError(
            f"the parameter {min(unused)} is given, but {SOURCE} has no ${min(unused)}"
        )
    return query


class _Parser(Terms):
    def query(self) -> Query:
        branches, kinds = [self._branch()], set()
        while self.takes("UNION"):
            kinds.add(self.takes("ALL"))
            branches.append(self._branch())
        self.takes(";")
        if self.peek().kind != "end":
            is_open = isinstance(branches[-1][-1], Match)
            raise self.unexpected("a clause, such as WHERE or RETURN" if is_open else "the end")
        if len(kinds) > 1:
            raise InputError(f"{SOURCE} mixes UNION and UNION ALL")
        if kinds and not all(isinstance(clauses[-1], Projection) for clauses in branches):
            raise InputError("each part of a UNION ends with RETURN")
        if sum(map(len, branches)) > MOST_CLAUSES:
            raise InputError(f"{SOURCE} has over {MOST_CLAUSES} clauses")
        return Query(tuple(branches), kinds == {False})

    def _branch(self) -> tuple[Clause, ...]:
        is_bare = self.sees("(") or self.peek(1).word == "=" or self.peek().word in SHORTEST
        clauses: list[Clause] = [self.match()] if is_bare else []
        while self.peek().word in CLAUSES - {"UNION", "RETURN"}:
            if (word := self.next().word) == "OPTIONAL":
                self.expect("MATCH")
            if word == "WITH":
                clauses.append(self._projection(False))
            elif word == "UNWIND":
                value = self.value()
                self.expect("AS")
                clauses.append(Unwinding(value, self.name()))
            else:
                clauses.append(self.match(word == "OPTIONAL"))
        if self.takes("RETURN"):
            clauses.append(self._projection(True))
        elif not clauses or not isinstance(clauses[-1], Match):
            raise self.unexpected("RETURN" if clauses else "a pattern, or a clause such as MATCH")
        return tuple(clauses)

    def _projection(self, is_last: bool) -> Projection:
        is_distinct = self.peek(1).word != "." and self.takes("DISTINCT")
        has_star = self.takes("*")
        items = self.several(lambda: self._item(is_last)) if not has_star or self.takes(",") else ()
        order = self.several(self._key) if self.takes("ORDER", "BY") else ()
        skip = self.value() if self.takes("SKIP") else None
        limit = self.value() if self.takes("LIMIT") else None
        where = self.expression() if not is_last and self.takes("WHERE") else None
        return Projection(items, has_star, is_distinct, order, skip, limit, where)

    def _item(self, is_last: bool) -> tuple[str, Expression]:
        start, value = self.peek(), self.value()
        if self.takes("AS"):
            return self.name(), value
        if isinstance(value, Variable):
            return value.name, value
        if not is_last:
            raise self.error("in WITH, an expression needs a name, as in count(*) AS n", start)
        if isinstance(value, Property) and isinstance(value.args[0], Variable):
            return str(value), value  # without any backticks
        return self.text[start.start : self.peek(-1).stop], value

    def _key(self) -> tuple[Expression, bool]:
        value, word = self.value(), self.peek().word
        if word in ("ASC", "ASCENDING", "DESC", "DESCENDING"):
            self.next()
        return value, word.startswith("DESC")
