"""The records that an interpreted, typed class holds. They are changed in place, as compiled."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from bsp.vertex.ids import Ids


def _as_tuples(compare: Any) -> Any:
    def compared(record: "Record", other: Any) -> Any:
        if not isinstance(other, Record | tuple):
            return NotImplemented
        return compare(tuple(record), tuple(other))

    return compared


class Record:
    _kind: Any  # a `Struct`
    _ids: Ids

    def __iter__(self) -> Iterator[Any]:
        return map(self.__dict__.__getitem__, self._kind.names)

    def __getitem__(self, place: int) -> Any:
        return self.__dict__[self._kind.names[place]]

    def __setattr__(self, name: str, value: Any) -> None:
        fields = self.__dict__
        fields[name] = self._kind.assign_field(name, fields.get(name), value, self._ids)

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = (
        _as_tuples(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")
    )

    def __repr__(self) -> str:
        pairs = zip(self._kind.names, self, strict=True)
        return f"Record({', '.join(f'{name}={value!r}' for name, value in pairs)})"


class RecordArray:
    """An array of records. `assign(record, value)` changes one in place."""

    def __init__(self, records: list[Any], assign: Callable[[Any, Any], Any]) -> None:
        self._records, self._assign = records, assign

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._records)

    def __getitem__(self, index: int) -> Any:
        return self._records[index]

    def __setitem__(self, index: int, value: Any) -> None:
        self._assign(self._records[index], value)

    def __repr__(self) -> str:
        return repr(self._records)
