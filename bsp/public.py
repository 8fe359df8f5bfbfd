"""What the classes that users hold do about users' mistakes."""

import inspect
from typing import TYPE_CHECKING

from bsp import names
from bsp.errors import brief


class Public:
    """Its subclasses' methods have `brief` errors, and an unknown one points to the right one."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and (name[0] != "_" or name == "__getitem__"):
                setattr(cls, name, brief(member))

    @staticmethod
    def _instead_of(name: str) -> str | None:
        return None

    if not TYPE_CHECKING:  # or a checker would pass any name

        def __getattr__(self, name):
            instead = None if name.startswith("_") else self._instead_of(name)
            raise names.missing(f"a {type(self).__name__}", name, dir(self), instead)
