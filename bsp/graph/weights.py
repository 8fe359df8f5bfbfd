"""Choosing the weight column, and checking its values."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import ORIGIN, GraphData, Weight
from bsp.kernels.primitives import parallel
from bsp.kernels.types import Array
from bsp.partition.exchange.shuffle import as_array
from bsp.words import option

# What was surely meant as a number, readable or not: 12, 0,5, 1,234.50, $5, 12 km.
NUMBER_LIKE = r"^[-+$€£]?[\d.,' ]*\d\.?([eE][-+]?\d+)? ?[a-zA-Z%€]{0,3}$"
ID_LIKE = re.compile(r"(?i:(^|[\W_])(id|key|index))$|[a-z\d](Id|ID)$")
LENGTH_NAMES = ("weight", "dist", "distance", "length", "cost")


def choose(graph: GraphData, weight: Weight, guess: bool) -> str | None:
    """Collective. The weight column, or None for no weights.

    `weight` is a column, False for none, True to guess, or None for the graph's own choice.
    If the graph has none either, `guess` decides.
    """
    graph = graph.partial
    weight = graph.schema.weight if weight is None else weight
    if weight is False or (weight is None and not guess):
        return None
    if weight is not None and weight is not True:
        return graph.edge_column(weight).name
    names = [name for name in graph.edge_properties.columns if name != ORIGIN]
    return length_among(names, lambda name: _is_mostly_numbers(graph, graph.edge_properties[name]))


def usual_length(graph: GraphData) -> str | None:
    """Collective. The property that shortest paths would take without asking."""
    try:
        return choose(graph, True, guess=True)
    except InputError:
        return None


def length_among(names: Sequence[str], is_numeric: Callable[[str], bool]) -> str | None:
    """The property that is named as lengths are. Any other numeric one raises a question."""
    if named := [name for name in names if name.casefold() == "weight"]:
        return named[0]
    numeric = [name for name in names if not ID_LIKE.search(name) and is_numeric(name)]
    usual = [name for name in numeric if name.casefold() in LENGTH_NAMES]
    if len(usual) == 1 or not numeric:
        return next(iter(usual), None)
    choices = " or ".join(option("weight", name) for name in (usual or numeric)[:10])
    raise InputError(
        f"cannot tell whether a column is the weight of the edges. Say {choices}, "
        f"or {option('weight', False)} for a weight of 1 each"
    )


def _is_mostly_numbers(graph: GraphData, column: pl.Series) -> bool:
    # One slip of the pen makes a column text, and must not make the graph unweighted.
    if column.dtype != pl.String:
        return column.dtype.is_numeric()
    numbers, values = graph.comm.totals(
        [int(column.str.contains(NUMBER_LIKE).sum()), column.count()]
    )
    return numbers > 0 and 2 * numbers >= values


def as_numbers(column: pl.Series) -> Array:
    """The column as an array, with NaN where there is no number."""
    if column.dtype.is_integer() and not column.has_nulls() and column.dtype != pl.Int128:
        return as_array(column)
    if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Boolean, pl.Null)):
        raise InputError(f"the weight {column.name!r} holds {column.dtype}, not numbers")
    return column.cast(pl.Float64, strict=False).to_numpy()


def checked(graph: GraphData, name: str, signed: bool) -> Array:
    """Collective. A finite number for each stored edge, negative only if `signed`."""
    column = graph.edge_properties[name]
    numbers = as_numbers(column)

    def are_bad(some: Array) -> Array:
        return ~np.isfinite(some) if signed else ~np.isfinite(some) | (some < 0)

    is_safe = signed and numbers.dtype.kind != "f"  # on this rank: another may hold a null
    has_bad = not is_safe and any(parallel.sliced(lambda some: are_bad(some).any(), numbers))
    if not graph.comm.total(has_bad):
        return numbers
    edges = graph.edge_keys().filter(are_bad(numbers))
    order = [ORIGIN] if ORIGIN in edges.columns else ["source", "target"]
    edge = pl.concat(graph.comm.gather(edges.sort(order).head(1))).sort(order).row(0, named=True)
    place = f"edge {graph.ids.id_of(edge['source'])} -> {graph.ids.id_of(edge['target'])}"
    if (origin := edge.get(ORIGIN)) is not None:
        place = graph.schema.place(origin)
    value = edge[name]
    if value is None:
        cause = "is missing"
    elif np.isfinite(as_numbers(pl.Series([value]))[0]):
        raise InputError(f"{place}: {name} is {value}; this algorithm takes no negative weights")
    else:
        cause = f"is {value!r}, not a finite number"
    what = "the weight" if name == "weight" else f"the weight {name!r}"
    is_plain = value is None and name.isidentifier()
    passing = option("edges_where", f"{name} IS NOT NULL" if is_plain else None)
    raise InputError(
        f"{place}: {what} {cause}. Mend it, or read the graph with {passing}, with "
        f"{option('weight', name)} and {option('skip_bad_rows', True)}, "
        f"or with {option('weight', False)}"
    )
