"""Short tables for people. Every function is collective, and only rank 0 prints."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polars as pl

from bsp.api.graph import Summary
from bsp.engine.result import Result, highlights
from bsp.engine.stats import Stats, caveat
from bsp.engine.table import Table
from bsp.graph import advice
from bsp.graph.info import undirected_hint
from bsp.io.output.write import to_stdout
from bsp.partition.runtime.comm import Comm
from bsp.words import counted, shown, sized

if TYPE_CHECKING:
    from bsp.reports.write import Subject

ROWS = 10
WHOLE_ROWS = 40
Outcome = tuple[Stats, "Subject"]  # what a command leaves for --stats and --report


def show_result(comm: Comm, result: Result) -> None:
    doubts = [f"(this result is {doubt})"] if (doubt := caveat(result.stats)) else []
    if result.columns[0] != "id":
        show_table(
            comm, result, "pairs", "betweenness" if "betweenness" in result.columns else None
        )
        if doubts:
            show_lines(comm, doubts)
        return
    rows, which = highlights(result, ROWS)
    things = "walks" if result.stats["job"] == "walks" else "vertices"
    show_lines(comm, _table(rows, len(result), which, things) + doubts)


def show_table(comm: Comm, table: Table, things: str, by: str | None = None) -> None:
    """A short table whole; of a long one the first rows, or those with the most of a column."""
    if by is None or len(table) <= WHOLE_ROWS:
        rows = table.head(WHOLE_ROWS if len(table) <= WHOLE_ROWS else ROWS)
        show_lines(comm, _table(rows, len(table), "first", things))
    else:
        show_lines(comm, _table(table.top(ROWS, by), len(table), "largest", things))


def show_summary(comm: Comm, summary: Summary) -> None:
    vertices = _table(
        summary.vertices.top(ROWS, "count"), summary.num_vertices, "largest", "groups"
    )
    largest = summary.with_keys().edges.top(ROWS, "count")
    keys = largest.columns[2 + summary.data.partial.edge_properties.width :]
    first = dict.fromkeys(["source", "target", *keys, *largest.columns])
    edges = _table(pl.DataFrame([largest[x] for x in first]), summary.num_edges, "largest", "edges")
    show_lines(comm, [*vertices, "", *edges])


def show_info(comm: Comm, info: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_lines(comm, [json.dumps(info, indent=2)])
        return
    hint, partitions, lines = info.pop("looks_undirected"), info.pop("partitions"), []
    ranks, (layout, hosts) = info.pop("ranks"), advice.described(info.pop("layout"))
    for name, value in info.items():
        if isinstance(value, dict):
            value = ", ".join(f"{shown(column)} ({kind})" for column, kind in value.items()) or None
        elif isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, int):
            value = f"{value:,}"
        if value is not None:
            lines.append(f"{name.replace('_', ' '):<19}{value}")
    lines += ["", *_partitions(ranks, partitions)]
    lines += ["", f"{'advised layout':<19}{layout}", f"{'for hosts of':<19}{hosts}"]
    if hint:
        lines += ["", undirected_hint(hint)]
    show_lines(comm, lines)


def _partitions(ranks: int, partitions: dict[str, dict[str, Any]]) -> list[str]:
    rows: dict[str, Callable[[dict[str, Any]], str]] = {
        "most vertices": lambda x: f"{x['most_vertices']:,} ({x['vertex_balance']:.2f}x mean)",
        "most edges": lambda x: f"{x['most_edges']:,} ({x['edge_balance']:.2f}x mean)",
        "split hubs": lambda x: f"{x['hubs']:,}",
        "cut edges": lambda x: f"{x['cut_edges']:,} ({x['cut_share']:.1%})",
        "a superstep sends": lambda x: f"{sized(x['superstep_bytes'])} in all",
        "memory a rank": lambda x: f"about {sized(x['memory_bytes'])}",
    }
    table = [[f"on {counted(ranks, 'rank')}", *(f"--partition {name}" for name in partitions)]]
    table += [[name, *map(cell, partitions.values())] for name, cell in rows.items()]
    return [f"{name:<19}{first:<31}{second}" for name, first, second in table]


def _table(rows: pl.DataFrame, total: int, which: str, things: str) -> list[str]:
    columns = []
    for column in rows:
        cells = [shown(value) for value in (column.name, *column)]
        justify = str.rjust if column.dtype.is_numeric() else str.ljust
        columns.append([justify(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if total > rows.height:
        lines.append(f"(the {which} {rows.height} of {total:,} {things}; -o writes them all)")
    return lines


def show_lines(comm: Comm, lines: list[str]) -> None:
    comm.once(to_stdout, "\n".join(lines) + "\n")
