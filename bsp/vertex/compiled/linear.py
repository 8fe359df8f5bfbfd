"""Arrays from sequences, and linear algebra.

Numba would call SciPy's BLAS, which need not be installed, and rounds by the processor.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from bsp.vertex.compiled.types import Span, refusal

SHAPES = "the shapes of these arrays do not fit each other"


def to_array(items: Any) -> Any:
    """`np.array(items)`."""


def as_array(items: Any) -> Any:
    """The same, but an array or a number is passed on."""


@overload(to_array, strict=False)
def _to_array(items: Any) -> Any:
    item = getattr(items, "dtype", None)
    if isinstance(items, types.Array):
        return lambda items: items.copy()
    if isinstance(item, types.Array | Span):
        return _stacked
    if isinstance(items, Span):
        return lambda items: np.array(list(items))
    return lambda items: np.array(items)


def _stacked(items: Any) -> Any:
    if not len(items):
        raise ValueError("an array of no arrays has no shape: test for that first")
    first = as_array(items[0])
    result = np.empty((len(items),) + first.shape, first.dtype)  # noqa: RUF005
    flat, place = result.reshape(-1), 0
    for item in items:
        row = as_array(item)
        if row.shape != first.shape:
            raise ValueError(SHAPES)
        for number in row.flat:
            flat[place] = number
            place += 1
    return result


@overload(as_array, strict=False)
def _as_array(items: Any) -> Any:
    is_sequence = isinstance(items, types.List | types.BaseTuple | Span)
    return (lambda items: to_array(items)) if is_sequence else (lambda items: items)


def lines_of(matrix: Any, axis: int) -> Any:
    """What a function along the axis takes one at a time."""


@overload(lines_of, strict=False)
def _lines_of(matrix: Any, axis: Any) -> Any:
    def lines(matrix: Any, axis: int) -> Any:
        if not -2 <= axis < 2:
            raise ValueError("an array of two dimensions has no such axis")
        return matrix if axis % 2 else matrix.T

    if getattr(matrix, "ndim", None) != 2:
        raise refusal("with an axis, this takes an array of two dimensions")
    return lines


@intrinsic
def _zero_of(_: Any, kind: Any) -> Any:
    """Zero in the 64 bits in which an array's items, or a number, are calculated with."""
    item = getattr(kind, "dtype", kind)
    if not isinstance(item, types.Number | types.Boolean):
        return None
    wide = types.float64 if isinstance(item, types.Float) else types.int64
    return wide(kind), lambda context, *_: context.get_constant(wide, 0)


@intrinsic
def zero_like(_: Any, total: Any) -> Any:
    """The sum of nothing. For arrays it is one zero, which broadcasts as Python's 0 does."""

    def write(context: Any, builder: Any, *_: Any) -> Any:
        if not isinstance(total, types.Array):
            return context.cast(builder, context.get_constant(types.int64, 0), types.int64, total)
        shape, item = (1,) * total.ndim, str(total.dtype)
        return context.compile_internal(builder, lambda: np.zeros(shape, item), total(), [])

    return total(total), write


@intrinsic
def _require_matrices(_: Any, a: Any, b: Any) -> Any:
    if not all(isinstance(x, types.Array) and x.ndim in (1, 2) for x in (a, b)):
        raise refusal("this takes arrays of one or two dimensions")
    return types.none(a, b), lambda context, *_: context.get_dummy_value()


def product(a: Any, b: Any) -> Any:
    """Tests of `ndim` are settled before types are."""
    _require_matrices(a, b)
    zero, count = _zero_of(a) * _zero_of(b), len(b)
    if a.shape[-1] != count:
        raise ValueError(SHAPES)
    if a.ndim == 1:
        if b.ndim == 1:
            for k in range(count):
                zero += a[k] * b[k]
            return zero
        row = np.full(b.shape[1], zero)
        for k in range(count):
            for j in range(len(row)):
                row[j] += a[k] * b[k, j]
        return row
    if b.ndim == 1:
        column = np.full(len(a), zero)
        for k in range(count):
            for i in range(len(a)):
                column[i] += a[i, k] * b[k]
        return column
    matrix = np.full((len(a), b.shape[1]), zero)
    for i in range(len(a)):
        for k in range(count):
            for j in range(b.shape[1]):
                matrix[i, j] += a[i, k] * b[k, j]
    return matrix


def solve(a: Any, b: Any) -> Any:
    """Gauss's elimination, with the largest pivot of each column."""
    _require_matrices(a, b)
    size = len(b)
    if a.shape != (size, size):
        raise ValueError(SHAPES)
    left, result = np.empty((size, size)), np.empty(b.shape)
    width = b.size // max(size, 1)
    right = result.reshape((size, width))
    for i in range(size):
        for j in range(size):
            left[i, j] = a[i, j]
    for place, number in enumerate(b.flat):
        right.flat[place] = number
    for k in range(size):
        pivot = k
        for i in range(k + 1, size):
            pivot = i if abs(left[i, k]) > abs(left[pivot, k]) else pivot
        if left[pivot, k] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        for j in range(k, size):
            left[k, j], left[pivot, j] = left[pivot, j], left[k, j]
        for j in range(width):
            right[k, j], right[pivot, j] = right[pivot, j], right[k, j]
        for i in range(k + 1, size):
            factor = left[i, k] / left[k, k]
            for j in range(k + 1, size):
                left[i, j] -= factor * left[k, j]
            for j in range(width):
                right[i, j] -= factor * right[k, j]
    for i in range(size - 1, -1, -1):
        for j in range(width):
            for k in range(i + 1, size):
                right[i, j] -= left[i, k] * right[k, j]
            right[i, j] /= left[i, i]
    return result


def inverse(a: Any) -> Any:
    return solve(a, np.eye(len(a)))


def norm(x: Any) -> float:
    total = 0.0
    for number in x.flat:
        total += float(number) * number
    return math.sqrt(total)


# Each is compiled as a function of its own, if the arguments fit it.
STAND_INS = {np.dot: product, np.matmul: product, np.linalg.solve: solve}
STAND_INS |= {np.linalg.inv: inverse, np.linalg.norm: norm}  # type: ignore[dict-item]
