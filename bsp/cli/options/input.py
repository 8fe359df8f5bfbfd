"""The options that say how to read a graph."""

import argparse
from argparse import ArgumentParser

from bsp.io.formats import FORMATS


def add_input(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="files, folders, globs, or what bsp saved"
    )
    group = parser.add_argument_group("input (columns go by name, or by position from 1)")
    add = group.add_argument
    add("--vertices", action="append", metavar="FILE", help="vertex table: ids, then properties")
    add("--snapshot", metavar="ID|TIME", help="of a stream's store; default: the latest")
    either = group.add_mutually_exclusive_group().add_argument
    either("--directed", action="store_true", help="each edge goes one way, whatever the file says")
    either("--undirected", action="store_true", help="each edge goes both ways")
    add("--bipartite", action=argparse.BooleanOptionalAction, help="the ends are two sets of ids")
    add("--reverse", action="store_true", help="turn the edges round")
    add("--simple", action="store_true", help="drop loops and parallel edges; the lightest stays")
    add(
        "--partition",
        choices=("hash", "range", "auto"),
        help="range suits near ids that are neighbours, and auto tests for that; default: hash",
    )
    add("--columns", metavar="SRC,DST", help="the ends of the edges")
    add("--id", metavar="COL", help="the id column of the vertex table")
    add("--vertex-set", metavar="NAME", help="the set of ids that the vertex table belongs to")
    weights = group.add_mutually_exclusive_group()
    weights.add_argument("--weight", metavar="COL", help="the weight of the edges")
    weights.add_argument("--unweighted", action="store_true", help="ignore weights")
    add("--where", action="append", metavar="EXPR", help="keep the vertices that pass a SQL filter")
    add(
        "--edges-where",
        action="append",
        metavar="EXPR",
        help="keep the edges that pass, which may name source.COL and target.COL",
    )
    add("--map", action="append", metavar="NAME=EXPR", help="then compute a vertex property")
    add("--edges-map", action="append", metavar="NAME=EXPR", help="and an edge property")
    add("--drop-isolated", action="store_true", help="then drop the vertices that have no edge")
    add("--largest-component", action="store_true", help="then keep the largest weak component")
    add = parser.add_argument_group("input, where the file leaves it open").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is one")
    add("--names", metavar="A,B,...", help="the names of the columns, such as source,target,time")
    add("--format", help=", ".join(FORMATS))
    add("--separator", metavar="CHAR", help="a character, tab, or space for runs of blanks")
    add("--comments", metavar="CHARS", help="what starts a comment line; default: #%%")
    add("--decimal", metavar="CHAR", help="the decimal mark; the other of . and , groups thousands")
    add("--encoding", default="utf-8", help="default: utf-8")
    add("--sheet", metavar="NAME", help="of an Excel workbook")
    add("--skip-bad-rows", action="store_true", help="count and skip rows that cannot be read")
