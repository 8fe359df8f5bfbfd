"""Streams: how fresh results stay at a set rate, and what a small change costs.

Run nothing else meanwhile.
"""

import json
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from graphs import Graph
from processes import BSP, ENVIRONMENT, print_row, ratio, require
from timing import timed

import bsp
from bsp.algorithms.bellman_ford import BellmanFord
from bsp.algorithms.tunkrank import IncrementalTunkRank
from bsp.engine.incremental import IncrementalRun
from bsp.partition.runtime.world import communicator
from bsp.storage.store import Settings
from bsp.storage.updates import ADD, DELETE
from bsp.streaming.graph import LiveGraph

EDGES, USERS, TAGS = 30_000_000, 2_000_000, 100_000
TICKS = 20  # writes a second
WINDOW_SECONDS = 3


def _popular(rng, among: int, count: int) -> np.ndarray:
    """Some are drawn far more often than others."""
    return (among * rng.random(count) ** 3).astype(np.int64) * 7919 % among


def _rows(rng, count: int, second: float) -> pl.DataFrame:
    return pl.DataFrame([rng.integers(USERS, size=count), _popular(rng, USERS, count)])


def _timed_rows(rng, count: int, second: float) -> pl.DataFrame:
    """New users keep coming, and old ones leave."""
    return (_rows(rng, count, second) // 4 + int(100_000 * second)).with_columns(time=int(second))


def _posts(rng, count: int, second: float) -> pl.DataFrame:
    users = (pl.Series(_popular(rng, USERS, count)) for _ in range(2))
    text = pl.format(
        '{{"author": "user{}", "time": {}, '
        '"text": "@user{} have you seen what @user{} wrote on #topic{} today?"}}',
        pl.Series(rng.integers(USERS, size=count)),
        pl.lit(1_700_000_000 + int(second)),
        *users,
        pl.Series(_popular(rng, TAGS, count)),
    )
    return pl.select(text)


def _fed(folder: Path, make, rate: int, seconds: int, *options) -> list[dict]:
    """Append records to a file at a rate, and return the figures of each snapshot."""
    rng, ticks = np.random.default_rng(0), range(TICKS * seconds)
    plain = {"separator": " ", "include_header": False, "quote_style": "never"}
    chunks = [make(rng, rate // TICKS, n / TICKS).write_csv(**plain).encode() for n in ticks]
    feed, store, stats = folder / "feed.txt", folder / "store", folder / "stats.json"
    feed.write_bytes(b"")
    command = [
        *BSP,
        "stream",
        feed,
        "--store",
        store,
        "--run",
        "tunkrank",
        "--snapshot-every",
        "1s",
    ]
    command += ["-o", folder / "live.csv", "--stats", stats, "-q", *options]
    with (
        subprocess.Popen(list(map(str, command)), env=ENVIRONMENT) as run,
        feed.open("ab", 0) as file,
    ):
        while not any(store.glob("_writer/*")):
            time.sleep(0.01)
        started = time.time()
        for tick in ticks:
            time.sleep(max(started + tick / TICKS - time.time(), 0))
            file.write(chunks[tick])
        while bsp.Store(store).snapshots()["records"].max() != rate * seconds:
            time.sleep(1)
        run.send_signal(signal.SIGUSR1)
    snapshots, before = json.loads(stats.read_text())["snapshots"], 0
    for snapshot in snapshots:  # just before it appears, the results lack its oldest record
        snapshot["age"], before = (
            snapshot["published"] - started - before / rate,
            snapshot["records"],
        )
    shutil.rmtree(store)
    return snapshots


def throughput(folder: Path):
    for name, make, rate, each in (
        ("rows", _rows, 2_000_000, 1),
        ("JSON posts", _posts, 200_000, 3),
    ):
        snapshots = _fed(folder, make, rate, EDGES // (rate * each))
        ages = [snapshot["age"] for snapshot in snapshots]
        yield (
            f"at {rate:,} {name} a second up to {snapshots[-1]['edges'] / 1e6:.1f} million edges, "
            f"TunkRank is at most {max(ages):.1f} s old (median {statistics.median(ages):.1f} s)"
        )
    options = "--fields", "source,target,time", "--window", WINDOW_SECONDS
    sizes = [x["bytes"] / 1e9 for x in _fed(folder, _timed_rows, 1_000_000, 30, *options)]
    thirds = ", ".join(f"{max(part):.2f}" for part in np.array_split(sizes, 3))
    yield f"with a window of 3 million edges, the peak in each third of 30 million is {thirds} GB"


def time_changes(repeats: int = 3) -> None:
    """Half of a change deletes edges, and half adds others."""
    comm, rng = communicator(), np.random.default_rng(1)
    whole = Graph("social", 0).edges.with_columns(pl.col("weight").cast(pl.Float64))
    source = whole["source"][0]
    jobs = {
        "tunkrank": (IncrementalTunkRank(), bsp.algorithms.tunkrank),
        "bellman-ford": (
            BellmanFord(source=source),
            lambda graph: bsp.algorithms.bellman_ford(graph, source),
        ),
    }

    def updates(table: pl.DataFrame, op: int) -> pl.DataFrame:
        return table.with_columns(
            op=pl.lit(op, pl.UInt8), number=pl.lit(1 - op, pl.Int64), time=0.0
        )

    for name, (follower, batch) in jobs.items():
        graph = LiveGraph(comm, Settings(False, "integer", None, None, False))
        run = IncrementalRun(follower, graph)
        run.update(graph.apply(updates(edges := whole, ADD), 0.0))
        for share in (0.0001, 0.001, 0.01):
            count, seconds = round(share * whole.height / 2), []
            for _ in range(repeats):
                gone = edges[rng.integers(edges.height, size=count)]
                new = gone.with_columns(
                    target=edges["target"].gather(rng.integers(edges.height, size=count))
                )
                new = new.filter(pl.col("source") < pl.col("target"))
                new = pl.concat(
                    [new, gone[: count - new.height].with_columns(pl.col("target") + 1)]
                )
                edges = pl.concat([edges.join(gone, ["source", "target"], "anti"), new])
                rows = pl.concat([updates(gone, DELETE), updates(new, ADD)])
                applying, changes = timed(lambda: graph.apply(rows, 0.0), 1)
                seconds.append((applying, timed(lambda: run.update(changes), 1)[0]))
            applying, updating = map(statistics.median, zip(*seconds, strict=True))
            edges = edges.rechunk()
            building, fresh = timed(lambda: bsp.from_edges(edges, directed=False), 1)
            seconds = (expected := batch(fresh)).stats["seconds"]
            building, computing = building + seconds["prepare"], seconds["compute"]
            found = bsp.Table(graph.frame([follower.output()])).gather()
            require(np.allclose(found[:, 1], expected.gather()[:, 1], rtol=1e-5, atol=0), name)
            ratios = ratio(building + computing, applying + updating), ratio(computing, updating)
            print_row(name, f"{share:.2%}", applying, updating, building, computing, *ratios)


time_changes()
with tempfile.TemporaryDirectory(prefix="bsp-bench-") as top:
    print(*throughput(Path(top)), sep="\n")
