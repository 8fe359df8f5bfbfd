"""The options of `stream` and `snapshots`."""

import argparse
from argparse import ArgumentParser

from bsp.cli.options.job import CACHE, add_job

STREAM_ALGORITHMS = (
    "tunkrank, bellman-ford, landmarks, components, label-propagation or FILE.py:CLASS; repeats"
)


def stream(parser: ArgumentParser) -> None:
    """Follow feeds of edges or posts, with snapshots and fresh results."""
    parser.add_argument(
        "inputs", nargs="+", metavar="FEED", help="a file, a folder, or - for standard input"
    )
    add_job(parser, "the results of the latest snapshot, replaced as a whole each time")
    add = parser.add_argument_group("snapshots").add_argument
    add("--store", required=True, metavar="DIR", help="a Delta table; the same command resumes")
    add(
        "--snapshot-every",
        default="10s",
        metavar="N|TIME",
        help="records, or a time; 1mo and 1y go by the records' times; default: 10s",
    )
    add("--record-time", action="store_true", help="count --snapshot-every by the records' times")
    add("--once", action="store_true", help="read to the end of the feeds, then exit")
    add("--whole-files", action="store_true", default=None, help="a last line needs no newline")
    add("--window", metavar="TIME", help="edges leave when they are so old, by the records' times")
    add("--half-life", metavar="TIME", help="weights fade by half in this time")
    group = parser.add_argument_group("records")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    either("--directed", action="store_true", help="each edge goes one way, whatever a feed says")
    either("--undirected", action="store_true", help="each record is an edge both ways")
    add(
        "--bipartite",
        action=argparse.BooleanOptionalAction,
        help="sources and targets are two sets of ids",
    )
    add("--ids", choices=("integer", "string"), help="default: as those of the first snapshot")
    add("--parser", metavar="FILE.py:FUNCTION", help="turns a line into edges")
    group = parser.add_argument_group("records, where a feed leaves it open")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("--fields", metavar="NAME,...", help="what each field is; default: source,target,weight")
    add("--columns", metavar="SRC,DST", help="the ends of the edges")
    either("--time-column", metavar="COL", help="the time of a record")
    either("--arrival-time", action="store_true", help="a record's time is when it arrives")
    add("--time-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y %%H:%%M'")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is one")
    add("--names", metavar="A,B,...", help="the names of the columns")
    add("--separator", metavar="CHAR", help="a character, tab, or space for runs of blanks")
    add("--comments", metavar="CHARS", help="what starts a comment line; default: #%%")
    add("--decimal", metavar="CHAR", help="the decimal mark; the other of . and , groups thousands")
    add("--encoding", help="of files; default: utf-8")
    group = parser.add_argument_group("results")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("--run", action="append", default=[], metavar="ALGORITHM", help=STREAM_ALGORITHMS)
    add("--query", metavar="TEXT", help="as for `match`; -o then holds its answer, and no --run")
    add("--source", action="append", metavar="ID", help="start vertex or landmark; repeats")
    either("--weight", metavar="COL", help="of the edges; ranking and communities then use it too")
    either("--unweighted", action="store_true", help="ignore weights")
    add("--max-iterations", metavar="N", help="stop unconverged after N supersteps a snapshot")
    add("--seed", metavar="N", help="of the algorithm's random choices")
    add("--tolerance", metavar="X", help="of tunkrank, relative to each score; default: 1e-6")
    add(
        "--param",
        action="append",
        default=[],
        metavar="K=V",
        help="any parameter, or a query's $K; repeats",
    )
    add("--cache-dir", metavar="DIR", help=CACHE)


def snapshots(parser: ArgumentParser) -> None:
    """List, compact or expire the snapshots of a stream's store."""
    parser.add_argument("store", metavar="STORE")
    add_job(parser, "the list as a table. Left out: its last rows")
    add = parser.add_argument
    add("--compact", action="store_true", help="merge the small files; every snapshot stays")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--expire-before", metavar="ID|TIME", help="drop the snapshots before this one")
    add("--keep-latest", type=int, metavar="N", help="drop all but the latest N")
