"""Times each algorithm from a text file to the answer, on one thread and on several.

With --bounds it also says, by amdahl.py, what would limit 16 threads. Run nothing else meanwhile.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from processes import BSP, ENVIRONMENT, bsp, process, require
from timing import repeated

from bsp.cli.parameters import ALGORITHMS

SCALES = {"kron": 22, "social": 21, "road": 22}
LENGTHS = ("bellman-ford", "landmarks")


def write_graph(folder: Path, shape: str, scale: int, seed: int) -> list[int]:
    """As text with and without weights, and with odd edges reversed. Returns two hubs."""
    bsp(1, "generate", shape, "--scale", scale, "--seed", seed, "-o", folder / "g.parquet")
    edges, odd = pl.read_parquet(folder / "g.parquet"), pl.when(pl.col("weight") % 2 == 1)
    directed = edges.select(
        source=odd.then("target").otherwise("source"), target=odd.then("source").otherwise("target")
    )
    for name, table in ("g.el", edges[:, :2]), ("g.wel", edges), ("directed.el", directed):
        table.write_csv(folder / name, separator=" ", include_header=False)
    return edges["source"].value_counts().top_k(2, by=["count", "source"])["source"].to_list()


def command(folder: Path, job: str, hubs: list[int]) -> list[object]:
    words = [folder / ("g.wel" if job in LENGTHS else "g.el"), "--undirected"]
    words = [folder / "directed.el"] if job == "strong-components" else words
    if job == "topological-order":
        words = [folder / "directed.el", "--edges-where", "source < target"]
    words += ["--labels", "id"] * (job == "modularity")
    words += ["--iterations", 10] * (job in ("pagerank", "tunkrank", "cdlp"))
    sources = {"bfs": 1, "bellman-ford": 1, "betweenness": 2, "landmarks": 2}.get(job, 0)
    words += [word for hub in hubs[:sources] for word in ("--source", hub)]
    return ["run", job, *words, "-q", "-o", folder / "out.csv", "--stats", folder / "stats.json"]


def timed(words: list[object], threads: int, repeats: int) -> tuple[float, bytes]:
    """The seconds to load, prepare, compute and write; and what was written."""

    def once() -> float:
        process(*BSP, *words, "--threads", threads)
        return sum(json.loads(words[-1].read_text())["seconds"].values())

    return statistics.median(repeated(once, repeats)), words[-3].read_bytes()


def bounds(words: list[object], one_thread: float) -> list[str]:
    script = Path(__file__).with_name("amdahl.py")
    said = subprocess.check_output([sys.executable, script, *map(str, words)], env=ENVIRONMENT)
    patterns = r"of which (\S+) s", r"largest piece is (\S+)", r"at best (\S+)"
    serial, *others = (re.search(pattern, said.decode())[1] for pattern in patterns)
    return [f"{float(serial) / one_thread:.1%}", *others]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SCALES, default=list(SCALES))
    parser.add_argument("--jobs", nargs="+", choices=ALGORITHMS, default=list(ALGORITHMS))
    parser.add_argument("--smaller", type=int, default=0, help="take so much from each scale")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median")
    parser.add_argument("--seed", type=int, default=0, help="of the graphs")
    parser.add_argument("--bounds", action="store_true")
    options = parser.parse_args()
    header = ["Job", "Graph", "1 thread", f"{options.threads} threads", "Ratio"]
    header += ["Serial", "Largest piece", "Bound on 16"] * options.bounds
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for shape in options.shapes:
        scale = SCALES[shape] - options.smaller
        with tempfile.TemporaryDirectory(prefix="bsp-bench-") as folder:
            hubs = write_graph(Path(folder), shape, scale, options.seed)
            for job in options.jobs:
                words = command(Path(folder), job, hubs)
                (one, expected), (several, found) = (
                    timed(words, threads, options.repeats) for threads in (1, options.threads)
                )
                require(found == expected, job)
                cells = [f"{one:.2f}", f"{several:.2f}", f"{one / several:.2f}x"]
                cells += bounds(words, one) if options.bounds else []
                print("|", " | ".join([job, f"{shape}{scale}", *cells]), "|", flush=True)


main()
