"""The grammar of GDL files, and the names and constants that queries share with it.

Nothing here is collective.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from bsp.errors import InputError

if TYPE_CHECKING:
    import lark

MOST_CHARACTERS = 1 << 24
MOST_DEPTH = 50

NAME = r"[^\W\d]\w*|(?:`[^`]*`)+"
NUMBER = r"\d{1,40}(?:\.\d+)?(?:[eE][-+]?\d+)?[lfdLFD]?"
STRING = "|".join(rf"{quote}(?:[^{quote}\\]|\\.)*{quote}" for quote in "\"'")
COMMENT = r"\/\/[^\n]*|\/\*.*?\*\/"
GRAMMAR = rf"""
start: ((path | graph) ","?)*
graph: [NAME] [labels] [properties] "[" (path ","?)* "]"
path: node (link node)*
node: "(" [NAME] [labels] [properties] ")"
link: (LEFT | DASH) [detail] (RIGHT | DASH)
detail: "[" [NAME] [labels] [properties] "]"
labels: ":" NAME ("|" ":"? NAME)*
properties: "{{" (pair ("," pair)*)? "}}"
pair: NAME ":" value
?value: STRING -> string
    | [DASH] NUMBER -> number
    | CONSTANT -> constant
    | "[" (value ("," value)*)? "]" -> values

CONSTANT.2: /(true|false|null)\b/i
LEFT.2: "<-"
RIGHT: "->"
DASH: "-"
NUMBER: /{NUMBER}/
NAME: /{NAME}/
STRING: /{STRING}/s
COMMENT.3: /{COMMENT}/s
%ignore COMMENT
%ignore /\s+/
"""
WORDS = {"NAME": "a name", "STRING": "a string", "NUMBER": "a number"}
WORDS |= {"CONSTANT": "true, false or null", "$END": "the end", "<END-OF-FILE>": "the end"}
CONSTANTS = {"true": True, "false": False, "null": None}
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"} | {x: x for x in "\\'\"`/"}


@dataclass
class Element:
    """A vertex, an edge or a graph, as it is written at one place. It has one of the labels."""

    name: str | None = None
    labels: list[str] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    line: int = 0
    points: str = ""  # `left`, `right` or `both`, for an edge


Path = list[Element]  # vertices and edges in turn


@cache
def _parser() -> "lark.Lark":
    import lark

    return lark.Lark(GRAMMAR, parser="lalr")


def parse(text: str, source: str) -> "lark.Tree[lark.Token]":
    """The tree of a GDL file. `source` says in a message where the text is from."""
    import lark

    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{source} has over {MOST_CHARACTERS:,} characters")
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedInput as error:
        raise _syntax_error(text, source, error) from None
    level: list[Any] = [tree]
    for _ in range(MOST_DEPTH):
        level = [y for x in level for y in x.children if isinstance(y, lark.Tree)]
    if level:
        raise InputError(f"{source} is nested over {MOST_DEPTH} deep")
    return tree


def _syntax_error(text: str, source: str, error: Any) -> InputError:
    token = getattr(error, "token", None)
    is_end = token is not None and token.type == "$END"
    patterns = {terminal.name: terminal.pattern for terminal in _parser().terminals}
    names = getattr(error, "accepts", None) or getattr(error, "expected", None) or error.allowed
    expected = " or ".join(sorted({WORDS.get(x) or f"'{patterns[x].value}'" for x in names}))
    return unexpected(text, len(text.rstrip()) if is_end else error.pos_in_stream, source, expected)


def error_at(text: str, place: int, source: str, cause: str) -> InputError:
    line, column = text.count("\n", 0, place) + 1, place - text.rfind("\n", 0, place)
    return InputError(f"{source}, line {line}, column {column}: {cause}")


def unexpected(text: str, place: int, source: str, expected: str) -> InputError:
    found = repr(rest[0][:20]) if (rest := text[place:].split(maxsplit=1)) else "the end"
    return error_at(text, place, source, f"expected {expected}, found {found}")


def name_of(token: Any) -> str:
    if token == "``":
        raise InputError("a name cannot be empty")
    return str(token[1:-1].replace("``", "`") if token[0] == "`" else token)


def quoted(name: str) -> str:
    """The reverse of `name_of`."""
    return name if re.fullmatch(r"[^\W\d]\w*", name) else "`" + name.replace("`", "``") + "`"


def value_of(tree: Any) -> Any:
    if tree.data == "values":
        return [value_of(child) for child in tree.children]
    *sign, token = tree.children
    if tree.data == "constant":
        return CONSTANTS[token.lower()]
    return text_of(token) if tree.data == "string" else number_of("-" * any(sign) + token)


def text_of(token: str) -> str:
    text = re.sub(r"(?s)\\(u[0-9a-fA-F]{4}|.)", _unescaped, token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins pairs


def number_of(token: str) -> int | float:
    digits = token.lower().rstrip("lfd")
    is_whole = digits.lstrip("-").isdecimal() and token[-1] not in "fdFD"
    return int(digits) if is_whole and -(2**63) <= int(digits) < 2**64 else float(digits)


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else ESCAPES.get(match[1], match[0])


def element(tree: Any) -> Element:
    """From a `node`, a `detail` or a `graph`."""
    first = next(tree.scan_values(lambda value: value is not None), None)
    result = Element(line=getattr(first, "line", 0))
    for child in filter(None, tree.children):
        if isinstance(child, str):
            result.name = name_of(child)
        elif child.data == "labels":
            result.labels = [name_of(token) for token in child.children]
        elif child.data == "properties":
            for name, value in (pair.children for pair in child.children):
                if name_of(name) in result.properties:
                    raise InputError(f"line {name.line} gives the property {name} twice")
                result.properties[name_of(name)] = value_of(value)
    return result


def path(tree: Any) -> Path:
    elements = []
    for child in tree.children:
        if child.data == "node":
            elements.append(element(child))
            continue
        left, detail, right = child.children
        elements.append(element(detail) if detail else Element(line=left.line))
        points = {("LEFT", "DASH"): "left", ("DASH", "RIGHT"): "right"}
        elements[-1].points = points.get((left.type, right.type), "both")
    return elements
