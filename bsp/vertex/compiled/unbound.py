"""Raising where a variable is read before it is set. Numba would read a zero."""

from typing import Any

from numba.core import ir

from bsp.vertex.compiled.inlining import RENAMED
from bsp.vertex.compiled.primitives import require_bound
from bsp.vertex.compiled.translation import Body, read_by


def check(body: Body, arguments: Any) -> None:
    first = body.blocks[min(body.blocks)]
    flags = {
        name: body.scope.make_temp(first.loc)
        for name in sorted(_read_first(body.blocks))
        if name.isidentifier() and name not in arguments
    }
    for step in list(body.steps()) if flags else ():
        for name in sorted(flags.keys() & {variable.name for variable in read_by(step)}):
            message = f"{name.partition(RENAMED)[0]!r} is read before it has a value"
            body.evaluate(step, require_bound, flags[name], message)
        if isinstance(step, ir.Assign) and (flag := flags.get(step.target.name)):
            label, place = body.find(step)
            setting = body.assign(ir.Const(True, step.loc), step.loc, flag)
            body.blocks[label].body.insert(place + 1, setting)
    first.body[:0] = [body.assign(ir.Const(False, first.loc), first.loc, x) for x in flags.values()]


def _read_first(blocks: dict[int, Any]) -> set[str]:
    """The variables that some path from the start reads before it sets them."""
    live: dict[int, set[str]] = {label: set() for label in blocks}
    settings: dict[int, set[str]] = {label: set() for label in blocks}
    for label, block in blocks.items():
        for step in block.body:
            live[label] |= {variable.name for variable in read_by(step)} - settings[label]
            if isinstance(step, ir.Assign):
                settings[label].add(step.target.name)
    before = -1
    while before < (before := sum(map(len, live.values()))):
        for label, block in reversed(blocks.items()):
            for successor in block.terminator.get_targets():
                live[label] |= live[successor] - settings[label]
    return live[min(blocks)]
