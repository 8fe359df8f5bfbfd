"""Reading TLF, a format for mining: `t # GRAPH`, `v VERTEX LABEL`, `e SOURCE TARGET LABEL`."""

from bisect import bisect
from pathlib import Path

import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.collection import GRAPHS, CollectionData
from bsp.graph.data import ORIGIN, GraphData
from bsp.io.assembly import ids
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.options import ReadOptions
from bsp.io.text import lines
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import without

LINE = (
    r"^\s*(?:t\s+(?:#\s*)?(?<graph>[^\s#]\S*).*"
    r"|(?:v\s+(?<id>\S+)|e\s+(?<source>\S+)\s+(?<target>\S+))(?:\s+(?<label>.*\S))?\s*)$"
)
LAST = "-1"  # gSpan's files end in a graph with this id


def read(comm: Comm, path: Path, options: ReadOptions) -> CollectionData:
    """Collective. A vertex's id is `GRAPH:VERTEX`, and labels are text."""
    schema, faults = lines.schema_of([path], options), Faults()
    parsed = pl.col("line").str.extract_groups(LINE).struct.unnest()
    tables = [
        table.remove(pl.col("line").str.contains(r"^\s*[#%]")).select(ORIGIN, parsed)
        for table in lines.tables(lines.read(comm, [path], options))
    ]
    rows = pl.concat(_within_graphs(comm, tables))
    is_head = pl.col("graph").is_not_null()
    is_bad = ~is_head & pl.col("id").is_null() & pl.col("source").is_null()
    cause = pl.lit("not `t # GRAPH`, `v VERTEX LABEL` or `e SOURCE TARGET LABEL`")
    rows = faults.without(rows, is_bad, cause)
    rows = faults.without(rows, pl.col(GRAPHS).is_null(), pl.lit("no `t # GRAPH` comes before it"))
    faults.settle(comm, schema, options.skip_bad_rows)

    batch = Batch(rows.select(id=GRAPHS), 0, 0)
    ids.settle(comm, [], [batch], faults)
    members = batch.table["id"]
    rows = rows.with_columns(
        *((pl.col(GRAPHS) + ":" + pl.col(name)).alias(name) for name in ("id", *build.ENDS)),
        (members.cast(pl.Int64) if members.dtype == pl.Int32 else members).alias(GRAPHS),
    )
    heads = rows.filter(is_head & (pl.col("graph") != LAST)).select(ORIGIN, id=GRAPHS)
    vertices = rows.filter(pl.col("id").is_not_null()).select("id", "label", GRAPHS, ORIGIN)
    edges = rows.filter(pl.col("source").is_not_null()).select(*build.ENDS, "label", GRAPHS, ORIGIN)
    try:
        graphs = build.without_edges(comm, heads, schema)
    except InputError as error:
        raise InputError(str(error).replace(": vertex ", ": graph ")) from None
    _require_vertices(build.without_edges(comm, vertices.select("id", ORIGIN), schema), edges)
    schema = schema.with_columns(["label"], ["label"])
    return CollectionData(graphs, build.from_ids(comm, schema, [without(edges, ORIGIN)], vertices))


def _within_graphs(comm: Comm, tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """With the latest `t` line's graph on each row, though another rank may have read that."""
    lasts = [
        row for x in tables for row in x.drop_nulls("graph").select(ORIGIN, "graph").tail(1).rows()
    ]
    known = [(-1, None), *sorted(comm.gather_items(lasts))]
    results = []
    for table in tables:
        before = known[bisect(known, table[ORIGIN].first() or 0, key=lambda row: row[0]) - 1][1]
        latest = pl.col("graph").forward_fill().fill_null(pl.lit(before, pl.String))
        results.append(table.with_columns(latest.alias(GRAPHS)))
    return results


def _require_vertices(listed: GraphData, edges: pl.DataFrame) -> None:
    faults = Faults()
    for end in build.ENDS:
        table = edges.with_columns(known=listed.rows_of(edges[end], pl.DataFrame())[1])
        faults.without(table, ~pl.col("known"), pl.lit(f"no `v` line gives the {end}"))
    faults.settle(listed.comm, listed.schema, skip=None)
