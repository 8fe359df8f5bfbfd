"""Figures of `Vertex` programs, of checkpoints, and of the loop itself."""

import json
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import polars as pl
import psutil
from processes import BSP, ENVIRONMENT, bsp, require

EXAMPLES = Path(__file__).parents[1] / "examples" / "vertex"


def plain_pagerank(edges: pl.DataFrame, ids: list[int], rounds: int) -> tuple[float, list[float]]:
    """Pregel in dicts and lists: its seconds, and the scores."""
    out = {vertex: [] for vertex in ids}
    for a, b in edges.select("source", "target").iter_rows():
        out[a].append(b)
        out[b].append(a)
    started, values, mail, sunk = time.perf_counter(), dict.fromkeys(ids, 1 / len(ids)), {}, 0.0
    for superstep in range(rounds + 1):
        inbox, mail, shared, sunk = mail, defaultdict(list), (0.15 + 0.85 * sunk) / len(ids), 0.0
        for vertex, targets in out.items():
            if superstep:
                values[vertex] = shared + 0.85 * sum(inbox.get(vertex, ()))
            if not targets:
                sunk += values[vertex]
            elif superstep < rounds:
                share = values[vertex] / len(targets)
                for target in targets:
                    mail[target].append(share)
    return time.perf_counter() - started, list(values.values())


def stats_of(folder: Path, ranks: int, *arguments: object) -> dict:
    bsp(ranks, "run", *arguments, "-o", folder / "out.parquet", "--stats", folder / "stats.json")
    return json.loads((folder / "stats.json").read_text())


def small_costs(folder: Path, ranks: int) -> list[str]:
    """Compiling, a tiny job, and a superstep with one vertex in its frontier."""
    path = folder / "path.txt"
    path.write_text("".join(f"{v} {v + 1}\n" for v in range(20_000)))
    lines = []
    for job in ("bfs", "bellman-ford", EXAMPLES / "shortest_paths.py"):
        runs = [stats_of(folder, ranks, job, path, "--source", 0) for _ in range(3)]
        each = statistics.median(run["seconds"]["compute"] / run["supersteps"] for run in runs)
        lines.append(f"a superstep of {Path(job).name} along a path: {each * 1e6:.0f} microseconds")
    cached = [EXAMPLES / "pagerank.py", path, "--cache-dir", folder / "cache"]
    for state in ("cold", "cached"):
        seconds = stats_of(folder, ranks, *cached)["seconds"]
        total = seconds["prepare"] + seconds["compile"]
        lines.append(f"compiling PageRank, {state}, with Numba's import: {total:.2f} s")
    path.write_text("1 2\n2 3\n")
    tiny = statistics.median(
        bsp(ranks, "run", "tunkrank", path, "-o", folder / "out.csv") for _ in range(3)
    )
    return [*lines, f"a tiny job in all: {tiny:.2f} s"]


def checkpoint_costs(folder: Path, ranks: int) -> list[str]:
    job, lines = ["tunkrank", folder / "edges.txt", "--undirected", "--iterations", 100], []
    for name, every in (("every 10 supersteps", ["--checkpoint-every", 10]), ("by default", [])):
        seconds = stats_of(folder, ranks, *job, "--checkpoint", folder / name, *every)["seconds"]
        share = seconds["checkpoint"] / seconds["compute"]
        lines.append(
            f"checkpoints {name} add {share:.1%} to {seconds['compute']:.1f} s; "
            f"storing the graph takes {seconds['store']:.1f} s"
        )
    unbroken, kept = pl.read_parquet(folder / "out.parquet"), folder / "killed"
    command = [*BSP, "run", *job, "-q", "-n", ranks, "-o", folder / "out.parquet"]
    command += ["--checkpoint", kept, "--checkpoint-every", 1]
    with subprocess.Popen(
        list(map(str, command)), env=ENVIRONMENT, stdout=subprocess.DEVNULL
    ) as run:

        def newest() -> Path:
            time.sleep(0.02)
            return max(kept.glob("run-*"), default=kept)

        while newest() == kept and run.poll() is None:
            pass
        psutil.Process(json.loads(next(kept.glob("claim-*")).read_text())["pid"]).kill()
        killed, before = time.perf_counter(), newest()
        while newest() == before and run.poll() is None:
            pass
        lines.append(
            f"from a killed rank to the next checkpoint: {time.perf_counter() - killed:.1f} s"
        )
    require(
        not run.returncode and pl.read_parquet(folder / "out.parquet").equals(unbroken),
        "the resumed run",
    )
    return lines
