"""Edge lists as NetworkX writes them by default: `p q {'weight': 3, 'color': 'red'}`."""

import re
from dataclasses import replace
from functools import partial

import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats.numbered import unfold_each
from bsp.io.schema.layout import MOST_COLUMNS, Layout, Lines
from bsp.tables.columns import unused

NODE = r"(\([^()]*\)|[^\s{]+)"  # a tuple, as in a grid, or a word
# Between tabs, commas or semicolons, a name may hold blanks.
LINES = (rf"^{NODE} +{NODE} +\{{(.*)\}}$", r"^([^\t,;]+)[\t,;]([^\t,;]+)[\t,;]\{(.*)\}$")
TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
NESTED = r"[\[({](?:[^\[\](){}]|[\[({][^\[\](){}]*[\])}])*[\])}]"
ITEM = rf"({TEXT}|\w+): ({TEXT}|[\w.]*{NESTED}|[^,\[({{]+)"


def layout_of(layout: Layout, lines: Lines) -> Layout | None:
    """None unless the first row is such a line."""
    first = next((text for text, _ in lines if text and text[0] not in layout.comments), "")
    is_dict = re.search(r"\{('|\}$)", first)
    if not (pattern := next((x for x in LINES if is_dict and re.match(x, first)), None)):
        return None
    # No text holds this separator, so each line is one field.
    takes = ("encoding", "comments", "bipartite")
    unfold = partial(unfold_each, partial(_unfold, pattern))
    return replace(layout, names=("line",), separator="\x1f", takes=takes, unfold=unfold)


def _unfold(pattern: str, batch: Batch, layout: Layout, faults: Faults) -> list[Batch]:
    parts = batch.table["line"].cast(pl.String).str.extract_groups(pattern)
    batch.table = parts.struct.rename_fields(["source", "target", "items"]).struct.unnest()
    is_read = batch.table["items"].str.contains(rf"^({ITEM}(, |$))*$").fill_null(False)
    faults.reject(batch, ~is_read.to_numpy(), lambda _: "expected `SOURCE TARGET {...}`")
    batch.table = _with_attributes(batch.table, layout)
    return [batch]


def _with_attributes(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    item = pl.col("items").str.extract_groups(ITEM).struct
    items = (
        rows.select(pl.col("items").str.extract_all(ITEM))
        .with_row_index("row")
        .explode("items")
        .drop_nulls()
        .select("row", key=_unquoted(item[0]), value=_unquoted(item[1]))
    )
    if items["key"].n_unique() > MOST_COLUMNS:
        raise InputError(f"{layout.path}: over {MOST_COLUMNS:,} attributes")
    table = rows.drop("items")
    for (key,), some in items.group_by("key", maintain_order=True):
        column = pl.Series(unused(str(key), table.columns), dtype=pl.String).clear(rows.height)
        table = table.with_columns(column.scatter(some["row"], some["value"]))
    return table


def _unquoted(literal: pl.Expr) -> pl.Expr:
    literal = literal.replace("None", None).str.replace(r"^np\.\w+\((.*)\)$", "$1")
    text = literal.str.replace(r"^.(.*).$", "$1").str.replace_all(r"""\\(['"\\])""", "$1")
    return pl.when(literal.str.contains("^['\"]")).then(text).otherwise(literal)
