"""Times bsp beside the GAP suite, from a text file to the answer, and checks it against SciPy.

Run nothing else meanwhile.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from processes import BSP, ENVIRONMENT, bsp, process, require
from scipy import sparse
from scipy.sparse import csgraph

SCALES = {"kron": 22, "social": 21, "road": 22}
DELTAS = {"kron": 2, "social": 8, "road": 2000}  # GAP's best steps for shortest paths
JOBS = ("pagerank", "bfs", "components", "bellman-ford")
ROUNDS, DAMPING = 10, 0.85
HEADER = "Job | Graph | Load | Prepare | Compute | GAP reads | Builds | Computes | "
HEADER += "To the answer | Compute | Process"


class Case:
    """One undirected graph, as text for both programs and as a matrix for the check."""

    def __init__(self, folder: Path, shape: str, scale: int, seed: int, cores: int) -> None:
        self.folder, self.shape, self.cores = folder, shape, cores
        bsp(cores, "generate", shape, "--scale", scale, "--seed", seed, "-o", folder / "g.parquet")
        edges = pl.read_parquet(folder / "g.parquet")
        for name, table in (("g.el", edges[:, :2]), ("g.wel", edges)):
            table.write_csv(folder / name, separator=" ", include_header=False)
        sources, targets, weights = (column.to_numpy() for column in edges)
        size = max(sources.max(), targets.max()) + 1
        half = sparse.csr_array((weights.astype(float), (sources, targets)), (size, size))
        self.matrix = half + half.T
        self.degrees = np.diff(self.matrix.indptr)
        self.ids, self.source = np.flatnonzero(self.degrees), int(self.degrees.argmax())

    def text(self, job: str) -> Path:
        return self.folder / ("g.wel" if job == "bellman-ford" else "g.el")

    def ours(self, job: str) -> list[float]:
        """The seconds to load, prepare and compute; then of the process, which also writes."""
        words = {"pagerank": ["--iterations", ROUNDS], "components": []}
        words = words.get(job, ["--source", self.source])
        files = "-o", self.folder / "out.csv", "--stats", self.folder / "stats.json"
        words += ["--undirected", "--threads", self.cores, "-q"]
        whole = process(*BSP, "run", job, self.text(job), *words, *files)
        seconds = json.loads(files[-1].read_text())["seconds"]
        return [seconds["load"], seconds["prepare"], seconds["compute"], whole]

    def theirs(self, programs: Path, job: str) -> list[float]:
        """The seconds to read, build and compute; then of the process, which writes nothing."""
        program, *words = {
            "pagerank": ["pr_spmv", "-i", ROUNDS, "-t", 0],
            "bfs": ["bfs", "-r", self.source],
            "components": ["cc"],
            "bellman-ford": ["sssp", "-r", self.source, "-d", DELTAS[self.shape]],
        }[job]
        command = map(str, [programs / program, "-s", "-f", self.text(job), "-n", 1, *words])
        variables, started = ENVIRONMENT | {"OMP_NUM_THREADS": str(self.cores)}, time.perf_counter()
        output = subprocess.check_output(list(command), env=variables, text=True)
        phases = (re.search(rf"{x} Time: +(\S+)", output)[1] for x in ("Read", "Build", "Trial"))
        return [*map(float, phases), time.perf_counter() - started]

    def expected(self, job: str) -> np.ndarray:
        if job == "pagerank":
            links, count = self.matrix.sign(), len(self.ids)
            scores = np.full(len(self.degrees), 1 / count)
            for _ in range(ROUNDS):
                scores = (1 - DAMPING) / count + DAMPING * (links @ (scores / self.degrees.clip(1)))
            return scores
        if job == "components":
            labels = csgraph.connected_components(self.matrix, connection="strong")[1]
            return np.unique(labels, return_index=True)[1][labels]
        return csgraph.dijkstra(self.matrix, indices=self.source, unweighted=job == "bfs")

    def check(self, job: str) -> None:
        found = pl.read_csv(self.folder / "out.csv", infer_schema=False)[:, 1].cast(pl.Float64)
        require(np.allclose(found, self.expected(job)[self.ids], rtol=1e-9, atol=0), job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gap", type=Path, help="a folder of the GAP suite's programs")
    parser.add_argument("--shapes", nargs="+", choices=SCALES, default=list(SCALES))
    parser.add_argument("--smaller", type=int, default=0, help="take so much from each scale")
    parser.add_argument("--cores", type=int, default=2, help="the threads of both")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median")
    parser.add_argument("--seed", type=int, default=0, help="of the graphs")
    options = parser.parse_args()
    print(f"| {HEADER} |\n{'|---' * (HEADER.count('|') + 1)}|")
    for shape in options.shapes:
        scale = SCALES[shape] - options.smaller
        with tempfile.TemporaryDirectory(prefix="bsp-bench-") as folder:
            case = Case(Path(folder), shape, scale, options.seed, options.cores)
            for job in JOBS:
                runs = [
                    case.ours(job) + case.theirs(options.gap, job) for _ in range(options.repeats)
                ]
                case.check(job)
                medians = [statistics.median(times) for times in zip(*runs, strict=True)]
                (*ours, our_process), (*theirs, their_process) = medians[:4], medians[4:]
                ratios = sum(theirs) / sum(ours), theirs[2] / ours[2], their_process / our_process
                cells = [f"{x:.2g}" if x < 1 else f"{x:.2f}" for x in (*ours, *theirs, *ratios)]
                cells[-3:] = [f"{cell}x" for cell in cells[-3:]]
                print("|", " | ".join([job, f"{shape}{scale}", *cells]), "|", flush=True)


main()
