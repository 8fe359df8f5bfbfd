"""Saying in the author's terms what cannot be compiled, and where.

Numba wraps an error in its own words at each call on the way out, so ours stand between marks.
"""

import linecache
import re
from typing import Any

from numba import TypingError

from bsp.vertex.compiled.types import MARK

PLACED = "\x03"  # surrounds a refusal once it has its file and line
FOLLOWS = re.compile("Undecided type|nothing is ever put|cannot be settled")  # from other errors
HINTS = {
    "has no attribute 'args'": "an array cannot take another type in place: assign a new one",
    "exception_match": "only `except Exception` can be compiled",
    "(readonly array": "an array that is a parameter or a global cannot be changed: copy it",
    "scipy 0.16+ is required": "this function of np.linalg needs SciPy: pip install scipy",
    "list(undefined)": "nothing is ever put in this list, so its items have no type",
    "UNPACK_EX": "a starred name cannot be assigned to: use a slice",
    "MATCH_": "a case can hold numbers, enums, strings and tuples of them, but no class or dict",
}


def gathered(errors: list[Exception], function: Any) -> Exception:
    """One error for all. Each gets the author's line, if `function` is the innermost with one."""
    firsts = [error for error in errors if not FOLLOWS.search(str(error))]
    firsts = firsts or [error for error in errors if MARK in str(error)] or errors
    return TypingError("".join(dict.fromkeys(_placed(error, function) for error in firsts)))  # type: ignore[no-any-return]


def listed(error: Exception) -> list[str]:
    """The refusals in an error: one for a line, in the order of the lines."""
    by_place: dict[tuple[str, int], str] = {}
    for text in str(error).split(PLACED)[1::2]:
        file, line = re.match(r"(.*?), line (\d+): ", text, re.DOTALL).groups()  # type: ignore[union-attr]
        by_place.setdefault((file, int(line)), text)
    return [text for _, text in sorted(by_place.items())] or str(error).split(MARK)[1:2]


def _placed(error: Exception, function: Any) -> str:
    text, blamed = str(error), function.blamed
    if PLACED in text:
        return "".join(PLACED + part + PLACED for part in text.split(PLACED)[1::2])
    cause = text.split(MARK)[1] if MARK in text else _cause(text)
    if blamed is None:
        return f"{MARK}{cause}{MARK}"
    file, line = blamed.__code__.co_filename, blamed.__code__.co_firstlineno
    loc = getattr(error, "loc", None)
    if getattr(loc, "filename", None) in function.build.files and getattr(loc, "line", 0) > 0:
        file, line = loc.filename, loc.line  # type: ignore[union-attr]
    elif found := re.search(rf"{re.escape(file)}(?:\", line | \()(\d+)", text):
        line = int(found[1])
    source = linecache.getline(file, line).strip()
    return f"{PLACED}{file}, line {line}: {cause}" + f"\n    {source}" * bool(source) + PLACED


def _cause(text: str) -> str:
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", text).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in ")] or ["unknown"]
    if both := re.match("Cannot unify (.*) for '", lines[0]):
        return f"a variable or a choice has one type, and this has both {both[1]}"
    call = next((line[4:] for line in lines[:4] if line.startswith(">>> ")), None)
    hint = next((hint for sign, hint in HINTS.items() if sign in (call or lines[0])), None)
    return hint or (f"Numba has no {call}" if call else lines[0])
