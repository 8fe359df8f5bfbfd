"""The arrays that an interpreted, typed class holds. They follow the rules of compiled ones."""

from typing import Any

import numpy as np

# Those that can take whole numbers out of their type's range.
GROWING = frozenset(
    {np.add, np.subtract, np.multiply, np.power, np.square, np.left_shift, np.negative, np.absolute}
)


class CheckedArray(np.ndarray[Any, Any]):
    """Its items are read as Python's numbers, like a record's fields, and checked when written.

    A number beside it counts as 64 bits wide, and whole numbers never wrap round.
    """

    check: Any = None

    def __array_finalize__(self, origin: Any) -> None:
        if origin is not None and origin.dtype == self.dtype:
            self.check = getattr(origin, "check", None)

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return item.item() if isinstance(item, np.generic) else item

    def __setitem__(self, index: Any, value: Any) -> None:
        for item in np.asarray(value, object).reshape(-1) if self.check else ():
            self.check(item)
        super().__setitem__(index, value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __array_ufunc__(self, ufunc: Any, method: Any, *given: Any, **options: Any) -> Any:
        operands, (*targets,) = list(map(self._operand, given)), options.pop("out", ())
        if len(targets) > 1 or (targets and (options or method != "__call__")):
            getattr(ufunc, method)(*operands, out=tuple(map(self._operand, targets)), **options)
            return targets[0] if len(targets) == 1 else tuple(targets)
        result = getattr(ufunc, method)(*operands, **options)
        if method == "__call__" and ufunc in GROWING and result.dtype.kind in "iu":
            exact = ufunc(*(np.asarray(operand).astype(object) for operand in operands))
            if (exact != result.astype(object)).any():
                raise OverflowError(f"a value does not fit {result.dtype}")
        if targets:
            targets[0][...] = result
            return targets[0]
        if isinstance(result, np.ndarray):
            return result.view(CheckedArray)
        return result.item() if isinstance(result, np.generic) else result

    def _operand(self, given: Any) -> Any:
        if isinstance(given, CheckedArray):
            return given.view(np.ndarray)
        if type(given) is float or (type(given) is int and self.dtype.kind in "iu"):
            return np.array(given)[()]
        return given
