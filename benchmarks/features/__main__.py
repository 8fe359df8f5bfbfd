"""Every command, algorithm, operator, reader and writer, by its ratio to a plain pass.

A plain pass is Polars on 2 threads adding up the weights by source: in memory for algorithms and
operators, after reading the CSV for readers, before writing it for writers, and as a whole process
for commands. A name with * takes a twentieth of the edges, and one with ** at most 100,000.

Usage: python benchmarks/features [--edges N...] [--only KIND|NAME...]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
import inputs
import polars as pl
from processes import BSP, ENVIRONMENT, process

RANKS = 2
PASS = "import polars as pl; pl.read_csv({!r}).group_by('source').agg(pl.sum('weight'))"
COMMANDS = {
    "run": "run tunkrank edges.csv -o out/scores.csv",
    "run, with a report": "run pagerank edges.csv -o out/scores.csv --report out/run.html",
    "run, with checkpoints": "run tunkrank edges.csv -o out/scores.csv --checkpoint out/ck",
    "summarize": "summarize edges.csv --vertices vertices.csv --by city -o out/summary/",
    "cube": "cube edges.csv --vertices vertices.csv --by label,city -o out/cube/",
    "match": "match (a)-->(b)-->(a) edges.csv -o out/pairs.csv",
    "info": "info edges.csv",
    "convert": "convert edges.csv -o out/edges.parquet",
    "generate": "generate kron --scale SCALE -o out/kron.txt",
    "stream*": "stream lesser.csv --once --store store --run tunkrank -o out/live.csv",
    "snapshots*": "snapshots store --compact",
    "run on a store*": "run tunkrank store -o out/scores.csv",
}


def timed(call) -> float:
    """The best of three, or one if that is long."""
    every = []
    while len(every) < 3 and sum(every) < 3:
        started = time.perf_counter()
        call()
        every.append(time.perf_counter() - started)
    return min(every)


def plain_passes(path: Path) -> dict[str, float]:
    reading, table = timed(lambda: pl.read_csv(path)), pl.read_csv(path)
    adding = timed(lambda: table.group_by("source").agg(pl.sum("weight")))
    writing = timed(lambda: table.write_csv(path.with_name("copy.csv")))
    path.with_name("copy.csv").unlink()
    whole = timed(lambda: process(sys.executable, "-c", PASS.format(str(path))))
    passes = {"read": reading + adding, "write": adding + writing, "command": whole}
    return passes | dict.fromkeys(["algorithm", "operator"], adding)


def timings(folder: Path, edges: int, only: list[str]):
    script = [*BSP, "launch", "-n", str(RANKS), "--restarts", "0"]
    script += [Path(__file__).with_name("calls.py"), folder, *only]
    with subprocess.Popen(script, env=ENVIRONMENT, stdout=subprocess.PIPE) as ranks:
        yield from (json.loads(line) for line in ranks.stdout if line.startswith(b"["))
    if ranks.returncode:
        raise SystemExit("a call failed")
    shutil.rmtree(folder / "store", ignore_errors=True)
    for name, text in COMMANDS.items():
        if not only or {"command", f"command:{name.rstrip('*')}"} & set(only):
            shutil.rmtree(folder / "out", ignore_errors=True)
            words = text.replace("SCALE", str((edges // 16).bit_length() - 1)).split()
            started = time.perf_counter()
            command = [*BSP, *words, "-q", "-n", str(RANKS)]
            subprocess.run(
                command, cwd=folder, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL
            )
            yield "command", name, time.perf_counter() - started


def measure(
    folder: Path, edges: int, only: list[str]
) -> dict[tuple[str, str], tuple[float, float]]:
    """Each one's seconds, and its ratio to a plain pass over as many edges."""
    if not (saved := folder / "passes.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        inputs.write(folder, edges, seed=edges)
        saved.write_text(
            json.dumps([plain_passes(folder / x) for x in ("edges.csv", "lesser.csv")])
        )
    passes, results = json.loads(saved.read_text()), {}
    for kind, name, seconds in timings(folder, edges, only):
        share = min(100_000 * inputs.SHARE / edges, 1) if name.endswith("**") else 1
        results[kind, name] = seconds, seconds / (share * passes[name.endswith("*")][kind])
        print(
            f"{edges:,} {kind} {name}: {seconds:.3g} s, {results[kind, name][1]:.1f}x",
            file=sys.stderr,
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", nargs="+", type=int, default=[20_000, 100_000_000])
    parser.add_argument("--only", nargs="+", default=[], metavar="KIND|NAME")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs for later runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bsp-bench-") as temporary:
        top = (options.keep or Path(temporary)).absolute()
        every = [measure(top / str(edges), edges, options.only) for edges in options.edges]
    header = ["Kind", "Name", *(f"{edges:,} edges: seconds | Passes" for edges in options.edges)]
    print("|", " | ".join(header), "|\n" + "|---" * (2 + 2 * len(every)) + "|")
    for item in sorted(every[-1], key=lambda item: -every[-1][item][1]):
        cells = (f"{x[item][0]:.3g} | {x[item][1]:.1f}" for x in every)
        print("|", " | ".join([item[0], item[1].replace("*", "\\*"), *cells]), "|")


main()
