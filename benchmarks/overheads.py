"""What a superstep, a compilation, an interpreted class and checkpoints cost, on 2 ranks."""

import json
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from graphs import Graph
from processes import BSP, ENVIRONMENT, bsp, require

EXAMPLES = Path(__file__).parents[1] / "examples" / "vertex"
RANKS = 2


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


def stats_of(folder: Path, *arguments: object) -> dict:
    bsp(RANKS, "run", *arguments, "-o", folder / "out.parquet", "--stats", folder / "stats.json")
    return json.loads((folder / "stats.json").read_text())


def interpreted(folder: Path) -> str:
    graph, program = Graph("road", 0, 4), folder / "untyped.py"
    graph.edges[:, :2].write_csv(folder / "road.csv")
    typed = (EXAMPLES / "pagerank.py").read_text()
    program.write_text(re.sub(r"(?m)^    (value|message)_type.*$", "", typed))
    stats = stats_of(folder, program, folder / "road.csv", "--undirected", "--param", "rounds=10")
    seconds, scores = plain_pagerank(graph.edges, graph.vertices.tolist(), 10)
    require(np.allclose(pl.read_parquet(folder / "out.parquet")[:, 1], scores), "PageRank")
    gain = seconds / stats["seconds"]["compute"]
    return f"interpreted PageRank on {graph.name}: {gain:.1f}x a Pregel in dicts and lists"


def small_costs(folder: Path) -> list[str]:
    """Compiling, a tiny job, and a superstep with one vertex in its frontier."""
    path = folder / "path.txt"
    path.write_text("".join(f"{v} {v + 1}\n" for v in range(20_000)))
    lines = []
    for job in ("bfs", EXAMPLES / "shortest_paths.py"):
        runs = [stats_of(folder, job, path, "--source", 0) for _ in range(3)]
        each = statistics.median(run["seconds"]["compute"] / run["supersteps"] for run in runs)
        lines.append(f"a superstep of {Path(job).name} along a path: {each * 1e6:.0f} microseconds")
    cached = [EXAMPLES / "pagerank.py", path, "--cache-dir", folder / "cache"]
    for state in ("cold", "cached"):
        seconds = stats_of(folder, *cached)["seconds"]
        total = seconds["prepare"] + seconds["compile"]
        lines.append(f"compiling PageRank, {state}, with Numba's import: {total:.2f} s")
    path.write_text("1 2\n2 3\n")
    tiny = statistics.median(
        bsp(RANKS, "run", "tunkrank", path, "-o", folder / "out.csv") for _ in range(3)
    )
    return [*lines, f"a tiny job in all: {tiny:.2f} s"]


def checkpoint_costs(folder: Path) -> list[str]:
    bsp(RANKS, "generate", "kron", "--scale", 22, "--unweighted", "-o", folder / "edges.txt")
    job, lines = ["tunkrank", folder / "edges.txt", "--undirected", "--iterations", 100], []
    for name, every in (("every 10 supersteps", ["--checkpoint-every", 10]), ("by default", [])):
        seconds = stats_of(folder, *job, "--checkpoint", folder / name, *every)["seconds"]
        share = seconds["checkpoint"] / seconds["compute"]
        lines.append(
            f"checkpoints {name} add {share:.1%} to {seconds['compute']:.1f} s; "
            f"storing the graph takes {seconds['store']:.1f} s"
        )
    unbroken, kept = pl.read_parquet(folder / "out.parquet"), folder / "killed"
    command = [*BSP, "run", *job, "-q", "-n", RANKS, "-o", folder / "out.parquet"]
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


with tempfile.TemporaryDirectory(prefix="bsp-bench-") as top:
    print(*small_costs(Path(top)), interpreted(Path(top)), *checkpoint_costs(Path(top)), sep="\n")
