"""One HTML page that needs no other file and runs no script. Nothing here is collective."""

from collections.abc import Iterator
from html import escape
from importlib.metadata import version

import numpy as np
import polars as pl

from bsp.engine.stats import Stats, caveat
from bsp.reports import charts
from bsp.reports.digest import ROWS, Digest
from bsp.words import counted, shown, sized

MOST_COLUMNS = 12
HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #1c2733; background: white;
       max-width: 62em; margin: 1.5em auto; padding: 0 1em }
h1 { margin: 0 } h2 { font-size: 1.1em; margin: 1.3em 0 .2em }
p { margin: .2em 0; color: #566573 } svg { width: 100%; height: auto }
dl { display: flex; flex-wrap: wrap; gap: .4em 2.2em; margin: .8em 0 0 }
dt { color: #566573; font-size: .85em } dd { margin: 0; font-size: 1.2em }
table { border-collapse: collapse; margin: .8em 0; font-variant-numeric: tabular-nums }
caption { text-align: left; color: #566573; white-space: nowrap }
th, td { padding: .15em .8em; border-bottom: 1px solid #dde4ea; text-align: left; white-space: pre }
.number { text-align: right } section { overflow-x: auto } footer { margin-top: 2em }
</style>"""


def render(stats: Stats, digest: Digest) -> str:
    title = escape(f"bsp: {shown(stats['job'])}")
    parts = [HEAD, f"<title>{title}</title>", f"<h1>{title}</h1>"]
    if "command" in stats:
        parts.append(f"<p><code>{escape(stats['command'])}</code></p>")
    if doubt := caveat(stats):
        parts.append(f"<p><strong>The result is {doubt}.</strong></p>")
    parts.append(_facts({x: f"{stats.get(x, 0):,}" for x in ("vertices", "edges", "matches")}))
    for heading, pieces in _sections(stats, digest):
        parts += [f"<section><h2>{heading}</h2>", *pieces, "</section>"]
    return "\n".join([*parts, f"<footer>{_note('bsp ' + version('bsp-graph'))}</footer></html>\n"])


def _of_the_run(stats: Stats) -> dict[str, str]:
    facts = {"ranks": f"{stats['ranks']:,}, by {stats['partition']}"}
    facts["threads a rank"] = f"{stats.get('threads', 1):,}"
    if "trace" in stats:
        facts["supersteps"] = f"{stats['supersteps']:,}"
    facts["time"] = f"{seconds:,.2f} s" if (seconds := sum(stats["seconds"].values())) else ""
    facts["sent"] = sized(stats["bytes_sent"]) if stats["bytes_sent"] else ""
    facts["peak memory a rank"] = sized(max(stats["peak_bytes"]))
    return facts


def _facts(facts: dict[str, str]) -> str:
    items = (
        f"<div><dt>{x}</dt><dd>{escape(y)}</dd></div>"
        for x, y in facts.items()
        if y not in ("", "0")
    )
    return f"<dl>{''.join(items)}</dl>"


def _sections(stats: Stats, digest: Digest) -> Iterator[tuple[str, list[str]]]:
    if digest.drawing:
        yield "Summary graph", [charts.summary(digest.drawing)]
    if digest.tables:
        tables = map(_table, digest.tables, digest.tables.values())
        yield "Results", [*tables, *_distribution(digest)]
    yield "The run", [_facts(_of_the_run(stats))]
    if snapshots := stats.get("snapshots"):
        yield "Throughput and freshness", [charts.stream(snapshots)]
    if seconds := {phase: value for phase, value in stats["seconds"].items() if value > 5e-4}:
        yield "Time by phase", [charts.phases(seconds)]
    if len(stats.get("trace", {}).get("superstep", ())) > 1:
        marks = [_note("Triangles mark the checkpoints.")] * bool(stats["checkpoints"])
        yield "Frontier and traffic by superstep", [*marks, charts.supersteps(stats)]
    yield "Balance among ranks", _balance(stats)
    yield "Checkpoints and restarts", _recovery(stats)


def _balance(stats: Stats) -> list[str]:
    if stats["ranks"] == 1:
        return [_note("One rank did all the work.")]
    by_rank = stats["by_rank"]
    series = {
        "Edges": by_rank.get("edges", ()),
        "Seconds of computing": by_rank["busy_seconds"],
        "Bytes sent": by_rank["bytes_sent"],
        "Peak bytes": stats["peak_bytes"],
    }
    series = {title: values for title, values in series.items() if any(values)}
    ratios = ", ".join(f"{x.lower()} {max(y) / np.mean(y):.2f}x" for x, y in series.items())
    return [_note(f"The busiest rank against the mean: {ratios}."), charts.balance(series)]


def _recovery(stats: Stats) -> list[str]:
    checkpoints, restarts = stats["checkpoints"], stats["restarts"]
    text = f"{counted(len(checkpoints), 'checkpoint')} and {counted(len(restarts), 'restart')}."
    if stats["resumed_from"] is not None:
        text += f" Resumed from superstep {stats['resumed_from']:,}; the figures are from there on."
    parts = [_note(text), *(_note(f"Restart {n}: {x}.") for n, x in enumerate(restarts, 1))]
    if checkpoints:
        latest = pl.DataFrame(checkpoints[-ROWS:]).with_columns(pl.col("seconds").round_sig_figs(3))
        parts.append(_table("The latest checkpoints", latest))
    return parts


def _distribution(digest: Digest) -> list[str]:
    if (histogram := digest.histogram) is None:
        return []
    others = ", ".join(f"{count:,} {kind}" for kind, count in histogram.others.items())
    return [charts.distribution(histogram), *[_note(f"Not drawn: {others}.")] * bool(others)]


def _note(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(caption: str, table: pl.DataFrame) -> str:
    table = table[:, :MOST_COLUMNS]
    classes = [' class="number"' * dtype.is_numeric() for dtype in table.dtypes]

    def row(tag: str, values: tuple[object, ...]) -> str:
        cells = zip(classes, values, strict=True)
        return f"<tr>{''.join(f'<{tag}{x}>{escape(shown(y, 200))}</{tag}>' for x, y in cells)}</tr>"

    rows = [row("th", tuple(table.columns)), *(row("td", values) for values in table.rows())]
    return f"<table><caption>{escape(caption)}</caption>{''.join(rows)}</table>"
