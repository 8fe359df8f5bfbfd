"""Parsing expressions. Nothing here is collective."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from bsp.errors import InputError, unknown
from bsp.io import syntax
from bsp.query.comparing import SIGNS
from bsp.query.expressions import (
    OPERATORS,
    Call,
    Case,
    Comprehension,
    Expression,
    Literal,
    MapOf,
    Variable,
    all_of,
    call,
)
from bsp.query.folds import AGGREGATORS
from bsp.query.functions import CONSTANTS, FUNCTIONS
from bsp.query.grouping import Fold
from bsp.query.match.clauses import Inner, Match
from bsp.query.match.paths import SHORTEST, Paths
from bsp.query.match.tokens import SOURCE, Token
from bsp.query.properties import READERS, HasLabel, Property, Read
from bsp.query.values import LIST
from bsp.words import counted

T = TypeVar("T")
MOST_DEPTH = 50
# How tightly each operator binds. NOT has 4, and a sign 10.
LEVELS = {"OR": 1, "XOR": 2, "AND": 3} | dict.fromkeys([*SIGNS, "!="], 5)
LEVELS |= dict.fromkeys(["IN", "IS", "STARTS", "ENDS", "CONTAINS"], 6)
LEVELS |= {"+": 7, "-": 7, "*": 8, "/": 8, "%": 8, "^": 9}
CLAUSES = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "UNION"}
TRUE = Literal(True)


class Terms(Paths):
    """A parameter becomes a constant of the tree, and so is never read as text of the query."""

    def __init__(self, text: str, parameters: Mapping[str, Any]) -> None:
        super().__init__(text)
        self.parameters, self.used = parameters, set[str]()
        self._depth = 0

    def several(self, parse: Callable[[], T]) -> tuple[T, ...]:
        found = [parse()]
        while self.takes(","):
            found.append(parse())
        return tuple(found)

    def _deeper(self) -> None:
        self._depth += 1
        if self._depth > MOST_DEPTH + 1:
            raise InputError(
                f"{SOURCE} is nested over {MOST_DEPTH} deep, or has so many terms in a row"
            )

    def expression(self, level: int = 1) -> Expression:
        """With the operators that bind at least so tightly."""
        depth = self._depth
        self._deeper()
        if level <= 4 and self.takes("NOT"):
            left = call("not", self.expression(4))
        elif self.sees("-") or self.sees("+"):
            left = self._signed(self.next().word)
        else:
            left = self._postfixed(self._atom())
        while (own := LEVELS.get(word := self.peek().word, 0)) >= level:
            left = self._operation(left, word, own)
            self._depth += 1
            if self._depth > 2 * MOST_DEPTH:
                self._deeper()
        self._depth = depth
        return left

    def value(self) -> Expression:
        """An expression that is no bare pattern, which other systems read as a list of paths."""
        start, found = self.peek(), self.expression()
        if isinstance(found, Inner) and found.is_bare:
            raise self.error("a pattern is no value; write EXISTS { ... } or COUNT { ... }", start)
        return found

    def _signed(self, sign: str) -> Expression:
        if self.peek().kind == "number":
            return self._number(sign.strip("+"))
        operand = self.expression(10)
        return call("minus", operand) if sign == "-" else call("*", operand, Literal(1))

    def _operation(self, left: Expression, word: str, level: int) -> Expression:
        if level <= 3:
            parts = [left]
            while self.takes(word):
                parts.append(self.expression(level + 1))
            return Call(tuple(parts), word.lower())
        if level == 5:  # a < b < c
            tests = []
            while LEVELS.get(self.peek().word) == 5:
                sign = self.next().word.replace("!=", "<>")
                tests.append(call(sign, left, left := self.expression(6)))
            return all_of(tests)
        self.next()
        if word == "IS":
            is_negated = self.takes("NOT")
            if (constant := self.peek().word.lower()) not in syntax.CONSTANTS:
                raise (
                    self.unsupported("a test of a type")
                    if constant == ":"
                    else self.unexpected("NULL")
                )
            self.next()
            equal = call("coalesce", call("=", left, Literal(constant == "true")), Literal(False))
            test = call("is null", left) if constant == "null" else equal
            return call("not", test) if is_negated else test
        if word in ("STARTS", "ENDS"):
            self.expect("WITH")
            word += " with"
        return call(word.lower(), left, self.expression(level + 1))

    def _postfixed(self, left: Expression) -> Expression:
        while (word := self.peek().word) in (".", "[", ":"):
            self._deeper()
            if word == ":":
                return all_of([HasLabel((left,), labels) for labels in self._labels()])
            self.next()
            if word == ".":
                left = Property((left,), self.name())
                if self.sees("("):
                    raise self.unsupported(f"the function {left}")
                continue
            index = Literal(0) if self.sees("..") else self.expression()
            if self.takes(".."):
                left = call(
                    "slice of", left, index, Literal(2**62) if self.sees("]") else self.expression()
                )
            elif isinstance(index, Literal) and isinstance(index.value, str):
                left = Property((left,), index.value)
            else:
                left = call("item of", left, index)
            self.expect("]")
        return left

    def _atom(self) -> Expression:
        token, following = self.peek(), self.peek(1).word
        if token.kind == "number":
            return self._number("")
        if token.kind == "text":
            return Literal(syntax.text_of(self.next().text))
        if token.kind == "name":
            if token.word.lower() in syntax.CONSTANTS:
                return Literal(syntax.CONSTANTS[self.next().word.lower()])
            if token.word == "CASE" and following not in (".", ":", ",", ")", "AS", ""):
                return self._case()
            if token.word == "CASE" and self.peek(1).kind in ("number", "text"):
                return self._case()
            if following == "{":
                return self._subquery()
            return self._function() if following == "(" else Variable(self.name())
        if self.takes("$"):
            return self._parameter()
        if self.sees("{"):
            pairs = self._map()
            return MapOf(tuple(x for _, x in pairs), tuple(x for x, _ in pairs))
        if self.sees("["):
            return self._list()
        if self._sees_pattern(0):
            return Inner(Match((self.path(),)), "exists", is_bare=True)
        self.expect("(", "a value")
        inner = self.expression()
        self.expect(")")
        return inner

    def _number(self, sign: str) -> Expression:
        text = self.next().text
        return Literal(
            syntax.number_of(sign + (str(int(text, 0)) if text[1:2] in ("x", "X", "o") else text))
        )

    def _parameter(self) -> Expression:
        name = self.next().text if self.peek().text.isdecimal() else self.name()
        if name not in self.parameters:
            raise unknown("parameter", name, self.parameters)
        self.used.add(name)
        constant = Literal(self.parameters[name])
        try:
            constant.column  # noqa: B018
        except InputError as error:
            raise InputError(f"the parameter {name}: {error}") from None
        return constant

    def _map(self) -> tuple[tuple[str, Expression], ...]:
        def pair() -> tuple[str, Expression]:
            token, name = self.peek(), self.name()
            if name in names:
                raise self.error(f"it gives the property {name} twice", token)
            names.add(name)
            self.expect(":")
            return name, self.value()

        names: set[str] = set()
        self.expect("{")
        pairs = () if self.sees("}") else self.several(pair)
        self.expect("}", "',' or '}'")
        return pairs

    def _list(self) -> Expression:
        self.expect("[")
        is_named = self.peek().kind == "name" and self.peek(1).word == "="
        if self.peek().kind == "name" and self.peek(1).word == "IN" and not self.sees("NULL"):
            found = self._comprehension(LIST)
        elif self._sees_pattern(2 * is_named):
            self._brackets += 1
            match = Match((self.path(),), self.expression() if self.takes("WHERE") else None)
            self._brackets -= 1
            self.expect("|")
            found = Inner(match, LIST, self.value())
        else:
            items = () if self.sees("]") else self.several(self.value)
            constants = [x.value for x in items if isinstance(x, Literal)]
            found = Literal(constants) if len(constants) == len(items) else Call(items, "list of")
        self.expect("]", "',' or ']'")
        return found

    def _comprehension(self, gives: str) -> Expression:
        item = self.name()
        self.expect("IN")
        self._brackets += 1
        whole = self.expression()
        where = self.expression() if self.takes("WHERE") else TRUE
        self._brackets -= 1
        value = self.value() if gives == LIST and self.takes("|") else Variable(item)
        return Comprehension((whole, where, value), gives, item)

    def _case(self) -> Expression:
        self.next()
        subject, parts = None if self.sees("WHEN") else self.expression(), list[Expression]()
        while self.sees("WHEN") or not parts:
            self.expect("WHEN")
            test = self.expression()
            self.expect("THEN")
            parts += [test if subject is None else call("=", subject, test), self.value()]
        parts.append(self.value() if self.takes("ELSE") else Literal(None))
        self.expect("END", "WHEN, ELSE or END")
        if subject is not None and sum(1 for _ in subject.walk()) * len(parts) > 100_000:
            raise InputError(f"{SOURCE} has too many CASE expressions, one inside the other")
        return Case(tuple(parts))

    def _subquery(self) -> Expression:
        token = self.next()
        if token.word not in ("EXISTS", "COUNT"):
            raise self.unsupported(
                "COLLECT { }" if token.word == "COLLECT" else "a map projection", token
            )
        self.expect("{")
        self.takes("MATCH")
        match = None if self.peek().word in CLAUSES else self.match()
        if match is None or self.peek().word in CLAUSES:
            raise self.unsupported(f"{self.peek().word} inside {token.word} {{ }}")
        self.expect("}")
        return Inner(match, token.word.lower())

    def _function(self) -> Expression:
        token, name = self.next(), self.peek(-1).text.lower()
        self.expect("(")
        if name in ("all", "any", "none", "single"):
            found = self._comprehension(name)
        elif name == "exists":
            found = self.expression()
            if isinstance(found, Inner):
                found = Inner(found.match, "exists")
            else:
                found = call("not", call("is null", found))
        elif name == "count" and self.takes("*"):
            found = Fold((), name)
        else:
            found = self._called(token, name)
        self.expect(")", "',' or ')'")
        return found

    def _called(self, token: Token, name: str) -> Expression:
        known = sorted(
            {*FUNCTIONS, *AGGREGATORS, *READERS, *CONSTANTS} - OPERATORS - {"minus", "not"}
        )
        if token.word in SHORTEST:
            raise self.unsupported(f"{token.text} outside MATCH", token)
        if name not in known:
            close = difflib.get_close_matches(name, filter(str.isalnum, known), 1, 0.75)
            guess = f". Did you mean {close[0]}?" if close else ""
            raise self.error(f"the function {token.text} is not supported{guess}", token)
        is_distinct = name in AGGREGATORS and self.takes("DISTINCT")
        args = () if self.sees(")") else self.several(self.value)
        count = AGGREGATORS[name].arguments if name in AGGREGATORS else int(name in READERS)
        counts = FUNCTIONS[name].counts if name in FUNCTIONS else range(count, count + 1)
        if len(args) not in counts:
            raise self.error(f"{token.text} cannot take {counted(len(args), 'argument')}", token)
        if name in AGGREGATORS:
            return Fold(args, name, is_distinct)
        if name in CONSTANTS:
            return Literal(CONSTANTS[name])
        return Read(args, name) if name in READERS else Call(args, name)

    def match(self, is_optional: bool = False) -> Match:
        paths = self.several(self.path)
        return Match(paths, self.expression() if self.takes("WHERE") else None, is_optional)
