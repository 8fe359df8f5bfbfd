"""The notation in which openCypher's scenarios write graphs and results."""

import ast
import re
from dataclasses import dataclass

TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"[^"]*"|`[^`]*`|\d*\.\d+(?:e-?\d+)?|\w+|\S""")
CONSTANTS = {"null": None, "true": True, "false": False, "NaN": float("nan")}


class Unwritable(Exception):
    """A graph that is made by more than these few clauses."""


@dataclass(eq=False)
class Element:
    labels: list
    properties: dict
    ends: tuple = ()


@dataclass
class Path:
    parts: list  # vertices and edges in turn


class Reader:
    def __init__(self, text):
        self.tokens, self.place = [*TOKEN.findall(text), ""], 0
        self.scope, self.vertices, self.edges = {}, [], []

    def peek(self, ahead=0):
        return self.tokens[self.place + ahead]

    def next(self):
        self.place += 1
        return self.peek(-1)

    def takes(self, word):
        return self.peek().upper() == word and bool(self.next())

    def until(self, closing, read):
        found = []
        while not self.takes(closing):
            found.append(read())
            self.takes(",")
        return found

    def value(self):
        found = self._term()
        return found + self.value() if self.takes("+") else found

    def _term(self):
        if self.peek() == "(":
            return self._element("(", ")")
        if (self.peek(), self.peek(1)) == ("[", ":"):
            return self._element("[", "]")
        if (token := self.next()) == "[":
            return self.until("]", self.value)
        if token == "{":
            return dict(
                self.until("}", lambda: (self.next().strip("`"), self.next() and self.value()))
            )
        if token == "<":
            return (Path(self.path()), self.next())[0]
        if token == "-":
            return -self._term()
        if token == "range" and self.next():
            first, last = self.until(")", self.value)
            return range(first, last + 1)
        if token in self.scope:
            return (
                self.scope[token].properties[self.next()] if self.takes(".") else self.scope[token]
            )
        if token[0] not in "'\".0123456789" and token not in CONSTANTS:
            raise Unwritable
        return (
            CONSTANTS[token] if token in CONSTANTS else ast.literal_eval(token.replace("\n", "\\n"))
        )

    def _element(self, opening, closing):
        assert self.next() == opening
        name, labels = self.next() if self.peek().isidentifier() else None, []
        while self.takes(":"):
            labels.append(self.next())
        given = self._term() if self.peek() == "{" else {}
        if self.next() != closing:
            raise Unwritable
        if name in self.scope:
            return self.scope[name]
        made = Element(labels, {x: y for x, y in given.items() if y is not None})
        (self.vertices if opening == "(" else self.edges).append(made)
        self.scope |= {name: made} if name else {}
        return made

    def path(self):
        parts = [self._element("(", ")")]
        while self.peek() in ("<", "-"):
            step = -1 if self.takes("<") else 1
            edge, _ = self.next() and self._element("[", "]"), (self.next(), self.takes(">"))
            parts += [edge, self._element("(", ")")]
            edge.ends = (parts[-3], parts[-1])[::step]
        return parts

    def execute(self, text):
        """CREATE, after any UNWIND or a MATCH of one vertex by its label."""
        self.tokens, self.place = [*TOKEN.findall(text.rstrip(";\n")), ""], 0
        scopes = [{}]
        while self.peek():
            clause, start, following = self.next().upper(), self.place, []
            for self.scope in scopes:
                self.place = start
                following += [self.scope | more for more in self._bindings(clause)]
            scopes = following

    def _bindings(self, clause):
        if clause == "CREATE":
            while self.path() and self.takes(","):
                pass
            return [{}]
        if clause == "UNWIND":
            items, _, name = self.value(), self.next(), self.next()
            return [{name: item} for item in items]
        if clause == "MATCH" and (self.peek(2), self.peek(4)) == (":", ")") and self.peek(5) != "-":
            _, name, _, label, _ = (self.next() for _ in range(5))
            return [{name: vertex} for vertex in self.vertices if label in vertex.labels]
        if clause == "WITH" and self.peek(1) == ",":
            self.place += 3
            return [{}]
        raise Unwritable
