"""Measures bsp beside its peers in one run, checks its answers, and prints Markdown tables.

Run nothing else meanwhile: a waiting rank spins.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCALES = {
    "small": {"kron": 16, "social": 16, "road": 16},
    "full": {"kron": 22, "social": 21, "road": 22},
}
JOBS = ["tunkrank", "cdlp", "label-propagation", "bellman-ford", "summarize"]
GROUPS = 200
NETWORKIT_PROCESS = """
import sys, networkit
networkit.setNumberOfThreads(int(sys.argv[2]))
graph = networkit.graphio.EdgeListReader(" ", 0).read(sys.argv[1])
rank = networkit.centrality.PageRank(graph, tol=0)
rank.maxIterations = 10
rank.run()
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sizes", nargs="+", choices=SCALES, default=list(SCALES))
parser.add_argument("--shapes", nargs="+", choices=SCALES["full"], default=list(SCALES["full"]))
parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "whole"], default=[*JOBS, "whole"])
parser.add_argument("--ranks", type=int, default=2, help="also the peers' threads")
parser.add_argument("--repeats", type=int, default=3, help="each figure is the median")
parser.add_argument("--seed", type=int, default=0, help="of the graphs")
options = parser.parse_args()
os.environ["POLARS_MAX_THREADS"] = str(options.ranks)

import polars as pl  # noqa: E402
from peers import Peers  # noqa: E402

from bsp.coordinator.launcher import OPEN_MPI_SETTINGS, find_launcher  # noqa: E402

ENVIRONMENT = OPEN_MPI_SETTINGS | {k: v for k, v in os.environ.items() if k != "POLARS_MAX_THREADS"}


def process(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run([str(word) for word in command], check=True, env=ENVIRONMENT)
    return time.perf_counter() - started


def bsp(*arguments: object, ranks: int = options.ranks) -> float:
    return process(sys.executable, "-P", "-m", "bsp", *arguments, "-q", "-n", ranks)


def median(measure) -> float:
    return statistics.median(measure() for _ in range(options.repeats))


def make_inputs(folder: Path, shape: str, scale: int) -> int:
    """Write the graph in each form that a job reads, and return a vertex of most edges."""
    edges = folder / "edges.parquet"
    bsp("generate", shape, "--scale", scale, "--seed", options.seed, "-o", edges)
    ends = pl.read_parquet(edges, columns=["source", "target"])
    ends.write_csv(folder / "edges.txt", separator=" ", include_header=False)
    degrees = pl.concat([ends["source"], ends["target"]]).alias("id").value_counts().sort("id")
    degrees.select("id", group=(pl.col("id").hash() % GROUPS).cast(pl.Int64)).write_parquet(
        folder / "groups.parquet"
    )
    bsp(
        "convert",
        edges,
        "--vertices",
        folder / "groups.parquet",
        "--undirected",
        "-o",
        folder / "graph.bsp",
    )
    return degrees.sort("count", descending=True, maintain_order=True)["id"][0]


def compare(folder: Path, shape: str, scale: int) -> tuple[list[str], list[str]]:
    source, graph = make_inputs(folder, shape, scale), f"{shape}{scale}"
    jobs = [job for job in options.jobs if job in JOBS]
    script = Path(__file__).with_name("ours.py")
    process(
        *find_launcher(),
        "-n",
        options.ranks,
        sys.executable,
        script,
        folder,
        source,
        options.repeats,
        *jobs,
    )
    peers, computes, wholes = Peers(folder, options.ranks, options.repeats), [], []
    for job in jobs:
        runs = json.loads((folder / f"{job}.json").read_text())
        load, prepare, compute = (
            statistics.median(run["seconds"][phase] for run in runs)
            for phase in ("load", "prepare", "compute")
        )
        arguments = [source] if job == "bellman-ford" else []
        peer, seconds = getattr(peers, job.replace("-", "_"))(*arguments)
        computes.append(
            f"| {job} | {graph} | {load:.2f} | {prepare:.3f} | {compute:.3f} | {peer} | "
            f"{seconds:.3f} | {seconds / compute:.1f}x | {seconds / (prepare + compute):.1f}x |"
        )
        print(computes[-1], file=sys.stderr)
    if "whole" in options.jobs:
        text, scores, stats = folder / "edges.txt", folder / "scores.csv", folder / "stats.json"
        job = [
            "run",
            "tunkrank",
            text,
            "--undirected",
            "--iterations",
            10,
            "-o",
            scores,
            "--stats",
            stats,
        ]
        ours = median(lambda: bsp(*job))
        figures = json.loads(stats.read_text())
        peers.check_scores(pl.read_csv(scores))
        del peers
        theirs = median(
            lambda: process(sys.executable, "-c", NETWORKIT_PROCESS, text, options.ranks)
        )
        phases = " | ".join(
            f"{figures['seconds'][phase]:.2f}" for phase in ("load", "prepare", "compute", "write")
        )
        wholes.append(
            f"| {graph} | {phases} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x | "
            f"{sum(figures['peak_bytes']) / 1e9:.2f} |"
        )
        print(wholes[-1], file=sys.stderr)
    return computes, wholes


def main() -> None:
    computes, wholes = [], []
    for size in options.sizes:
        for shape in options.shapes:
            with tempfile.TemporaryDirectory(prefix="bsp-bench-") as folder:
                some, whole = compare(Path(folder), shape, SCALES[size][shape])
            computes += some
            wholes += whole
    print(
        "| Job | Graph | Reopen | Prepare | Compute | Peer | Its compute | Ratio | With prepare |"
    )
    print("|---|---|--:|--:|--:|---|--:|--:|--:|")
    print(*sorted(computes, key=lambda row: JOBS.index(row.split()[1])), sep="\n")
    print("\n| Graph | Load | Prepare | Compute | Write | Process | NetworKit | Ratio | Peak GB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    print(*wholes, sep="\n")


main()
