"""What tells one job from another: its graph, its program and its parameters."""

import inspect
import reprlib
from typing import Any

from bsp.engine.program import Program
from bsp.graph.data import GraphData
from bsp.graph.fingerprint import fingerprint
from bsp.vertex.references import References, is_authors

LATER = ("_takes_partial_rows",)  # which a version 1 checkpoint's digest does not have


def identity(program: Program, graph: GraphData, iterations: int | None) -> dict[str, Any]:
    """Collective. Each parameter is a short text for people, and a digest."""
    parameters = program.parameters() | {"iterations": iterations}
    described = {
        "program": program.name,
        "graph": fingerprint(graph),
        "parameters": {
            name: [_shown(value), References(None, [value]).digest[:16]]
            for name, value in parameters.items()
            if value is not None
        },
        "code": program.code_digest() or _own_code(type(program)),
    }
    return graph.comm.broadcast(described)


def _shown(value: Any) -> str:
    is_plain = isinstance(value, int | float | str | tuple | list)
    return reprlib.repr(value) if is_plain else f"a {type(value).__name__}"


def _own_code(program: type) -> str | None:
    """A built-in has none, so that its checkpoints outlive a release."""
    if not is_authors(program):
        return None
    names = sorted(n for n in dir(program) if n == "__init__" or not n.startswith(("__", "_abc")))
    members = [inspect.getattr_static(program, name) for name in names if name not in LATER]
    return References(program, [x for x in members if not _is_hook(x)]).digest


def _is_hook(member: object) -> bool:
    """The empty ones are left out, since a version 1 checkpoint's digest does not have them."""
    return member is Program.begin or member is Program.resume
