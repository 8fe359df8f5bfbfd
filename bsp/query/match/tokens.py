"""The words of a query, and a cursor on them. Nothing here is collective."""

import re
from typing import NamedTuple

from bsp.errors import InputError
from bsp.io import syntax
from bsp.tables.sql import BARE_DATE

SOURCE = "the query"
MOST_CHARACTERS = 100_000
TOKEN = re.compile(
    rf"\s*(?:(?P<comment>{syntax.COMMENT})|(?P<name>{syntax.NAME})|(?P<text>{syntax.STRING})"
    rf"|(?P<number>0[xX][0-9a-fA-F]{{1,16}}|0o[0-7]{{1,22}}|{syntax.NUMBER}|\.\d+(?:[eE][-+]?\d+)?)"
    r"|(?P<sign>\.\.|<>|!=|<=|>=|=~|\|\||\S))",
    re.DOTALL,
)
QUOTIENT = re.compile(r"(?i)//\s*\d+\s*($|[=<>)+*,]|as\b)")
WRITING = {"CREATE", "MERGE", "DELETE", "DETACH", "SET", "REMOVE", "FOREACH", "INSERT", "DROP"}
OTHERS = {"CALL", "LOAD", "USE", "USING", "YIELD", "FINISH", "SHOW", "LET", "FILTER", "NEXT"}
OTHERS |= {"OFFSET", "PROFILE", "EXPLAIN", "=~", "||", "&"}


class Token(NamedTuple):
    """`word` is a sign, or a name in capitals, to compare with keywords."""

    kind: str
    text: str
    word: str
    start: int

    @property
    def stop(self) -> int:
        return self.start + len(self.text)


class Cursor:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise InputError(f"{SOURCE} must be text, not {type(text).__name__}")
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"{SOURCE} has over {MOST_CHARACTERS:,} characters")
        self.text, self.place = text.rstrip(), 0
        self.tokens: list[Token] = []
        for found in TOKEN.finditer(self.text):
            kind = found.lastgroup or ""
            token = Token(
                kind,
                found[kind],
                found[kind].upper() if kind in ("name", "sign") else "",
                found.start(kind),
            )
            self._refuse_traps(token)
            if kind != "comment":
                self.tokens.append(token)
        self.tokens += [Token("end", "", "", len(self.text))] * 4

    def _refuse_traps(self, token: Token) -> None:
        """Text that parses, but not as what its writer meant."""
        if token.kind == "comment":
            is_property = [x.word for x in self.tokens[-2:-1]] == ["."]
            if is_property and QUOTIENT.match(token.text):
                raise self.error("// starts a comment; / cuts a quotient of integers", token)
        elif token.kind == "number" and (
            date := re.compile(BARE_DATE[0]).match(self.text, token.start)
        ):
            raise self.error(BARE_DATE[1].format(date[0]), token)
        elif token.kind == "sign" and (
            token.text in "'\"`" or self.text.startswith("/*", token.start)
        ):
            raise self.error(
                f"this {'comment' if token.text == '/' else 'quote'} is never closed", token
            )

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.place + ahead]

    def next(self) -> Token:
        self.place += 1
        return self.tokens[self.place - 1]

    def sees(self, *words: str) -> bool:
        """Whether these come next, one after another."""
        if self.tokens[self.place].word != words[0]:
            return False
        return all(self.peek(ahead).word == word for ahead, word in enumerate(words))

    def takes(self, *words: str) -> bool:
        if is_there := self.sees(*words):
            self.place += len(words)
        return is_there

    def expect(self, word: str, expected: str = "") -> None:
        if not self.takes(word):
            raise self.unexpected(expected or (word if word.isalpha() else f"'{word}'"))

    def name(self) -> str:
        if self.peek().kind != "name":
            raise self.unexpected("a name")
        if min(name := syntax.name_of(self.peek().text)) < "\t":
            raise self.error("a name cannot hold a control character")
        self.place += 1
        return name

    def error(self, cause: str, token: Token | None = None) -> InputError:
        return syntax.error_at(self.text, (token or self.peek()).start, SOURCE, cause)

    def unsupported(self, what: str, token: Token | None = None) -> InputError:
        return self.error(f"{what} is not supported", token)

    def unexpected(self, expected: str) -> InputError:
        if (word := self.peek().word) in WRITING:
            return self.error(f"{word} is not supported, since a query only reads")
        if word in OTHERS:
            return self.unsupported(word)
        return syntax.unexpected(self.text, self.peek().start, SOURCE, expected)
