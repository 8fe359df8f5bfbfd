"""Letting `try` catch all errors. Numba catches none in inlined code."""

from typing import Any

from numba.core import cgutils, ir

from bsp.vertex.compiled.raising import RAISED
from bsp.vertex.compiled.translation import is_pure


class Catching:
    """After each of the author's operations in a `try`, Numba asks whether it has raised. Here an
    error goes on to the question that follows it, in place of leaving the function."""

    def __init__(self, blocks: dict[int, Any]) -> None:
        self._questions = {label: x for label, block in blocks.items() if (x := _question(block))}
        self._landings: dict[int, Any] = {}
        # Inlined code is a group of blocks that have no question, and lead to the same one.
        groups = {label: {label} for label in blocks if label not in self._questions}
        for label in groups if self._questions else ():
            for other in groups.keys() & set(blocks[label].terminator.get_targets()):
                joined = groups[label] | groups[other]
                groups.update(dict.fromkeys(joined, joined))
        self._follows = {id(x): label for label in self._questions for x in blocks[label].body}
        for label, question in self._questions.items():
            for step in blocks[label].body[::-1]:
                del self._follows[id(step)]
                if step is question:
                    break
        for label, group in groups.items() if self._questions else ():
            ends = {x for member in group for x in blocks[member].terminator.get_targets()} - group
            end = ends.pop() if len(ends) == 1 else None
            self._follows |= {id(step): end for step in blocks[label].body}  # type: ignore[misc]

    def __bool__(self) -> bool:
        return bool(self._questions)

    def _landing(self, builder: Any, label: int) -> Any:
        if label not in self._landings:
            self._landings[label] = builder.append_basic_block()
        return self._landings[label]

    def before(self, builder: Any, step: Any) -> None:
        for label in (label for label, question in self._questions.items() if question is step):
            builder.branch(self._landing(builder, label))
            builder.position_at_end(self._landing(builder, label))

    def check(self, context: Any, builder: Any, step: Any) -> None:
        """In a `try`, a call that has raised returns as if it had not."""
        if id(step) in self._follows and not (
            is_pure(step) or isinstance(step, ir.Terminator | ir.Del)
        ):
            status = context.call_conv.check_try_status(builder)
            has_raised = builder.and_(status.in_try, cgutils.is_not_null(builder, status.excinfo))
            with cgutils.if_unlikely(builder, has_raised):
                builder.ret(RAISED)

    def divert(self, context: Any, builder: Any, step: Any, exit: Any) -> None:
        if (label := self._follows.get(id(step))) is not None:
            exit.parent.instructions.remove(exit)
            exit.parent.terminator = None
            with builder.goto_block(exit.parent):
                with builder.if_then(context.call_conv.check_try_status(builder).in_try):
                    builder.branch(self._landing(builder, label))
                builder.ret(exit.return_value)


def _question(block: Any) -> Any:
    settings = (step for step in block.body if isinstance(step, ir.Assign))
    return next((x for x in settings if x.target.name.startswith("$exception_check")), None)
