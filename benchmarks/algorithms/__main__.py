"""Times the algorithms of each subject beside their peers, and checks that the answers agree.

Both sides start from a graph in memory, and bsp's time counts any index that it builds. Each peer
has a process of its own. cases.py says how to add a case. Run nothing else meanwhile.
"""

import argparse
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
from cases import Case, arguments, cases_of, package_of
from graphs import SCALES, Graph
from processes import print_row, ratio, require
from timing import timed

import bsp

HERE = Path(__file__).parent
SUBJECTS = sorted({path.stem for path in HERE.glob("*.py")} - {"__main__", "cases", "peer"})
THREADS = ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS")


@cache
def is_installed(library: str, python: str) -> bool:
    """icebug takes NetworKit's package, so it is told by its distribution."""
    package = package_of(library)
    code = f"import importlib.util as x; assert x.find_spec({package!r})"
    if library == "icebug":
        code = "import importlib.metadata as x; x.version('icebug')"
    return not subprocess.run([python, "-P", "-c", code], capture_output=True).returncode


class Input(Graph):
    """One graph, and the processes of the peers that hold it."""

    def start(self, options: argparse.Namespace, top: str) -> None:
        self.options, self.top, self.cores, self.seed = options, top, options.cores, options.seed
        self.processes: dict[str, subprocess.Popen] = {}
        facts = {x: getattr(self, x) for x in ("ends", "weights", "count", "cores", "seed")}
        np.savez(Path(top, "graph.npz"), directed=self.is_directed, **facts)

    def stop(self) -> None:
        for process in self.processes.values():
            process.communicate()

    def ours(self, case: Case) -> tuple[float, object]:
        tables = {"graph": lambda: self.edges[:, :2], "weighted": lambda: self.edges}
        tables["named"] = lambda: self.named

        def fresh() -> list[object]:
            wanted = tables.keys() & case.ours.__code__.co_varnames
            graphs = {x: bsp.from_edges(tables[x](), directed=self.is_directed) for x in wanted}
            return arguments(case.ours, self, folder=Path(tempfile.mkdtemp(dir=self.top)), **graphs)

        return timed(case.ours, self.options.repeats, fresh)

    def theirs(self, subject: str, case: Case, name: str) -> tuple[float, object] | None:
        """The seconds and the answer, or None if the time ran out."""
        options, library = self.options, name.split(",")[0]
        if library not in self.processes:
            self.processes[library] = subprocess.Popen(
                [options.python[library], HERE / "peer.py", library, Path(self.top, "graph.npz")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | dict.fromkeys(THREADS, str(self.cores)) | {"TMPDIR": self.top},
            )
        process, number = self.processes[library], cases_of(subject).index(case)
        request = f"{subject} {number} {options.repeats} {options.timeout} {name}\n"
        process.stdin.write(request.encode())
        process.stdin.flush()
        try:
            return pickle.load(process.stdout)
        except EOFError:
            if self.processes.pop(library).wait() != -signal.SIGALRM:
                raise SystemExit(f"{name} failed in {case.job} on {self.name}") from None
            return None

    def cells(self, subject: str, case: Case) -> list[object]:
        """bsp's seconds, its ratio to the fastest peer, and how each peer did."""
        (seconds, ours), times, notes = self.ours(case), {}, []
        for name in case.peers:
            library = name.split(",")[0]
            if not is_installed(library, self.options.python[library]):
                notes.append(f"{name}: not installed")
            elif found := self.theirs(subject, case, name):
                times[name], theirs = found
                verdict = case.agree(
                    *arguments(case.agree, self, ours=ours, theirs=theirs, peer=name)
                )
                require(verdict, f"{case.job} on {self.name}, beside {name}")
                remark = f" ({verdict})" if isinstance(verdict, str) else ""
                notes.append(f"{name}: {times[name]:.3g}{remark}")
            else:
                times[f"or more, unchecked, {name}"] = self.options.timeout
                notes.append(f"{name}: over {self.options.timeout:g}")
        best = min(times, key=times.get, default=None)
        lead = f"{ratio(times[best], seconds)} {best}" if best else "no peer"
        return [seconds, lead, "; ".join(notes)]


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="*", help=f"of {', '.join(SUBJECTS)}; by default all")
    parser.add_argument("--jobs", nargs="+", help="only the cases of these names")
    parser.add_argument("--inputs", nargs="+", help="only these, such as kron20")
    parser.add_argument("--peers", nargs="*", help="only these libraries")
    parser.add_argument(
        "--python", nargs="+", default=[], metavar="PEER=PATH", help="of a peer's own environment"
    )
    parser.add_argument("--timeout", type=float, default=10, help="seconds for a peer's call")
    parser.add_argument("--smaller", type=int, default=0, help="take so much from each scale")
    parser.add_argument("--cores", type=int, default=2, help="the threads of all")
    parser.add_argument("--repeats", type=int, default=3, help="each figure is the median")
    parser.add_argument("--seed", type=int, default=0, help="of the graphs")
    options = parser.parse_args()
    if unknown := set(options.subjects) - set(SUBJECTS):
        parser.error(f"no subject is called {min(unknown)}")
    options.python = defaultdict(lambda: sys.executable, (x.split("=", 1) for x in options.python))
    return options


def main() -> None:
    options, chosen = parsed(), defaultdict(list)
    bsp.set_threads(options.cores)
    for subject in options.subjects or SUBJECTS:
        for case in cases_of(subject):
            if options.peers is not None:
                case.peers = {
                    k: v for k, v in case.peers.items() if k.split(",")[0] in options.peers
                }
            for shape, scale in case.inputs:
                if case.job in (options.jobs or [case.job]) and (
                    not options.inputs or f"{shape}{scale}" in options.inputs
                ):
                    chosen[scale, shape, case.change, case.directed].append((subject, case))
    print_row("Job", "Input", "Seconds", "Ratio", "The peers' seconds")
    print_row(*["---"] * 5)
    for (scale, shape, change, directed), cases in chosen.items():
        given = Input(
            shape, options.seed, SCALES[shape] - scale + options.smaller, change, directed
        )
        with tempfile.TemporaryDirectory(prefix="bsp-bench-") as top:
            given.start(options, top)
            for subject, case in cases:
                print_row(case.job, given.name, *given.cells(subject, case))
            given.stop()


main()
