"""Times bsp's command beside the GAP suite and GVE's programs, and checks its answers by SciPy.

The peers are builds of your own. Run nothing else meanwhile.
"""

import argparse
import json
import re
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from answers import ROUNDS, Answers
from graphs import SCALES, SMALL, Graph
from processes import BSP, ENVIRONMENT, print_row, process, ratio, require
from timing import repeated

DELTAS = {"kron": 2, "social": 8, "road": 2000, "florida": 2000, "web": 16, "authors": 16}
TOLERANCE = 1e-6  # GAP's float32 reaches little less
ENOUGH = 12  # seconds, after which a measurement is not repeated
PATIENCE = 4  # GAP's count of triangles is stopped at so many times bsp's time, and a second
PROGRAMS = {
    "pagerank": ["pr_spmv", "-i", ROUNDS, "-t", 0],
    "tunkrank": ["pr_spmv", "-i", ROUNDS, "-t", 0],
    "bfs": ["bfs"],
    "components": ["cc"],
    "bellman-ford": ["sssp"],
    "triangles": ["tc"],
}
GVE_JOBS = ["louvain", "leiden"]
JOBS = [*PROGRAMS, "converging", *GVE_JOBS]
HEADER = "Job | Graph | Load | Prepare | Compute | Peak GB | Saved | Peer loads | Computes | Saved"
HEADER += " | From text | Compute | From saved"
PLAIN = {"separator": " ", "include_header": False}


class Case:
    """One graph in each form. The peers get it with ids from 0 up, which spares them work."""

    def __init__(self, folder: Path, graph: Graph, options: argparse.Namespace) -> None:
        self.folder, self.graph, self.options = folder, graph, options
        self.answers, self.converted = Answers(graph), cache(self._convert)
        self.reading = ["--directed" if graph.is_directed else "--undirected"]
        self.layout = ["--threads", options.cores]
        if graph.shape == "florida":
            self.reading += ["--partition", "range"]
            self.layout = ["-n", options.cores, "--threads", 1]

    def medians(self, measure) -> list[float]:
        return np.median(repeated(measure, self.options.repeats, ENOUGH), axis=0).tolist()

    def peer(self, *command: object, limit: float | None = None) -> str:
        variables = ENVIRONMENT | {"OMP_NUM_THREADS": str(self.options.cores)}
        words = list(map(str, command))
        return subprocess.check_output(words, env=variables, text=True, timeout=limit)

    def gap(self, program: str, *words: object, limit: float | None = None) -> dict[str, float]:
        said = self.peer(self.options.gap / program, *words, limit=limit)
        return {x: float(y) for x, y in re.findall(r"^(\w+ (?:Time|Error)): +(\S+)", said, re.M)}

    def _convert(self, suffix: str) -> tuple[Path, Path, Path, float]:
        """bsp's text and saved graph; GAP's saved graph, and its seconds to read and build."""
        columns, is_weighted = slice(3 if suffix == "wel" else 2), suffix == "wel"
        text, theirs = self.folder / f"ours.{suffix}", self.folder / f"theirs.{suffix}"
        self.graph.named[:, columns].write_csv(text, **PLAIN)
        self.graph.edges[:, columns].write_csv(theirs, **PLAIN)
        saved, binary = self.folder / f"{suffix}.bsp", theirs.with_suffix(f".{suffix[:-2]}sg")
        process(*BSP, "convert", text, *self.reading, *self.layout, "-q", "-o", saved)
        words = ["-s"] * (not self.graph.is_directed) + ["-w"] * is_weighted

        def build() -> list[float]:
            said = self.gap("converter", "-f", theirs, *words, "-b", binary)
            return [said["Read Time"] + said["Build Time"]]

        return text, saved, binary, *self.medians(build)

    def ours(self, job: str, *words: object) -> list[float]:
        """The seconds to load, prepare and compute, and the peak in GB."""
        files = "-o", self.folder / "out.parquet", "--stats", self.folder / "stats.json"
        process(*BSP, "run", job, *words, *self.layout, "-q", *files)
        stats = json.loads(files[-1].read_text())
        phases = (stats["seconds"][phase] for phase in ("load", "prepare", "compute"))
        return [*phases, sum(stats["peak_bytes"]) / 1e9]

    @property
    def found(self) -> pl.Series:
        return pl.read_parquet(self.folder / "out.parquet")[:, 1]

    def beside_gap(self, job: str) -> None:
        text, saved, binary, building = self.converted("wel" if job == "bellman-ford" else "el")
        name, words, theirs = job, [], [*PROGRAMS.get(job, ["pr", "-i", 1000, "-t", TOLERANCE])]
        theirs += ["-f", binary, "-n", 1]
        if job in ("pagerank", "tunkrank"):
            words = ["--iterations", ROUNDS]
        elif job in ("bfs", "bellman-ford"):
            words = ["--source", self.graph.id_of(self.graph.hubs[0])]
            theirs += ["-r", self.graph.hubs[0], *["-d", DELTAS[self.graph.shape]] * (job != "bfs")]
        elif job == "converging":
            name, words = "pagerank", ["--tolerance", TOLERANCE]

        *ours, peak = self.medians(partial(self.ours, name, text, *self.reading, *words))
        from_text = self.found
        (opened,) = self.medians(lambda: [sum(self.ours(name, saved, *words)[:3])])
        require(self.found.equals(from_text), f"{job} on the saved graph")
        if job == "converging":
            require(self.answers.residual(from_text) <= TOLERANCE, job)
        else:
            require(getattr(self.answers, job.replace("-", "_"))(from_text), job)

        def kernel() -> list[float]:
            said = self.gap(*theirs, limit=limit)
            return [said["Read Time"], said["Trial Time"]]

        limit, mark = PATIENCE * sum(ours[1:]) + 1 if job == "triangles" else None, ""
        try:
            reading, computing = self.medians(kernel)
        except subprocess.TimeoutExpired:
            reading, computing, mark = 0.0, limit - 1, ">"
        pairs = (building + computing, sum(ours)), (computing, ours[2])
        ratios = (mark + ratio(*pair) for pair in (*pairs, (reading + computing, opened)))
        times = building, computing, reading + computing
        print_row(job, self.graph.name, *ours, peak, opened, *times, *ratios)

    def beside_gve(self, job: str, program: Path) -> None:
        count, matrix = self.graph.count, self.folder / "theirs.mtx"
        with matrix.open("wb", buffering=0) as file:
            head = "%%MatrixMarket matrix coordinate pattern symmetric"
            file.write(f"{head}\n{count} {count} {self.graph.edges.height}\n".encode())
            (self.graph.edges[:, :2] + 1).write_csv(file, **PLAIN)

        def theirs() -> list[float]:
            said = self.peer(program, matrix, 1, 0)
            found = re.search(rf"\{{([\d.]+)ms.* ([\d.]+) modularity.*{job}StaticOmp", said)
            return [float(found[1]) / 1000, float(found[2])]

        text, (seconds, modularity) = self.converted("el")[0], self.medians(theirs)
        *ours, peak = self.medians(partial(self.ours, job, text, *self.reading))
        name = f"{job}, {self.answers.modularity(self.found):.5f} to {modularity:.5f}"
        times = "", "", seconds, "", "", ratio(seconds, sum(ours[1:])), ""
        print_row(name, self.graph.name, *ours, peak, *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gap", type=Path, help="a folder of the GAP suite's programs")
    parser.add_argument("--gve", type=Path, help="GVE's Louvain, built for so many threads")
    parser.add_argument("--gve-leiden", type=Path, help="GVE's Leiden, likewise")
    parser.add_argument("--shapes", nargs="+", choices=SCALES | SMALL, default=[*SCALES, *SMALL])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--smaller", type=int, default=0, help="take so much from each scale")
    parser.add_argument("--cores", type=int, default=2, help="the threads of both")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median")
    parser.add_argument("--seed", type=int, default=0, help="of the graphs")
    options = parser.parse_args()
    print(f"| {HEADER} |\n{'|---' * (HEADER.count('|') + 1)}|")
    for shape in options.shapes:
        with tempfile.TemporaryDirectory(prefix="bsp-bench-") as folder:
            case = Case(Path(folder), Graph(shape, options.seed, options.smaller), options)
            for job in options.jobs:
                if case.graph.is_directed and job in ("triangles", "converging", *GVE_JOBS):
                    continue  # the peers do not take it, or mean something else
                program = options.gve if job == "louvain" else options.gve_leiden
                if job not in GVE_JOBS:
                    case.beside_gap(job)
                elif program and shape != "florida":
                    case.beside_gve(job, program)


main()
