"""Loading string ids, beside integer ids and beside DuckDB reading and numbering the same file.

    python benchmarks/strings.py [--scales 18 21] [--ranks 2] [--ids short uuid] [--parquet]

Each measurement is a process of its own. A peak is the sum of the ranks' peaks.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import BSP, ENVIRONMENT, require
from timing import repeated

from bsp.coordinator.launcher import launch_command

SPELLINGS = {
    "integer": "{}",
    "short": "'user' || {}",
    "uuid": "md5({}::VARCHAR)::UUID::VARCHAR",
    "url": "'https://example.org/people/' || {} || '/profile'",
}
# The edges by the places of their ids in sorted order, which are bsp's keys.
NUMBER = """
    CREATE TABLE edges AS FROM '{}';
    CREATE TABLE ids AS SELECT id, (row_number() OVER (ORDER BY id) - 1)::INTEGER AS key
        FROM (SELECT source AS id FROM edges UNION SELECT target FROM edges);
    CREATE TABLE numbered AS SELECT a.key AS source, b.key AS target
        FROM edges JOIN ids a ON source = a.id JOIN ids b ON target = b.id;
"""
# The least that a graph needs: any dense numbers. This one is timed.
NUMBER_IN_ANY_ORDER = NUMBER.replace("ORDER BY id", "")
PRIME = 1_000_003
CHECK = f"count(*), sum((source::BIGINT * 31 + target) % {PRIME} * (target % 1009))"
COLUMNS = (
    "Graph | Ids | bsp, s | DuckDB, s | Speed-up | Over integers | Peak, MB | DuckDB's | "
    "Distinct ids, MB | Peak less those, over integers"
)


def peak() -> int:
    """In bytes. `getrusage` would count what the parent held when it forked."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])


def load_with_bsp(path: str) -> None:
    import polars as pl

    import bsp

    bsp.from_edges([("a", "b")]).data.comm.total(0)  # imports and MPI's start are not timed
    started = time.perf_counter()
    graph = bsp.read(path).data
    seconds, peaks = graph.comm.gather(time.perf_counter() - started), graph.comm.gather(peak())
    keys = graph.edge_keys().select(pl.col("source", "target").cast(pl.Int64))
    sums = graph.comm.totals(keys.sql(f"SELECT {CHECK} AS x FROM self").row(0))
    answer = [graph.num_vertices, *sums]
    if graph.comm.rank == 0:
        print(json.dumps({"seconds": max(seconds), "peak": sum(peaks), "answer": answer}))


def load_with_duckdb(path: str, threads: str, is_timed: str) -> None:
    import duckdb

    database = duckdb.connect(config={"threads": threads, "preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    started = time.perf_counter()
    database.execute((NUMBER_IN_ANY_ORDER if is_timed == "True" else NUMBER).format(path))
    figures = {"seconds": time.perf_counter() - started, "peak": peak()}
    vertices, size = database.sql("SELECT count(*), sum(strlen(id::VARCHAR)) FROM ids").fetchall()[
        0
    ]
    answer = [vertices, *database.sql(f"SELECT {CHECK} FROM numbered").fetchall()[0]]
    print(json.dumps(figures | {"answer": answer, "distinct": size}))


def measured(repeats: int, *command: object) -> dict:
    def run() -> dict:
        output = subprocess.check_output(list(map(str, command)), env=ENVIRONMENT)
        return json.loads(output.splitlines()[-1])

    runs = repeated(run, repeats)
    return runs[0] | {x: statistics.median(run[x] for run in runs) for x in ("seconds", "peak")}


def compare(scale: int, options: argparse.Namespace, folder: Path) -> None:
    import duckdb

    edges, script = folder / "edges.parquet", [sys.executable, __file__]
    generate = ["generate", "social", "--scale", str(scale), "-o", edges, "-q"]
    subprocess.run([*BSP, *generate], check=True, env=ENVIRONMENT)
    launcher = launch_command(options.ranks)
    path, integers = folder / ("ids.parquet" if options.parquet else "ids.csv"), {}
    for kind in ("integer", *options.ids):
        ends = ", ".join(f"{SPELLINGS[kind].format(x)} AS {x}" for x in ("source", "target"))
        duckdb.execute(
            f"SET enable_progress_bar = false; COPY (SELECT {ends} FROM '{edges}') TO '{path}'"
        )
        ours = measured(options.repeats, *launcher, *script, "bsp", path)
        truth = measured(1, *script, "duckdb", path, options.ranks, False)
        compared = 2 if kind == "integer" else 3  # an integer is its own key
        require(ours["answer"][:compared] == truth["answer"][:compared], f"{kind} ids")
        theirs = measured(options.repeats, *script, "duckdb", path, options.ranks, True)
        integers, distinct = integers or ours, truth["distinct"] * (kind != "integer")
        print(
            f"| social{scale} | {kind} | {ours['seconds']:.2f} | {theirs['seconds']:.2f} "
            f"| {theirs['seconds'] / ours['seconds']:.1f}x "
            f"| {ours['seconds'] / integers['seconds']:.1f}x "
            f"| {ours['peak'] / 1e6:.0f} | {theirs['peak'] / 1e6:.0f} | {distinct / 1e6:.0f} "
            f"| {(ours['peak'] - distinct) / integers['peak']:.2f}x |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scales", type=int, nargs="+", default=[18, 21])
    parser.add_argument("--ranks", type=int, default=2, help="and DuckDB's threads")
    parser.add_argument("--ids", nargs="+", choices=list(SPELLINGS)[1:], default=["short", "uuid"])
    parser.add_argument("--parquet", action="store_true", help="in place of CSV")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"| {COLUMNS} |\n" + "|---" * (COLUMNS.count("|") + 1) + "|")
    for scale in options.scales:
        with tempfile.TemporaryDirectory() as folder:
            compare(scale, options, Path(folder))


if __name__ == "__main__":
    if sys.argv[1:2] == ["bsp"]:
        load_with_bsp(*sys.argv[2:])
    elif sys.argv[1:2] == ["duckdb"]:
        load_with_duckdb(*sys.argv[2:])
    else:
        main()
