"""The lists that an interpreted, typed class holds. They follow the rules of compiled ones."""

import functools
from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import Any, NoReturn


@functools.cache
def row_class(names: tuple[str, ...]) -> Any:
    """What a record is inside a list."""
    return namedtuple("Row", names, rename=True)


class RowList(list[Any]):
    """A list of records. `convert` gives the fields' names to each tuple that it takes in."""

    def __init__(self, rows: Iterable[Any], convert: Callable[[Any], Any]) -> None:
        super().__init__(map(convert, rows))
        self.convert = convert

    def append(self, row: Any) -> None:
        super().append(self.convert(row))

    def insert(self, index: Any, row: Any) -> None:
        super().insert(index, self.convert(row))

    def extend(self, rows: Iterable[Any]) -> None:
        super().extend(self._with(rows))

    def copy(self) -> "RowList":
        return self._with(self)

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return self._with(found) if isinstance(index, slice) else found

    def __setitem__(self, index: Any, given: Any) -> None:
        convert = self._with if isinstance(index, slice) else self.convert
        super().__setitem__(index, convert(given))

    def __add__(self, rows: Any) -> Any:
        return self._with([*self, *rows])

    def __radd__(self, rows: Any) -> Any:
        return self._with([*rows, *self])

    def __iadd__(self, rows: Any) -> Any:
        self.extend(rows)
        return self

    def _with(self, rows: Iterable[Any]) -> "RowList":
        return RowList(rows, self.convert)


class ReadOnlyList(list[Any]):
    """One that several vertices, or several supersteps, may see."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("this list cannot be changed: change a copy of it")

    append = insert = extend = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
