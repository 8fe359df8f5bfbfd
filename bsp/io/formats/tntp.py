"""TNTP's road networks: lines of `<KEY> value`, a header after `~`, then a link a line."""

import re
from dataclasses import replace
from functools import partial

import polars as pl

from bsp.errors import InputError
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats.numbered import unfold_each
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import PASSED_OVER, Description, Layout, Lines

LINKS = re.compile(r"<NUMBER OF LINKS>\s*(\d{1,18})")
# The usual columns, which older headers spell in several words each.
NAMES = (
    *("source", "target", "capacity", "length", "free_flow_time"),
    *("b", "power", "speed", "toll", "link_type"),
)


def describe(layout: Layout, lines: Lines, options: ReadOptions) -> Layout:
    links = next((int(found[1]) for text, _ in lines if (found := LINKS.match(text))), None)
    data = next((mark for text, mark in lines if text.startswith("<END OF METADATA>")), None)
    if data is None or links is None:
        raise InputError(
            f"{layout.place} 1: expected a TNTP network, "
            "with <NUMBER OF LINKS> and <END OF METADATA>"
        )
    first = next((text.rstrip(";").split() for text, _ in lines if text[:1].isdigit()), NAMES)
    names = [NAMES[n] if n < len(NAMES) else f"column_{n + 1}" for n in range(max(len(first), 2))]
    header = next((text.strip("~;").split() for text, _ in lines if text.startswith("~")), [])
    if len({*header} - {"source", "target"}) == len(header) == len(names):
        names[2:] = header[2:]
    return replace(
        layout,
        names=(*names, f"{PASSED_OVER}end"),
        data=data,
        comments="~",
        stated=Description(directed=True),
        rows=links,
        short_rows=True,
        unfold=partial(unfold_each, _without_semicolons),
    )


def _without_semicolons(batch: Batch, layout: Layout, faults: Faults) -> list[Batch]:
    """The one that ends a line may stand alone, or be attached to the last number."""
    last = batch.table.get_columns()[-1].cast(pl.String)
    is_short = (last == ";").fill_null(True).to_numpy()
    faults.reject(batch, is_short, lambda _: "fewer values than the first link has")
    batch.table = batch.table.with_columns(pl.col(pl.String).str.strip_suffix(";"))
    return [batch]
