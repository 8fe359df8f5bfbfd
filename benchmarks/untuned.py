"""Graphs that nothing was tuned to, each from text to result, in nanoseconds an edge.

Usage: untuned.py [FILE...], with further graphs to take.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from processes import bsp

RANKS, EDGES = 2, 10_000_000
JOBS = {
    "pagerank": ["--iterations", 10],
    "cdlp": ["--iterations", 10],
    "bellman-ford": ["--source"],
    "bfs": ["--source"],
    "components": [],
    "clustering": [],
}


def graphs(folder: Path):
    """Each one's name, file, options and source."""
    bsp(RANKS, "generate", "social", "--scale", 20, "-o", folder / "social.parquet")
    social, ends = pl.read_parquet(folder / "social.parquet"), pl.col("source", "target")
    star = pl.DataFrame({"source": 0, "target": np.arange(1, EDGES + 1)})
    for name, table, options in (
        ("social20, for comparison", social, ["--undirected"]),
        ("directed", social, []),
        ("sparse 64-bit ids", social.with_columns(ends.hash()), ["--undirected"]),
        (
            "string ids",
            social.with_columns(ends.cast(pl.String) + "@example.org"),
            ["--undirected"],
        ),
        ("a star", star, ["--undirected"]),
    ):
        table.write_csv(folder / "edges.txt", separator=" ", include_header=False)
        yield name, folder / "edges.txt", options, table["source"][0]
    yield from ((Path(path).name, path, [], 1) for path in sys.argv[1:])


with tempfile.TemporaryDirectory(prefix="bsp-bench-") as temporary:
    folder = Path(temporary)
    print("| Graph | Edges | Load |", " | ".join(JOBS), "|\n" + "|---" * (3 + len(JOBS)) + "|")
    for name, path, options, source in graphs(folder):
        costs = []
        for job, words in JOBS.items():
            given = [*options, *words, *[source] * (words == ["--source"])]
            bsp(
                RANKS,
                "run",
                job,
                path,
                *given,
                "-o",
                folder / "out.parquet",
                "--stats",
                folder / "stats.json",
            )
            stats = json.loads((folder / "stats.json").read_text())
            costs.append(stats["seconds"]["prepare"] + stats["seconds"]["compute"])
        each = (f"{1e9 * x / stats['edges']:.0f}" for x in (stats["seconds"]["load"], *costs))
        print(f"| {name} | {stats['edges']:,} |", " | ".join(each), "|", flush=True)
