"""Where Polars' arithmetic would mislead. Nothing here is collective.

An integer that does not fit its type is an error, where Polars wraps it round. In SQL and in
patterns NaN fails every comparison but `<>`, as in IEEE 754; to Polars it is the largest number.
And no result follows the number of Polars' threads.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from bsp.errors import InputError
from bsp.tables import tree
from bsp.tables.columns import HIDDEN, nameless
from bsp.tables.tree import Node

Operator = Callable[[pl.Expr, pl.Expr], pl.Expr]

# The name of the right side of a comparison that came from text. Its types may not be known yet.
FROM_TEXT = f"{HIDDEN}text"

BINARY = ("BinaryExpr", "Function.Sql.Binary")
COMPARISONS = {f"{x}.{y}" for x in BINARY for y in ("Eq", "NotEq", "Lt", "LtEq", "Gt", "GtEq")}
NESTING = {*COMPARISONS, "StructEval"}  # a comparison, before and after `_from_text`
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
SIGNS = {
    f"{x}.{name}": sign
    for x in BINARY
    for name, sign in (("Plus", "+"), ("Minus", "-"), ("Multiply", "*"), ("Mul", "*"))
}
UNARY: dict[str, Callable[[pl.Series], pl.Series]] = {
    "Function.Abs": abs,
    "Function.Negate": operator.neg,
}
# The others whose result can outgrow their inputs. Each is computed in floats too.
GROWING = {
    *UNARY,
    "Agg.Sum",
    "Function.ArrayExpr.Sum",
    "Function.CumProd",
    "Function.CumSum",
    "Function.Diff.Drop",
    "Function.Diff.Ignore",
    "Function.ListExpr.Sum",
    "Function.Pow.Generic",
    "Function.Product",
    "Function.RollingExpr",
    "Function.SumHorizontal",
}
ACROSS = {"Function.SumHorizontal": "sum", "Function.MeanHorizontal": "mean"}
BITS = {
    getattr(pl, f"{kind}{bits}"): bits for kind in ("Int", "UInt") for bits in (8, 16, 32, 64, 128)
}


def compared(left: pl.Expr, compare: Operator, right: pl.Expr) -> pl.Expr:
    """A comparison that a user wrote as text."""
    return compare(left, right.alias(FROM_TEXT))


def checked(given: pl.Expr, schema: pl.Schema) -> pl.Expr:
    """The expression for Polars to compute on a table of this schema."""
    try:
        given.meta.serialize()
    except pl.exceptions.ComputeError:  # it calls a function that cannot be pickled
        return given
    empty = pl.LazyFrame(schema={**schema, **{f"{HIDDEN}{x}": x for x in BITS}})
    integers: dict[int, tuple[Node, pl.DataType]] = {}  # the checked nodes, by identity
    has_branches = any(tree.kind(node) == "Ternary" for node in tree.nodes(tree.of(given)))

    def stand_in(node: Node) -> pl.Expr:
        """A column of a checked node's type, which Polars is slow to work out again."""
        known = integers.get(id(node))
        return tree.column(f"{HIDDEN}{known[1]}") if known else tree.expression(node)

    def type_of(node: Node) -> pl.DataType:
        if tree.kind(node) == "Column":
            return schema[node["Column"]]
        shallow = tree.expression(node)
        if any(id(x) in integers for x in tree.parts(node)):
            shallow = tree.with_parts(node, [*map(stand_in, tree.parts(node))])
        dtypes = empty.select(shallow).collect_schema().dtypes()
        return dtypes[0] if len(dtypes) == 1 else pl.Null()

    def rule(node: Node) -> Node | None:
        kind, parts = tree.kind(node), tree.parts(node)
        if kind in COMPARISONS and tree.kind(parts[1]) == "Alias":
            right, name = parts[1]["Alias"]
            if name == FROM_TEXT:
                return tree.of(_from_text(node, [(x, type_of(x)) for x in (parts[0], right)]))
        if kind in ACROSS and (dtype := type_of(node)).is_float():
            return tree.of(_from_the_left(node, dtype))
        if (ordered := _in_one_order(node)) is not None:
            return ordered
        if not (kind in SIGNS or kind in GROWING) or not (dtype := type_of(node)).is_integer():
            return None
        if kind in SIGNS:
            operands = [*map(tree.expression, parts)]
            compute = partial(exactly, SIGNS[kind], dtype)
        elif kind in UNARY:  # named once, so that nesting does not double the expression
            operands, compute = [tree.expression(parts[0])], partial(_of_one, UNARY[kind])
        else:
            operands = [tree.expression(node), _in_floats(node, type_of(parts[0]))]
            compute = partial(_agreeing)
        if all(tree.kind(x) == "Literal" and "Dyn" in x["Literal"] for x in parts):
            return None  # Polars gives untyped constants a type that holds their result
        result = pl.map_batches(operands, compute, dtype, is_elementwise=True)
        # With a cast that may fail, Polars computes a branch of `when` only on its own rows.
        new = tree.of(result.cast(pl.Int128).cast(dtype) if has_branches else result)
        integers[id(new)] = new, dtype
        return new

    return tree.from_the_leaves(given, rule)


def _from_the_left(node: Node, dtype: pl.DataType) -> pl.Expr:
    """A sum or mean across columns. Polars' threads would add them up in any order."""
    terms = [tree.expression(x).cast(dtype) for x in tree.parts(node)]
    result: pl.Expr = getattr(pl.concat_arr(terms).arr, ACROSS[tree.kind(node)])()
    (options,) = node["Function"]["function"].values()
    is_whole = pl.all_horizontal(x.is_not_null() for x in terms)
    return result if options["ignore_nulls"] else pl.when(is_whole).then(result)


def _in_one_order(node: Node) -> Node | None:
    """For the functions whose values come in the order of a hash table, also inside a list."""
    if (kind := tree.kind(node)) == "Eval":
        inner = tree.from_the_leaves(tree.expression(node[kind]["evaluation"]), _in_one_order)
        return {kind: node[kind] | {"evaluation": tree.of(inner)}}
    if kind == "Function.Mode":
        return tree.of(tree.expression(tree.parts(node)[0]).mode(maintain_order=True))
    if kind != "Function.ValueCounts":
        return None
    counts = tree.expression(node).sort()
    if node["Function"]["function"]["ValueCounts"]["sort"]:
        counts = counts.sort_by(counts.struct[1], descending=True, maintain_order=True)
    return tree.of(counts)


def _from_text(node: Node, typed: list[tuple[Node, pl.DataType]]) -> pl.Expr:
    """The test for NaN names a side twice, which in nested comparisons would double at each level.

    So there, each side is computed once, as the field of a struct.
    """
    sides, fields = [tree.expression(side) for side, _ in typed], []
    is_nested = any(tree.kind(x) in NESTING for side, _ in typed for x in tree.nodes(side))
    has_floats = any(dtype.is_float() for _, dtype in typed)
    for place, name in enumerate(("left", "right")):
        if is_nested and has_floats and not sides[place].meta.is_literal():
            fields.append(sides[place].alias(name))
            sides[place] = pl.field(name)
    plain = tree.with_parts(node, sides)
    pairs = ((side, dtype) for side, (_, dtype) in zip(sides, typed, strict=True))
    result = _comparison(plain, tree.kind(node).rpartition(".")[2], *pairs)
    if not fields:
        return result
    bound = pl.struct(fields).struct.with_fields(passes=result).struct.field("passes")
    return tree.named_like(tree.expression(node), bound)


def _comparison(
    result: pl.Expr,
    sign: str,
    left: tuple[pl.Expr, pl.DataType],
    right: tuple[pl.Expr, pl.DataType],
) -> pl.Expr:
    dtypes = left[1], right[1]
    if any(x.is_temporal() for x in dtypes) and any(
        x.is_numeric() or x == pl.String for x in dtypes
    ):
        raise InputError("compare a date or a time with another, such as DATE '2020-01-31'")
    if left[1] == pl.Boolean and right[1].is_numeric() and not left[0].meta.is_column():
        raise InputError("a condition is compared with a number; write a < b AND b < c")
    # Polars errs only where the side that is to be the greater is NaN, or where both are.
    greater, other = (right, left) if sign in ("Lt", "LtEq") else (left, right)
    is_equality = sign in ("Eq", "NotEq")
    if not _may_be_nan(*greater) or (is_equality and not _may_be_nan(*other)):
        return result
    is_nan = greater[0].is_nan() & other[0].is_not_null()
    return result | is_nan if sign == "NotEq" else result & ~is_nan


def _may_be_nan(side: pl.Expr, dtype: pl.DataType) -> bool:
    return dtype.is_float() and not (side.meta.is_literal() and not pl.select(side.is_nan()).item())


def _in_floats(node: Node, first: pl.DataType) -> pl.Expr:
    values, *others = map(tree.expression, tree.parts(node))
    if isinstance(first, pl.List | pl.Array):
        return values.cast(pl.List(pl.Float64)).list.sum()
    if tree.kind(node) == "Function.SumHorizontal":
        others = [x.cast(pl.Float64) for x in others]
    return tree.with_parts(node, [values.cast(pl.Float64), *others])


def exactly(sign: str, dtype: pl.DataType, operands: Sequence[pl.Series]) -> pl.Series:
    compute, (left, right) = OPERATORS[sign], (x.cast(dtype) for x in operands)
    ends = [(x.min() or 0, x.max() or 0) for x in (left, right)]
    corners = [compute(a, b) for a in ends[0] for b in ends[1]]
    limit = 1 << BITS[dtype.base_type()] - dtype.is_signed_integer()
    result: pl.Series = compute(left, right)
    if max(corners) < limit and min(corners) >= -limit * dtype.is_signed_integer():
        return result
    return _agreeing([result, compute(left.cast(pl.Float64), right.cast(pl.Float64))])


def _of_one(compute: Callable[[pl.Series], pl.Series], operands: Sequence[pl.Series]) -> pl.Series:
    values = nameless(operands[0])
    return _agreeing([compute(values), compute(values.cast(pl.Float64))])


def _agreeing(results: Sequence[pl.Series]) -> pl.Series:
    """The integers, unless one has wrapped. That moves it far more than rounding moves a float."""
    exact, rough = map(nameless, results)
    bits = BITS[exact.dtype.base_type()]
    if (wrapped := (exact.cast(pl.Float64) - rough).abs() > 2.0 ** (bits - 1)).any():
        raise overflow(rough.filter(wrapped)[0], exact.dtype)
    return exact


def overflow(value: float, dtype: pl.DataType) -> OverflowError:
    return OverflowError(
        f"integer overflow: {value:.6g} does not fit {dtype}. Compute it in floats, as with 1.0 * x"
    )
