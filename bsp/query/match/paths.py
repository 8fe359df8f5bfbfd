"""Parsing the paths of a pattern. Nothing here is collective."""

from dataclasses import replace

from bsp.errors import InputError
from bsp.query.expressions import Expression
from bsp.query.match.clauses import Part, Path
from bsp.query.match.tokens import SOURCE, Cursor

MOST_VERTICES = 128  # as they are written
SHORTEST = {"SHORTESTPATH": "one", "ALLSHORTESTPATHS": "all"}


class Paths(Cursor):
    _vertices = 0
    _brackets = 0  # of the comprehensions that are open

    def _map(self) -> tuple[tuple[str, Expression], ...]:
        raise NotImplementedError

    def _sees_pattern(self, ahead: int) -> bool:
        """A bracket opens a pattern, and not a sum, if a vertex and the start of an edge follow."""
        if self.peek(ahead).word != "(":
            return False
        ahead += 1 + (self.peek(ahead + 1).kind == "name")
        while self.peek(ahead).word in (":", "|"):
            ahead += 1 + (self.peek(ahead + 1).kind == "name")
        depth = 0
        while (depth or self.peek(ahead).word == "{") and self.peek(ahead).kind != "end":
            depth += {"{": 1, "}": -1}.get(self.peek(ahead).word, 0)
            ahead += 1
        words = "".join(
            self.peek(ahead + x).word or " "
            for x in range(4)
            if self.place + ahead + x < len(self.tokens)
        )
        return words.startswith((")--", ")-[", ")->", ")<--", ")<-["))

    def path(self) -> Path:
        name = None
        if self.peek().kind == "name" and self.peek(1).word == "=":
            name = self.name()
            self.next()
        if self.peek().word in ("SHORTEST", "ANY", "ALL", "WALK", "TRAIL", "ACYCLIC", "SIMPLE"):
            raise self.unsupported(f"{self.peek().word} before a path")
        start = self.peek()
        if shortest := SHORTEST.get(start.word, ""):
            self.next()
            self.expect("(")
        parts = [self._vertex()]
        while self.sees("-") or self.sees("<", "-"):
            parts += [self._edge(), self._vertex()]
        if shortest:
            self.expect(")")
            if len(parts) != 3 or (parts[1].lengths or (1,))[0] > 1:
                raise self.error(
                    f"{start.text} takes one edge of at least 0 or 1 steps, as in (a)-[*]->(b)",
                    start,
                )
        return Path(tuple(parts), name, shortest)

    def _vertex(self) -> Part:
        if self.sees("(", "(") or self.peek().word in ("{", "+", "*"):
            raise self.unsupported("a quantified path")
        self._vertices += 1
        if self._vertices > MOST_VERTICES:
            raise InputError(f"{SOURCE} has over {MOST_VERTICES} vertices")
        self.expect("(")
        name, labels = self.name() if self.peek().kind == "name" else None, self._labels()
        return Part(name, labels, self._properties(")"))

    def _edge(self) -> Part:
        is_in = self.takes("<")
        self.expect("-")
        part = Part(None, (), ())
        if self.takes("["):
            name, labels = self.name() if self.peek().kind == "name" else None, self._labels()
            if len(labels) > 1:
                raise self.error("an edge has one label; write :A|B for either")
            lengths = self._lengths() if self.takes("*") else None
            part = Part(name, labels, self._properties("]"), lengths=lengths)
            self.expect("-", "'-' or '->'")
        else:
            self.expect("-", "'-' or '['")
        is_out = self.takes(">")
        return replace(part, direction="both" if is_in == is_out else "in" if is_in else "out")

    def _lengths(self) -> tuple[int, int | None]:
        def length() -> int | None:
            return int(self.next().text) if self.peek().text.isdecimal() else None

        least = length()
        most = length() if self.takes("..") else least
        return 1 if least is None else least, most

    def _labels(self) -> tuple[tuple[str, ...], ...]:
        found = []
        while self.takes(":"):
            if self.peek().word in ("!", "%", "(", "$"):
                raise self.unsupported(f"{self.peek().word} in a label")
            names = [self.name()]
            # In a comprehension, a bar with a space before it ends the condition.
            while self.sees("|") and not (
                self._brackets and self.peek(-1).stop < self.peek().start
            ):
                self.next()
                self.takes(":")
                names.append(self.name())
            found.append(tuple(dict.fromkeys(names)))
        return tuple(found)

    def _properties(self, closing: str) -> tuple[tuple[str, Expression], ...]:
        if self.sees("$"):
            raise self.error(
                "a parameter is a value, as in {name: $name}, and no part of a pattern"
            )
        pairs = self._map() if self.sees("{") else ()
        if self.sees("WHERE"):
            raise self.unsupported("WHERE inside a vertex or an edge")
        self.expect(closing, f"'{closing}'" if pairs else f"'{closing}' or ':' or '{{'")
        return pairs
