"""A stream that runs for long: the times to commit and to open, the files and the memory.

A file of 100 updates and one bad record arrives for each snapshot, and is deleted once read. The
graph stays at 10,000 edges, by deletions or with --window by their age. Run nothing else meanwhile.
"""

import argparse
import logging
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from processes import print_row, require

import bsp

UPDATES, EDGES, VERTICES = 100, 10_000, 5003
REPORTS = 10


def _ends(number: int) -> str:
    """No pair comes again while its edge stands."""
    return f"{number % VERTICES} {number * 7919 % (VERTICES - 4)}"


def _records(snapshot: int, window: bool) -> str:
    count = UPDATES if window else UPDATES // 2
    numbers = range(count * (snapshot - 1), count * snapshot)
    lines = [f"+ {_ends(n)} 1 {1_500_000_000 + n}" for n in numbers]
    if not window:
        lines += [f"- {_ends(n - EDGES)}" for n in numbers]
    return "\n".join([*lines, "oops\n"])


def _opening(store: Path) -> list[float]:
    """The least CPU seconds to list the snapshots, and to read the latest as a graph."""

    def seconds(call) -> float:
        started = time.process_time()
        call()
        return time.process_time() - started

    calls = bsp.Store(store).snapshots, lambda: bsp.read(store)
    return [min(seconds(call) for _ in range(5)) for call in calls]


def run(top: Path, count: int, window: bool, reader) -> None:
    feeds, store, commits = top / "feeds", top / "store", []
    feeds.mkdir(parents=True)
    (feeds / "1").write_text(_records(1, window))
    options = {"fields": "source,target,weight,time", "window": EDGES if window else None}
    snapshots = bsp.stream(
        feeds, store=store, run="components", snapshot_every=UPDATES + 1, **options
    )
    print_row("Snapshots", "Commit, ms", "CPU a snapshot, ms", "To list", "To read", "Files", "MB")
    cpu = time.process_time()
    for snapshot in snapshots:
        commits.append(snapshot.stats["seconds"]["commit"])
        if snapshot.id % (count // REPORTS) == 0:
            cpu = (time.process_time() - cpu) / len(commits)
            seconds = statistics.median(commits), cpu, *reader.apply(_opening, [store])
            files = sum(path.is_file() for path in store.rglob("*"))
            memory = psutil.Process().memory_info().rss // 10**6
            print_row(snapshot.id, *(1000 * x for x in seconds), files, memory)
            commits, cpu = [], time.process_time()
        if snapshot.id == count:
            break
        (feeds / str(snapshot.id + 1)).write_text(_records(snapshot.id + 1, window))
        (feeds / str(snapshot.id)).unlink()
    snapshots.close()
    for number in (1, count // 2, count):
        added = number * (UPDATES if window else UPDATES // 2)
        found = bsp.read(store, snapshot=number).edges.gather()[:, :2].rows()
        expected = map(_ends, range(max(added - EDGES, 0), added))
        require(sorted(f"{a} {b}" for a, b in found) == sorted(expected), f"snapshot {number}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapshots", type=int, default=20_000)
    parser.add_argument("--window", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder, in which the store stays")
    given = parser.parse_args()
    logging.getLogger("bsp").setLevel(logging.ERROR)
    with (
        tempfile.TemporaryDirectory(prefix="bsp-bench-") as temporary,
        multiprocessing.get_context("spawn").Pool(1) as pool,  # so its memory does not count
    ):
        run(given.keep or Path(temporary), given.snapshots, given.window, pool)
