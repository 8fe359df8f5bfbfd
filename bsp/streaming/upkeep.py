"""Keeping a store quick to open: the stream's own rounds, and compacting and expiring on request.

A round loses no snapshot, and a kill at any point of it leaves only files that nothing refers to.
A function that takes a `Comm` or a `Writer` is collective.
"""

import math
import re
import shutil
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from bsp.errors import InputError
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic, parts, store, store_log
from bsp.storage.store import BASE, Contents, File, Moment
from bsp.streaming.progress import Progress
from bsp.streaming.writer import FILE_ROWS, REJECTS, Busy, Writer, op_names

ROUND_SNAPSHOTS = 20  # from one round to the next
KEPT_SNAPSHOTS = 100  # whose commits and files stay as they are, for readers at work
LEAST_SURPLUS = 1 << 16  # of updates over the edges that they leave, that is worth a new base
REJECTS_BYTES = 1 << 26  # the most in a file of several snapshots' bad records
WAIT_SECONDS = 120  # of a job of upkeep, for a round to end
REJECTS_FILE = re.compile(r"(\d+)(?:-(\d+))?\.csv")

T = TypeVar("T")


def runs(items: Sequence[T], size: Callable[[T], int], most: int, ratio: float) -> list[list[T]]:
    """Runs of neighbours that are worth merging, of up to `most` in size.

    An item joins the later ones only if it is at most `ratio` times their size. With a small ratio
    they grow as the digits of a counter do: few remain, and each row is copied only a few times.
    """
    found: list[list[T]] = [[]]
    total = 0
    for item in reversed(items):
        if total + size(item) > most or (total and size(item) > ratio * total):
            found.append([])
            total = 0
        found[-1].insert(0, item)
        total += size(item)
    return [run for run in found if len(run) > 1]


def _merge(writer: Writer, found: Contents, chosen: list[list[File]]) -> None:
    """Each rank makes one file of one of the runs."""
    comm, names = writer.comm, found.settings.columns.names()
    rows, own = pl.DataFrame(), chosen[comm.rank] if comm.rank < len(chosen) else []
    with comm.together():
        if own:
            rows = pl.concat([store.rows_in(found, x, names, 0, x["rows"]) for x in own])
    new = writer.write_rows(rows, max((file["time"] for file in own), default=0))
    writer.replace(found, [file for run in chosen for file in run], new, None)


def _runs_of_files(found: Contents, ratio: float) -> list[list[File]]:
    """The longest first. Files that the latest snapshot needs stay apart from the others."""
    needed = {file["path"] for file in found.files_for(found.latest)} if found.latest else set()

    def size(file: File) -> int:
        is_large = 4 * file["rows"] > FILE_ROWS and ratio < math.inf  # not worth a stream's time
        return FILE_ROWS if is_large else int(file["rows"])

    kinds = groupby(found.files, lambda file: file["path"] in needed)
    every = [run for _, files in kinds for run in runs([*files], size, FILE_ROWS, ratio)]
    return sorted(every, key=len, reverse=True)


def tend(comm: Comm, folder: Path, progress: Progress, edges: int) -> dict[str, Any] | None:
    """One round, unless a job of upkeep has the store. Returns a base for the next commits."""
    writer, base = Writer(comm, folder, "merged"), None
    try:
        with writer.held(keeps_replaced=True) as found:
            assert found is not None
            comm.once(_clean, writer, found, progress)
            if chosen := _runs_of_files(found, 2)[: comm.size]:
                _merge(writer, found, chosen)
            comm.once(writer.checkpoint)
            if found.settings.lifetime == math.inf:  # else the files that have aged are skipped
                base = _new_base(writer, found, edges)
    except Busy:
        pass
    except InputError as error:
        comm.warn(f"the store's upkeep failed, and will be tried again: {error}")
    return base


def _clean(writer: Writer, found: Contents, progress: Progress) -> None:
    """On rank 0 only."""
    writer.migrate(found.settings)
    progress.save(found.latest["id"])
    store_log.clean(found.folder, writer.log, KEPT_SNAPSHOTS)
    kept = {file["path"] for file in found.base["files"]} if found.base else set()
    for path in list(found.folder.glob(f"{BASE}/*.parquet")):
        if f"{BASE}/{path.name}" not in kept:
            path.unlink()
    if (found.folder / REJECTS).exists():
        _merge_rejects(found.folder / REJECTS)


def _merge_rejects(folder: Path) -> None:
    """All but the latest files, into some that are named FIRST-LAST.csv."""
    matches = filter(None, (REJECTS_FILE.fullmatch(path.name) for path in folder.iterdir()))
    spans = [(int(x[1]), int(x[2] or x[1]), folder / x[0]) for x in matches]
    files: list[tuple[int, int, Path]] = []
    for first, last, path in sorted(spans, key=lambda span: (span[0], -span[1])):
        if files and last <= files[-1][1]:  # merged by a round that was then killed
            path.unlink()
        else:
            files.append((first, last, path))
    for run in runs(files[:-KEPT_SNAPSHOTS], lambda x: x[2].stat().st_size, REJECTS_BYTES, 2)[:2]:
        (staged := folder / ".merging").unlink(missing_ok=True)
        with parts.writing(staged) as merged:
            for number, (_, _, path) in enumerate(run):
                with path.open("rb") as file:
                    if number:
                        file.readline()  # the header
                    shutil.copyfileobj(file, merged)
        staged.rename(folder / f"{run[0][0]:09}-{run[-1][1]:09}.csv")
        atomic.sync(folder)
        for _, _, path in run:
            path.unlink()


def _new_base(writer: Writer, found: Contents, edges: int) -> dict[str, Any] | None:
    """The latest snapshot's edges, if those are far fewer than the updates that lead to them."""
    latest, base = found.latest, found.base or {"files": [], "updates": 0}
    replayed = sum(file["rows"] for file in base["files"]) + latest["updates"] - base["updates"]
    if replayed <= 2 * edges + LEAST_SURPLUS:
        return None
    files = writer.write_base(_standing(writer.comm, found, latest))
    return {"snapshot": latest["id"], "updates": latest["updates"], "files": files}


def _standing(comm: Comm, found: Contents, snapshot: dict[str, Any]) -> pl.DataFrame:
    """A snapshot's edges, as additions that it made."""
    rows = store.edges(comm, found, snapshot, ["feed", "sequence"])
    rows = rows.with_columns(op_names(rows["op"]), snapshot=pl.lit(snapshot["id"], pl.Int64))
    return rows[found.settings.columns.names()]


def compact(comm: Comm, folder: Path) -> None:
    """Merge runs of small files, a bounded number of rows at a time."""
    writer = Writer(comm, folder, "merged")
    with writer.held(wait=WAIT_SECONDS) as found:
        assert found is not None
        every = _runs_of_files(found, math.inf)
        for start in range(0, len(every), comm.size):
            _merge(writer, found, chosen := every[start : start + comm.size])
            writer.delete([file for run in chosen for file in run])


def expire(comm: Comm, folder: Path, before: Moment, keep: int | None) -> None:
    """Replace the updates up to the first kept snapshot by the edges that it has."""
    if (before is None) == (keep is None) or not (
        keep is None or (isinstance(keep, int) and keep > 0)
    ):
        raise InputError("name the first snapshot to keep, or else how many to keep, from 1")
    writer = Writer(comm, folder, "merged")
    with writer.held(wait=WAIT_SECONDS) as found:
        assert found is not None
        if keep and found.latest:
            before = max(found.latest["id"] - keep + 1, found.oldest)
        if (first := comm.once(found.find, before))["id"] == found.oldest:
            return
        edges = _standing(comm, found, first)
        old = [file for file in found.files if file["first"] <= first["id"]]
        latest = comm.gather_items(edges["time"].top_k(1))
        new = writer.write_rows(edges, max([first["time"], *latest]))
        if mixed := [file for file in old if file["last"] > first["id"]]:
            later = store.rows_of(comm, found, mixed, edges.columns)
            later = later.filter(pl.col("snapshot") > first["id"])
            new += writer.write_rows(later, max(file["time"] for file in mixed))
        writer.replace(found, old, new, first["id"])
        is_stale = found.base is not None and found.base["snapshot"] < first["id"]
        writer.delete(old + (found.base["files"] if found.base and is_stale else []))
